import copy
import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retaug import RetaugError, TableOptions
from retaug.data.formats import delimited, grids
from retaug.data.formats.delimited import is_formula, read_delimited, to_csv
from retaug.data.formats.labelled import from_table
from retaug.data.formats.tables import read_table

ROWS = [
    ["A warm, funny film; see it.", "good"],
    ['She said "never again" to me', "bad"],
    ["null", "none"],
    ["Two lines\nin one café cell", "bad"],
    ["The best I saw this year", "good"],
    ["Nothing at all happens in it", "none"],
]
HEADER = ["text", "label"]


def written(rows, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return from_table(read_table(path, TableOptions(**options)))

    return read


def pairs(parsed):
    return [[example.input, example.targets[0]] for example in parsed.examples]


SAVED = {
    "plain": written([HEADER, *ROWS]),
    "semicolons": written([HEADER, *ROWS], delimiter=";"),
    "tabs": written([HEADER, *ROWS], delimiter="\t"),
    "Excel's hint": "sep=;\n" + written([HEADER, *ROWS], delimiter=";"),
    "byte-order mark": "\ufeff" + written([HEADER, *ROWS]),
    "old Mac line ends": written([HEADER, *ROWS]).replace("\r\n", "\r"),
    "capitals": written([[" Review ", "SENTIMENT"], *ROWS]),
    "unknown names": written([["Kritik", "Urteil"], *ROWS]),
    "no header": written(ROWS),
    "titles": written([["Reviews"], [], ["Exported in May", ""], HEADER, *ROWS]),
    "a wide title": written([["Exported", "2026-05-01"], HEADER, *ROWS]),
    "a title that is a column's name": written([["Reviews"], [], ["Kritik", "Urteil"], *ROWS]),
    "a wide title over unknown names": written(
        [["Export", "2026-05-01"], ["Kritik", "Urteil"], *ROWS]
    ),
    "pandas' numbers for names": written([[0, 1], *ROWS]),
    "an address of a picture": written(
        [[*HEADER, "image"], *([*r, "http://a.example/1.jpg"] for r in ROWS)]
    ),
    "a subset that is no split": written([[*HEADER, "subset"], *([*r, "books"] for r in ROWS)]),
    "empty rows": written([HEADER, [], *ROWS[:2], ["", ""], *ROWS[2:], []]),
    "empty columns": written([["", row[1], "", row[0], ""] for row in [HEADER, *ROWS]]),
    "an index, no header": written([[n, *row] for n, row in enumerate(ROWS)]),
    "two files joined": written([HEADER, *ROWS[:3], HEADER, *ROWS[3:]]),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, way):
    parsed = read(SAVED[way])
    assert (pairs(parsed), parsed.skipped) == (ROWS, [])


def test_typed_formats(read, tmp_path):
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    assert pairs(read("\n".join(map(json.dumps, records)), "table.jsonl")) == ROWS
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), tmp_path / "table.parquet")
    assert pairs(read(None, "table.parquet")) == ROWS
    book = openpyxl.Workbook()
    book.active.append(["These are some notes"])
    sheet = book.create_sheet("May")
    for row in (["A title"], HEADER, *ROWS):
        sheet.append(row)
    book.save(tmp_path / "table.XLSX")
    assert pairs(read(None, "table.XLSX")) == ROWS
    book.copy_worksheet(sheet)
    book.save(tmp_path / "table.XLSX")
    with pytest.raises(RetaugError, match="several sheets"):
        read(None, "table.XLSX")
    assert pairs(read(None, "table.XLSX", sheet="May")) == ROWS


def test_another_encoding_gets_a_message_and_an_option(read):
    content = SAVED["plain"].encode("cp1252")
    with pytest.raises(RetaugError, match="--encoding"):
        read(content)
    assert pairs(read(content, encoding="cp1252")) == ROWS


def test_a_stray_quote_stays_in_its_row(read):
    parsed = read('text,label\n"Great start,good\n"Fine" I say,good\nA 5" disc,bad\n"So, so",bad\n')
    assert [text for text, _ in pairs(parsed)] == [
        '"Great start',
        '"Fine" I say',
        'A 5" disc',
        "So, so",
    ]


def test_two_stray_quotes_do_not_merge_rows(read):
    with pytest.raises(RetaugError, match="line 2 joins the rows up to line 4"):
        read('text,label\n"Great start,good\nDull,bad\nIt is 5",bad\nFine,good\n')


def test_stray_quotes_are_told_from_real_line_breaks(read):
    with pytest.raises(RetaugError, match="line 2 joins"):
        read('id,text,label\nA1,"Best,good\nA2,nice, but slow,bad\nA3,15",bad\nA4,Fine,good\n')
    rows = [["I paid $1,200\nand it broke", "0"], ["Fine", "1"], ["Poor", "0"]]
    parsed = read(written([HEADER, *rows]))
    assert pairs(parsed) == rows and "a line break, in line 2" in parsed.notes[0]


def test_a_text_is_never_cut_at_a_comma(read):
    parsed = read("label,text,,\ngood,I liked the start, not the rest,\nbad,Dull,,\n")
    assert pairs(parsed) == [["Dull", "bad"]] and parsed.skipped[0].where == "line 2"


def test_numbers_are_one_label_however_they_are_written(read):
    assert [label for _, label in pairs(read("text,label\na,1\nb,1.0\nc,10\n"))] == ["1", "1", "10"]


def test_an_export_reads_back_as_it_was(read):
    rows = [["@you are late", "-"], ["=so good", "+"], ["'Tis fine", "+"]]
    assert pairs(read(to_csv(HEADER, rows))) == rows


def test_every_skipped_row_has_its_reason(read):
    parsed = read("text,label\nfine,good\nno, quotes,bad\n,good\nunlabelled,\nok,GOOD\nyes,good\n")
    assert pairs(parsed) == [["fine", "good"], ["ok", "good"], ["yes", "good"]]
    reasons = dict(parsed.skipped)
    assert list(reasons) == ["line 3", "line 4", "line 5"]
    assert "3 cells" in reasons["line 3"] and "no words" in reasons["line 4"]
    assert parsed.notes == [
        "table.csv: text from 'text', label from 'label'.",
        "The label 'GOOD' was read as 'good'.",
    ]


def test_an_ambiguous_column_is_asked_for(read):
    content = written([["a", "b", "label"], *([text, text[::-1], label] for text, label in ROWS)])
    with pytest.raises(RetaugError, match="--text-column"):
        read(content)
    assert pairs(read(content, text_column="A")) == pairs(read(content, text_column="1")) == ROWS
    with pytest.raises(RetaugError, match="no column 'c'"):
        read(content, text_column="c")


@pytest.mark.parametrize("header", ["review\n", ""])
def test_one_column_keeps_its_commas(tmp_path, header):
    (path := tmp_path / "one.txt").write_text(f"{header}good, I think\nbad, I fear\n")
    rows = read_table(path, TableOptions()).rows
    assert [row.cells for row in rows] == [["good, I think"], ["bad, I fear"]]


@given(
    st.lists(st.text('ab ,;\t"\n', max_size=12).map("x{}".format), min_size=3, max_size=8),
    st.sampled_from(",;\t"),
)
def test_what_a_spreadsheet_writes_comes_back_whole(texts, separator):
    rows = [HEADER, *([text, f"label{n % 2}"] for n, text in enumerate(texts))]
    found, _ = read_delimited(
        written(rows, delimiter=separator).replace("\r\n", "\n"), "table", ["text"]
    )
    assert [row.cells for row in found] == rows


def test_exported_formulas_stay_text():
    cells = ["=1+1", " @SUM(A1)", "-2+3", "+cmd", "-1", "a;=1", -0.5]
    (_, row) = csv.reader(io.StringIO(to_csv(["a"], [cells]).decode("utf-8-sig")))
    assert row == ["'=1+1", "' @SUM(A1)", "'-2+3", "'+cmd", "-1", "a;=1", "-0.5"]


@pytest.mark.parametrize("separator", ",;\t")
def test_the_cleaned_table_equals_its_source_cell_by_cell_but_for_formulas(read, separator):
    kept = ["-12,5", "-1,200.50", "-5%", "-$3.00", "-3,00 €", "+1 234", "-.5", "-1e-05", "-", "'-5"]
    formulas = ["=1+1", "-A1", "-E5", "-1-2", "+1 555-0100", "-5+cmd|' /C calc'!A0", "@you"]
    rows = [[f"Text {n}", "ab"[n % 2], cell] for n, cell in enumerate([*kept, *formulas])]
    parsed = read(written([[*HEADER, "change"], *rows], delimiter=separator))
    cleaned = parsed.written(parsed).decode("utf-8-sig").splitlines()
    expected = [[*row[:2], row[2] if row[2] in kept else f"'{row[2]}"] for row in rows]
    assert list(csv.reader(cleaned, delimiter=separator))[1:] == expected
    cells = (cell for row in parsed.fixed({"line 12": None}).written_cells(parsed) for cell in row)
    assert list(filter(is_formula, cells)) == formulas[1:]


def test_an_error_carries_its_option(read):
    with pytest.raises(RetaugError, match=r"name it with --text-column\.$") as caught:
        read("a,b,label\nA fine film,Seen at home,x\nA poor film,Seen in town,y\n")
    copied = copy.deepcopy(caught.value)
    assert copied.option == "text_column" and str(copied) == str(caught.value)


@pytest.mark.parametrize(("name", "row"), [("t.csv", "1,2,3"), ("t.jsonl", '{"a":1,"b":2,"c":3}')])
def test_too_many_cells_are_refused_before_they_are_parsed(read, monkeypatch, name, row):
    monkeypatch.setattr(delimited, "MAX_CELLS", 11)
    monkeypatch.setattr(delimited, "unguarded", None)
    monkeypatch.setattr(grids, "json", None)
    with pytest.raises(RetaugError, match="more than 11 cells"):
        read(f"{row}\n" * 4, name)


def test_too_many_rows_are_refused_but_line_breaks_in_cells_are_no_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROWS", 3)
    (path := tmp_path / "t.csv").write_text('text,label\n"one\ntwo\nthree",a\n,\nfour,b\n')
    assert len(read_table(path, TableOptions()).rows) == 2
    path.write_text("text,label\n" + "five,c\n" * 3)
    with pytest.raises(RetaugError, match="more than 3 rows"):
        read_table(path, TableOptions())

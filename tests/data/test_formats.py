"""Labelled texts as other tools export them, and what is no label."""

import json
import shutil
import sys
import tarfile
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from retaug import RetaugError, TableOptions
from retaug.cli import main
from retaug.data.dataset import split_in
from retaug.data.formats import delimited
from retaug.data.formats.batches import table_items
from retaug.data.formats.layouts import parse_dataset
from retaug.data.formats.tables import read_table
from tests.made_up import write_table

ROWS = [("Crisp, tart apples", "fruit"), ("A leek for soup", "veg"), ("Ripe plums", "fruit")]
ROWS += [("Muddy carrots", "veg")]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


def taken(path, content=None):
    if content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, "utf-8")
    return parse_dataset(path, TableOptions())


def pairs(parsed):
    return [(example.input, *example.targets) for example in parsed.examples]


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


SAVED = {
    "array.json": json.dumps(RECORDS, indent=2),
    "array.jsonl": json.dumps(RECORDS),
    "lines.json": lines(RECORDS),
    "wrapped.json": json.dumps({"version": 2, "data": RECORDS}),
    "lists.json": json.dumps({key: [r[key] for r in RECORDS] for key in ("text", "label")}),
    "pandas.json": json.dumps({k: dict(enumerate(r[k] for r in RECORDS)) for k in RECORDS[0]}),
    "listed.jsonl": lines({"text": text, "label": [label]} for text, label in ROWS),
    "listed.tsv": "text\tlabel\n" + "".join(f"{text}\t{[label]}\n" for text, label in ROWS),
    "fasttext.train": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "bare.txt": "".join(f"{text};{label}\n" for text, label in ROWS),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_format_gives_the_same_examples(tmp_path, name):
    parsed = taken(tmp_path / name, SAVED[name])
    assert (pairs(parsed), parsed.skipped) == (ROWS, [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [(SAVED["array.json"][:-9], "not valid JSON"), ("7", "no table"), ("[]", "no rows")],
)
def test_other_json_is_refused(tmp_path, content, cause):
    with pytest.raises(RetaugError, match=cause):
        taken(tmp_path / "t.json", content)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        *((("Not seen yet", mark), "no label") for mark in ("-1", "NA", "#N/A", "nan", "?", "[]")),
        (("Grand total:", "4"), "totals"),
        (("A tomato", "['fruit' 'veg']"), "2 labels"),
        (("A tomato", '{"choices": ["veg"]}'), "nested data"),
    ],
)
def test_what_is_no_label_is_skipped(tmp_path, row, reason):
    parsed = taken(write_table(tmp_path / "t.csv", [*ROWS, row]))
    ((where, why),) = parsed.skipped
    assert (pairs(parsed), where) == (ROWS, "line 6") and reason in why


@pytest.mark.parametrize(
    ("labels", "kept"), [("-1 1", "-1 1"), ("-1 0 1", "-1 0 1"), ("-1 0 1 2", "0 1 2")]
)
def test_minus_one_is_a_label_only_on_a_scale(tmp_path, labels, kept):
    rows = [(f"Text {n}", label) for n, label in enumerate(labels.split() * 2)]
    assert list(taken(write_table(tmp_path / "t.csv", rows)).summary().labels) == kept.split()


def test_a_lone_label_and_an_unspaced_script_are_pointed_out(tmp_path):
    rows = [*ROWS, ("这个苹果又脆又甜", "friut")]
    lone, script = taken(write_table(tmp_path / "t.csv", rows)).summary().notes
    assert lone == "Only one example has the label 'friut'." and "put spaces" in script


def test_a_cell_may_hold_lines_that_look_like_rows(tmp_path):
    rows = [("My list, today\npears,fruit\nkale,veg\nand no more", "veg"), *ROWS]
    assert pairs(taken(write_table(tmp_path / "t.csv", rows))) == rows


@pytest.mark.parametrize(
    "texts",
    [
        ["Well, it cost 1,200 dollars", "Sadly, it broke at once", "Yes, I want another"],
        ['He called it "art", and left', "Honestly, a waste of time", "No, never again"],
        ["Fine,I suppose it works", "Sadly, it broke at once", "Yes, I want another"],
    ],
)
def test_a_list_of_sentences_keeps_what_stands_before_a_comma(tmp_path, texts):
    (path := tmp_path / "list.txt").write_text("\n".join(texts))
    assert [item.source for item in table_items(read_table(path, TableOptions()))] == texts


@pytest.mark.parametrize("form", ["", "zip", "gztar", "xztar"])
def test_a_table_for_each_split(tmp_path, form):
    (folder := tmp_path / "mine").mkdir()
    for name, rows in {"dev": ROWS[:1], "test": ROWS[1:2], "train": ROWS[2:], "old": ROWS}.items():
        write_table(folder / f"{name}.csv", rows)
    parsed = taken(tmp_path / shutil.make_archive(folder, form, folder) if form else folder)
    assert pairs(parsed) == ROWS and [where for where, _ in parsed.skipped] == ["old.csv"]
    assert list(parsed.splits.values()) == ["validation", "test", "train", "train"]


def test_unlabelled_and_loose_files_are_no_classes(tmp_path):
    for n, (text, label) in enumerate([*ROWS, ("Who knows", "unsup"), ("A link", "")]):
        (folder := tmp_path / "mine" / ("train", "test")[n == 0] / label).mkdir(0o777, True, True)
        (folder / f"{n}.txt").write_text(text)
    parsed = taken(tmp_path / "mine")
    assert sorted(pairs(parsed)) == sorted(ROWS)
    assert [where for where, _ in parsed.skipped] == ["train/5.txt", "train/unsup"]


def test_which_names_are_splits():
    splits = ["news-test", "Test set", "test_images", "test2014", "test-00000-of-00002.parquet"]
    assert {split_in(name) for name in splits} == {"test"}
    assert {split_in(name) for name in ("test track", "blood test", "train_station")} == {None}


def test_a_zips_names_in_any_spelling(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        archive.writestr("cafX\\1.txt", "Milky")
        archive.writestr("thYY/1.txt", "Green")
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\x82").replace(b"YY", "é".encode()))
    assert pairs(taken(path)) == [("Milky", "café"), ("Green", "thé")]


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [("a", tarfile.SYMTYPE, "holds a link"), ("../a", tarfile.REGTYPE, "leaves its folder")],
)
def test_a_tar_stays_in_its_folder(tmp_path, name, kind, cause):
    with tarfile.open(tmp_path / "t.tar", "w") as archive:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind, str(tmp_path)
        archive.addfile(member)
    with pytest.raises(RetaugError, match=cause):
        taken(tmp_path / "t.tar")


def test_parquet_gives_its_class_names(tmp_path):
    table = pa.table({"text": [*dict(ROWS), "Unseen"], "label": [0, 1, 0, 1, -1]})
    about = json.dumps({"info": {"features": {"label": {"names": ["fruit", "veg"]}}}})
    path = tmp_path / "t.parquet"
    pyarrow.parquet.write_table(table.replace_schema_metadata({"huggingface": about}), path)
    assert (pairs(taken(path)), taken(path).skipped) == (ROWS, [("line 5", "it has no label")])


def test_a_repeated_text_counts_each_time(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_BYTES", 100_000)
    monkeypatch.setattr(pyarrow.parquet.ParquetFile, "read", None)  # refused before this
    texts = pa.array(["word " * 1000] * 100)
    for column in (texts, texts.dictionary_encode()):
        pyarrow.parquet.write_table(pa.table({"text": column}), tmp_path / "t.parquet")
        with pytest.raises(RetaugError, match="split it up"):
            taken(tmp_path / "t.parquet")


def test_a_workbooks_escapes_and_its_stray_cell(tmp_path):
    book = openpyxl.Workbook()
    for row in [("text", "label"), ("Two_x000D_\nlines", "veg_x000D_"), *ROWS]:
        book.active.append(row)
    book.active["XFD3"].number_format = "0.0"  # a format alone is no content
    book.save(path := tmp_path / "t.xlsx")
    assert pairs(taken(path)) == [("Two\nlines", "veg"), *ROWS]
    book.active["XFD2"] = "x"
    book.save(path)
    with pytest.raises(RetaugError, match="cell at XFD2"):
        taken(path)


def test_the_command_shows_what_was_read(tmp_path, monkeypatch, capsys):
    def shown(*flags):
        monkeypatch.setattr(sys, "argv", ["retaug", "data", "show", str(path), *flags])
        with pytest.raises(SystemExit) as ended:
            main()
        assert not ended.value.code
        return capsys.readouterr().out

    rows = [(*row, split) for row, split in zip(ROWS, ("dev", "", "", ""), strict=True)]
    path = write_table(tmp_path / "t.csv", [*rows, ("Kale", "", "")], ("text", "kind", "split"))
    text = " ".join(shown("--label-column", "kind").split())
    assert "Task: label, with 4 examples" in text and "label from 'kind'" in text
    assert "Labels: 2 fruit 2 veg" in text and "Skipped: 1 line 6: it has no label" in text
    assert list(map(json.loads, shown("--json").splitlines())) == [
        {"input": text, "targets": [label], "split": "validation" if split else None}
        for text, label, split in rows
    ]

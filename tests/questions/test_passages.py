"""Documents as people have them, and the passages that each must give."""

import io

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import NameObject, NumberObject
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from retaug import RetaugError, TableOptions
from retaug.common import hub
from retaug.questions import documents
from retaug.questions.passages import from_texts, passage, read_passages
from retaug.retrieval.encoders import text_network
from tests.publisher import zipped

FIRST = " ".join(["Ships dock here."] * 6) + " They do so daily."
SECOND = " ".join(["Café au lait, é."] * 6) + " It is served hot."
MILL = "The mill grinds rye on Mondays, and the baker collects the flour at noon."
PRICES = [
    ("Loaf", "Grams", "Price"),
    ("Rye", "800", "4"),
    ("Spelt", "500", "6"),
    ("Bun", "90", "1"),
]
PRICE_ROWS = [f"Loaf: {loaf}; Grams: {grams}; Price: {price}" for loaf, grams, price in PRICES[1:]]


def pdf(*pages, on_each=None):
    """A page is a list of lines. A line is a text, a row of cells, or a size with its text."""
    out = io.BytesIO()
    canvas = Canvas(out)
    for number, lines in enumerate(pages, 1):
        if on_each:
            on_each(canvas, number)
        for row, line in enumerate(lines):
            cells = [line] if isinstance(line, str) else list(line)
            canvas.setFontSize(cells.pop(0) if isinstance(cells[0], int) else 11)
            for column, cell in enumerate(cells):
                canvas.drawString(70 + 130 * column, 700 - 14 * row, cell)
        canvas.showPage()
    canvas.save()
    return out.getvalue()


@pytest.fixture
def parse(tmp_path):
    def parse(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_passages(path, TableOptions(**options))

    return parse


@pytest.fixture
def read(parse):
    return lambda *file, **options: [entry.input for entry in parse(*file, **options).examples]


def pasted(text):
    return [entry.input for entry in from_texts([("pasted", text)]).examples]


def test_each_passage_keeps_its_file_and_place_and_what_is_unread_is_named(parse):
    files = {
        "a/notes.MD": f"{SECOND}\r\n\r\n{FIRST}".encode("utf-8-sig"),
        "b.pdf": pdf(["The first."], [], ["The third."]),
        "c.csv": "id;Text\n1;A row of it.\n2;\n",
        "d.docx": "PK",
        "e.pdf": "%PDF-1.4 cut short",
        "f.txt": "é".encode("cp1252"),
        "g.html": "<script>draw()</script>",
    }
    parsed = parse("docs.zip", zipped(files))
    assert {entry.origin: entry.input for entry in parsed.examples} == {
        "a/notes.MD, line 1": SECOND,
        "a/notes.MD, line 3": FIRST,
        "b.pdf, page 1": "The first.",
        "b.pdf, page 3": "The third.",
        "c.csv, line 2": "A row of it.",
    }
    unread = {"b.pdf, page 2", "d.docx", "e.pdf", "f.txt", "g.html"}
    assert {skipped.where for skipped in parsed.skipped} == unread


@pytest.mark.parametrize("name", ["long.txt", "long.md"])
def test_a_long_text_is_cut_at_sentences_and_loses_no_word(read, name):
    text = " ".join([FIRST] * 30)
    pieces = read(name, text.replace("Ships dock here. They do so", "Ships dock here. They do\nso"))
    assert " ".join(pieces).split() == text.split()
    assert len(pieces) < 9 and all(len(piece) <= 600 and piece.endswith(".") for piece in pieces)


def test_the_encoder_reads_every_passage_to_its_end(read):
    codes = " ".join(f"Part XQ-{n}7/{n}.5 fits." for n in range(200))
    passages = read("parts.md", f"# {'Spare parts ' * 9}\n\n## Bolts\n\n{codes}")
    network = text_network(hub.TEXT_ENCODER)
    lengths = [len(network.tokenizer(text)["input_ids"]) for text in passages]
    assert 100 < max(lengths) <= network.max_seq_length
    assert " ".join(text.partition(" > Bolts:\n")[2] for text in passages) == codes


SIGNS = ["# ", "## ", "- ", "1. ", "|", "|---|", "```", ">", ":", "*", "<b>", "\n", "\n\n"]


@given(st.lists(st.sampled_from([*SIGNS, *["word"] * 5]), min_size=10, max_size=60))
def test_no_word_of_a_pasted_text_is_lost(parts):
    numbered = [f" w{n}x " if part == "word" else part for n, part in enumerate(parts)]
    text = " ".join(pasted("".join(numbered)))
    assert all(part.strip() in text for part in numbered if part.startswith(" w"))


def test_short_pasted_paragraphs_stay_apart_and_as_typed():
    paragraphs = ["Dogs travel free", MILL, "2*3*4 is <25 & [so](on)."]
    assert pasted("\n\n".join(paragraphs)) == paragraphs


def test_a_plain_paragraph_keeps_its_id_for_saved_edits(parse):
    wrapped = MILL.replace(", ", ",\n")
    assert parse("a.txt", wrapped).examples[0].id == passage(wrapped, "").id


def test_a_passage_starts_with_the_headings_above_it(parse):
    text = (
        "---\ntitle: Notes\n---\n# Mill\n\n## Hours\n\nOpen *daily*, see\n[the map](a.html).\n\n"
        "Closed on:\n\n- Sundays\n- feasts\n\nRing first.\n\n## Shop\n\n**Prices**\n\n"
        "![](data:image/svg+xml;base64,QUJD\nQUJD) Flour is <5 pounds.\n\n# Sold"
    )
    assert [(entry.origin[6:], entry.input) for entry in parse("a.md", text).examples] == [
        ("line 1", "title: Notes"),
        ("line 8", "Mill > Hours:\nOpen daily, see the map."),
        ("line 13", "Mill > Hours > Closed on:\n- Sundays\n- feasts"),
        ("line 16", "Mill > Hours:\nRing first."),
        ("line 22", "Mill > Shop > Prices:\nFlour is <5 pounds."),
        ("line 24", "Sold"),
    ]


def test_a_text_files_title_is_a_heading(read):
    assert read("a.txt", f"The old mill\n\n{MILL}") == [f"The old mill:\n{MILL}"]
    assert read("a.rst", f"====\nMill\n====\n\nRye\n~~~\n{MILL}") == [f"Mill > Rye:\n{MILL}"]


def word_file(rows):
    document = docx.Document()
    document.add_heading("Bakery", 0)
    table = document.add_table(0, len(rows[0]))
    for row in rows:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    out = io.BytesIO()
    document.save(out)
    return out.getvalue()


def test_a_row_keeps_its_columns_names_in_every_format(read):
    bars = ["|".join(row) for row in PRICES]
    html = "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in PRICES)
    files = {
        "a.md": "\n".join(["# Bakery", bars[0], "-|-|-", *bars[1:]]),
        "b.md": f"# Bakery\n\n<table>{html}</table>",
        "a.html": f"<table><tr><td><h1>Bakery</h1><table>{html}</table></table>",
        "a.docx": word_file(PRICES),
        "a.pdf": pdf([(18, "Bakery"), *PRICES[:3]], [PRICES[0], PRICES[3]]),
    }
    for name, content in files.items():
        assert read(name, content) == [f"Bakery:\n{row}" for row in PRICE_ROWS], name
    assert read("a.csv", "\n".join(",".join(row) for row in PRICES)) == PRICE_ROWS


def test_properties_and_spanning_cells(read):
    properties = word_file([("Owner", "Ada Reed"), ("Town", "Elm")])
    assert read("a.docx", properties) == ["Bakery:\nOwner: Ada Reed", "Bakery:\nTown: Elm"]
    html = (
        "<table><tr><th rowspan=2>Loaf<th colspan=2>Price<tr><th>Old<th>New"
        "<tr><td rowspan=2>Rye<td>3<td>4<tr><td>5<td>6</table>"
    )
    assert read("a.html", html) == [
        f"Loaf: Rye; Price Old: {n}; Price New: {n + 1}" for n in (3, 5)
    ]


def test_each_piece_of_a_long_row_says_whose_it_is(read):
    story = f"{MILL} " * 20
    passages = read("a.csv", f'name,story\nRye,"{story}"\nBun,Short.')
    assert len(passages) > 3 and all(text.startswith("name: Rye") for text in passages[:-1])


def test_a_tables_text_stands_alone(read):
    table = f'id,url,title,text,vector\n7,a/b,Mill,"{MILL}","{[0.5] * 20}"'
    assert read("a.csv", table) == [f"Mill\n{MILL}"]
    assert read("a.csv", table, text_column="title") == ["Mill"]


def test_a_web_page_gives_what_it_says(read):
    page = (
        '<meta charset="iso-8859-1"><title>Tab</title><nav>Home</nav><script>go()</script>'
        '<ul><li><a href="#m">Mill</a></ul><h2>Mill<a href="#m">#</a></h2><p>A café of 10<sup>3'
        '</sup> m,<br>&lt;5 km *away*.<sup><a href="#n">[1]</a></sup><dl><dt>Rye<dd>A grain.</dl>'
    )
    assert read("a.HTM", page.encode("cp1252")) == [
        "Mill:\nA café of 10^3 m,\n<5 km *away*.",
        "Mill > Rye:\nA grain.",
    ]


def test_too_much_markup_is_refused(read, monkeypatch):
    monkeypatch.setattr(documents, "MAX_MARKUP", 1000)
    for name, content in (("a.html", "<p>a" * 300), ("a.docx", word_file(PRICES))):
        with pytest.raises(RetaugError, match="of markup"):
            read(name, content)


@pytest.mark.parametrize(
    ("broken", "whole"),
    [
        ("wind-|mill", "windmill"),
        ("Hather-|leigh", "Hatherleigh"),
        ("stone-|built", "stone-built"),
        ("Anglo-|Saxon", "Anglo-Saxon"),
        ("1850-|1900", "1850-1900"),
        ("first-|and second", "first- and second"),
    ],
)
def test_a_hyphen_at_a_lines_end(read, broken, whole):
    assert read("a.pdf", pdf(f"It is {broken} now.".split("|"))) == [f"It is {whole} now."]


def test_a_sentence_crosses_pages_without_their_margins(parse):
    def margins(canvas, number):
        canvas.drawString(70, 790, "The Millers' Guild")
        canvas.drawString(70, 50, f"Yearbook 1990, page {number + 10}")

    content = pdf([MILL, "The first miller was"], ["Ada Reed."], ["She left."], on_each=margins)
    assert [(entry.origin[7:], entry.input) for entry in parse("a.pdf", content).examples] == [
        ("page 1", f"{MILL} The first miller was Ada Reed."),
        ("page 3", "She left."),
    ]


def test_facts_that_stand_in_a_margin_stay(read):
    def total(canvas, number):
        canvas.drawString(70, 50, f"The total is {number * 70} pounds.")

    text = " ".join(read("a.pdf", pdf([MILL], [MILL], [MILL], on_each=total)))
    assert all(f"is {amount} pounds" in text for amount in (70, 140, 210))


def test_a_form_has_what_was_typed_into_it(read):
    def fields(canvas, _):
        canvas.acroForm.textfield(name="f1", value="Ada Reed", x=200, y=696, height=13)
        canvas.acroForm.checkbox(name="f2", checked=True, x=50, y=683, size=10)
        canvas.acroForm.textfield(name="Town", value="Elm", x=200, y=300)

    content = pdf(["Miller: ____", "Owns a cart"], on_each=fields)
    assert read("a.pdf", content) == ["Miller: Ada Reed\nOwns a cart: ticked\nTown: Elm"]


def test_a_scan_or_a_damaged_page_costs_only_itself(parse):
    def scan(canvas, number):
        if number == 2:
            canvas.drawImage(ImageReader(Image.new("L", (9, 9))), 0, 0, 595, 842)

    writer = PdfWriter(io.BytesIO(pdf([MILL], ["Scanned by Snap"], ["Lost."], on_each=scan)))
    writer.pages[2][NameObject("/Resources")] = NumberObject(7)
    writer.encrypt("", "owner", algorithm="AES-256")
    out = io.BytesIO()
    writer.write(out)
    parsed = parse("a.pdf", out.getvalue())
    assert [entry.input for entry in parsed.examples] == [MILL]
    assert [skipped.where for skipped in parsed.skipped] == ["a.pdf, page 2", "a.pdf, page 3"]
    assert "OCR" in parsed.skipped[0].reason

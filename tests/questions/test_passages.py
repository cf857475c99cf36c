import io

from retaug import TableOptions
from retaug.questions.passages import read_passages
from tests.publisher import zipped

FIRST, SECOND = (" ".join([sentence] * 6) for sentence in ("Ships dock here.", "Café au lait, é."))
FIRST, SECOND = f"{FIRST} They do so daily.", f"{SECOND} It is served hot."


def pdf(*pages):
    from pypdf import PdfWriter
    from pypdf.generic import ContentStream, DictionaryObject, NameObject

    def entries(**given):
        return DictionaryObject(
            {
                NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v
                for k, v in given.items()
            }
        )

    writer, font = PdfWriter(), entries(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    for text in pages:
        page, content = writer.add_blank_page(600, 800), ContentStream(None, None)
        content.set_data(f"BT /F 12 Tf 20 700 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = entries(Font=entries(F=font))
        page.replace_contents(content)
    writer.write(out := io.BytesIO())
    return out.getvalue()


def test_each_passage_keeps_its_file_and_place_and_what_is_unread_is_named(tmp_path):
    files = {
        "a/notes.MD": f"{SECOND}\r\n\r\n{FIRST}".encode("utf-8-sig"),
        "b.pdf": pdf("Page one.", "", "Page three."),
        "c.csv": "id;Text\n1;A row of it.\n2;\n",
        "d.docx": "PK",
        "e.pdf": "%PDF-1.4 cut short",
        "f.txt": "é".encode("cp1252"),
    }
    (path := tmp_path / "docs.zip").write_bytes(zipped(files))
    parsed = read_passages(path, TableOptions())
    assert {one.origin: one.input for one in parsed.examples} == {
        "a/notes.MD, line 1": SECOND,
        "a/notes.MD, line 3": FIRST,
        "b.pdf, page 1": "Page one.",
        "b.pdf, page 3": "Page three.",
        "c.csv, line 2": "A row of it.",
    }
    assert [one.where for one in parsed.skipped] == ["b.pdf, page 2", "d.docx", "e.pdf", "f.txt"]


def test_a_long_text_is_cut_at_sentences_and_loses_no_word(tmp_path):
    (path := tmp_path / "long.txt").write_text(text := " ".join([FIRST] * 30))
    pieces = [one.input for one in read_passages(path, TableOptions()).examples]
    assert " ".join(pieces) == text and all(len(p) <= 600 and p.endswith(".") for p in pieces)
    assert len(pieces) < 8

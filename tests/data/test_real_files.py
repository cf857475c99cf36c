"""Tables from forms, stores and annotation tools, and lists from editors and programs."""

import bz2
import gzip
import json
import lzma
import shutil
from pathlib import Path

import pandas
import pytest
from PIL import Image

from retaug import RetaugError, TableOptions
from retaug.data import dataset
from retaug.data.formats import archives, delimited, grids
from retaug.data.formats.batches import photo_items, table_items
from retaug.data.formats.layouts import parse_dataset, sentences_or_examples
from retaug.data.formats.photos import read_photo
from retaug.data.formats.tables import read_table
from retaug.data.text import checked_review
from retaug.questions.passages import read_passages
from retaug.store import memories
from retaug.tasks import PHOTOS, REVIEWS
from tests.made_up import topic_rows, write_table

ROWS = topic_rows(12)
DATED = [(f"2025-01-{n + 1:02} 09:30", 700 + n, *row) for n, row in enumerate(ROWS)]
QUESTIONS = ("What did you talk about this morning?", "Which of these fits it best?")
NAMES = ["golden retriever, gun dog", "3 toed sloth", "Darwin's finch", "tabby cat"]


def read(path, **options):
    parsed = parse_dataset(path, TableOptions(**options))
    return [(example.input, *example.targets) for example in parsed.examples], parsed


def json_lines(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


@pytest.mark.parametrize(
    ("heads", "rows"),
    [
        ([QUESTIONS], ROWS),
        ([("Sent at", "Number", *QUESTIONS)], DATED),
        ([("Q1", "Q2"), QUESTIONS], ROWS),
        ([("date", "id", "text", "label"), ("", "", "Free text", "Choice")], DATED),
        ([("date", "id", "text", "label"), ("datetime", "int", "string", "string")], DATED),
        ([("At", "Id", "Q1", "Q2"), ("At", "Its id", *QUESTIONS), ['{"key": "q1"}'] * 4], DATED),
    ],
)
def test_no_row_of_a_header_is_an_example(tmp_path, heads, rows):
    found, parsed = read(write_table(tmp_path / "t.csv", [*heads[1:], *rows], heads[0]))
    assert (found, parsed.skipped) == (ROWS, [])
    assert sum("part of the header" in note for note in parsed.notes) == len(heads) - 1


@pytest.mark.parametrize(
    "first", [("2025-01-01", 1, "An odd one", "rare bird"), ("", 1, "Undated", "rare")]
)
def test_an_unusual_first_row_is_still_data(tmp_path, first):
    path = write_table(tmp_path / "t.csv", [first, *DATED], ("date", "id", "text", "label"))
    assert read(path)[0] == [first[2:], *ROWS]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_names_the_encoding(tmp_path, encoding):
    (path := tmp_path / "t.csv").write_bytes("\ufefftext,label\rCafé,a\r\nThé,b".encode(encoding))
    assert read(path)[0] == read(path, encoding="cp1252")[0] == [("Café", "a"), ("Thé", "b")]


@pytest.mark.parametrize(("ending", "packer"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_a_compressed_table_is_a_table(tmp_path, ending, packer):
    plain = json_lines(tmp_path / "t.jsonl", ({"text": t, "label": label} for t, label in ROWS))
    (folder := tmp_path / "mine").mkdir()
    for name in ("train", "test"):
        (path := folder / f"{name}.jsonl.{ending}").write_bytes(packer.compress(plain.read_bytes()))
    found, parsed = read(path)
    assert (found, parsed.suffix, parsed.written(parsed)) == (ROWS, ".jsonl", plain.read_bytes())
    assert read(folder)[1].summary().splits == {"train": 12, "test": 12}
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(RetaugError, match="damaged"):
        read(path)


def test_a_compressed_table_is_measured_unpacked(tmp_path, monkeypatch):
    for module in (grids, delimited):
        monkeypatch.setattr(module, "MAX_BYTES", 10**6)
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a" * 10**7))
    with pytest.raises(RetaugError, match="more than 1 MB"):
        read(path)


@pytest.mark.parametrize(
    ("name", "accepted", "others"),
    [
        ("answer", "accept", ["reject", "ignore"]),
        ("review_status", "Approved", ["Rejected", "pending"]),
        ("state", "done", ["Skipped."]),
        ("isAccepted", True, [False]),
        ("rejected", 0, [1]),
    ],
)
def test_only_accepted_rows_are_examples(tmp_path, name, accepted, others):
    rows = [*((*row, accepted) for row in ROWS), *(("Not so", "sport", one) for one in others)]
    path = json_lines(tmp_path / "t.jsonl", ({"text": t, "label": c, name: s} for t, c, s in rows))
    found, parsed = read(path)
    assert found == ROWS and len(parsed.skipped) == len(others)
    assert parsed.skipped[0].reason.endswith("--status-column.")
    assert len(read(path, status_column=0)[0]) == len(rows)


def test_verdicts_that_are_the_labels_stay(tmp_path):
    rows = [(text, ("accept", "reject")[n % 2]) for n, (text, _) in enumerate(ROWS)]
    assert read(write_table(tmp_path / "t.csv", rows, ("text", "decision")))[0] == rows
    twice = [(text, word[0], word) for text, word in rows]
    assert len(read(write_table(tmp_path / "t.csv", twice, ("text", "label", "name")))[0]) == 12


def test_a_status_that_is_named_may_say_yes_and_no(tmp_path):
    rows = [*((*row, "Yes") for row in ROWS), ("Not so", "sport", "No")]
    path = write_table(tmp_path / "t.csv", rows, ("text", "label", "checked"))
    assert (len(read(path)[0]), read(path, status_column="checked")[0]) == (13, ROWS)


@pytest.mark.parametrize(
    "names", [("title", "body"), ("Subject", "Description"), ("review_headline", "review_body")]
)
def test_a_title_is_read_before_its_text(tmp_path, names):
    rows = [(f"Note {n}" if n else "", *row) for n, row in enumerate(ROWS)]
    path = write_table(tmp_path / "t.csv", rows, (*names, "label"))
    both = [f"{title}\n{text}".strip() for title, text, _ in rows]
    assert [text for text, _ in read(path)[0]] == both
    assert [item.source for item in table_items(read_table(path, TableOptions()))] == both
    assert read(path, text_column=names[1])[0] == read(path, title_column=0)[0] == ROWS


def test_the_title_of_something_else_is_not_read(tmp_path):
    rows = [(f"Film {n}", "News", *row) for n, row in enumerate(ROWS)]
    names = ("movie_title", "subject", "text", "label")
    assert read(write_table(tmp_path / "t.csv", rows, names))[0] == ROWS


@pytest.mark.parametrize("name", ["Star Rating", "userSentiment", "stars"])
def test_a_names_last_word_finds_the_label(tmp_path, name):
    rows = [(f"phone {n % 2}", "sport", *row) for n, row in enumerate(ROWS)]
    rows[0] = (rows[0][0], "weather", *rows[0][2:])
    names = ("Device", "predicted_label", "reviewText", name)
    assert read(write_table(tmp_path / "t.csv", rows, names))[0] == ROWS


def test_nested_fields_are_columns_and_are_mended_in_place(tmp_path):
    def record(n, text, *labels):
        notes = [{"id": n, "result": [{"value": {"choices": [label]}}]} for label in labels]
        return {"annotations": notes, "data": {"text": text}}

    records = [record(n, text, label, label) for n, (text, label) in enumerate(ROWS)]
    records += [record(12, "Who knows", "sport", "weather"), record(13, "Not done yet")]
    (path := tmp_path / "t.json").write_text(json.dumps(records))
    found, parsed = read(path)
    assert found == ROWS and [where for where, _ in parsed.skipped] == ["entry 13", "entry 14"]
    cleaned = json.loads(parsed.fixed({"entry 1": "sport"}).written(parsed))
    assert cleaned == [record(0, ROWS[0][0], "sport", "sport"), *records[1:]]


LISTS = {
    **{
        f"{form}.txt": "".join(f"{form.format(n=n)}{name}\n" for n, name in enumerate(NAMES, 1))
        for form in ("", "{n}. ", "({n}) ", "{n} ", "{n} - ", "- ", "n0209960{n} ")
    },
    "twice.txt": "".join(f"{n} 00{n}. {name}\n" for n, name in enumerate(NAMES)),
    "dictionary.txt": repr(dict(enumerate(NAMES))).replace(", 2", ",\n 2"),
    "list.txt": repr(NAMES),
    "numbers.json": json.dumps({name: n for n, name in enumerate(NAMES)}),
    "index.json": json.dumps({n: [f"n0209960{n}", name] for n, name in enumerate(NAMES)}),
    "column.json": json.dumps({"text": NAMES}),
}


@pytest.mark.parametrize("name", LISTS)
def test_a_lists_marks_are_no_part_of_its_entries(tmp_path, name):
    (path := tmp_path / f"list {name}").write_text(LISTS[name])
    assert [e.targets[0] for e in sentences_or_examples(path, TableOptions()).examples] == NAMES


def test_numbers_that_belong_to_the_entries_stay(tmp_path):
    lines = ["2 dogs in the snow", "3 cats", "2.5 oz of tea", "1969 Ford Mustang", "A320 jet"]
    (path := tmp_path / "list.txt").write_text("\n".join(lines))
    assert [e.targets[0] for e in sentences_or_examples(path, TableOptions()).examples] == lines


@pytest.mark.parametrize(
    "apostrophe",
    [*("\u2019".encode().decode(code) for code in ("cp1252", "latin-1", "mac-roman")), "\uff07"],
)
def test_an_apostrophe_in_any_disguise(apostrophe):
    assert checked_review(f"I didn{apostrophe}t like it.") == "I didn't like it."
    assert checked_review("Café à São Paulo") == "Café à São Paulo"


def test_a_tables_cells_lose_their_numbers(tmp_path):
    rows = [(f"({n}) {name}",) for n, name in enumerate(NAMES, 1)]
    path = write_table(tmp_path / "names.csv", rows, ("text",))
    assert [e.targets[0] for e in sentences_or_examples(path, TableOptions()).examples] == NAMES


def test_every_photo_of_a_folder_is_read_or_named(tmp_path):
    forms = {"a.jpe": "JPEG", "b.JIF": "JPEG", "c.NEF": "TIFF", "d.jxl": "PNG"}
    for name, form in forms.items():
        Image.new("RGB", (8, 6)).save(tmp_path / name, form)
    first, second, raw, newer = (item.source for item in photo_items(tmp_path))
    assert read_photo(first).size == read_photo(second).size == (8, 6)
    for path, cause in ((raw, "RAW file"), (newer, "JPEG XL")):
        with pytest.raises(RetaugError, match=cause):
            read_photo(path)


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_too_much_text_is_refused_before_it_is_unpacked(tmp_path, monkeypatch, form):
    monkeypatch.setattr(archives, "MAX_TEXT_BYTES", 2500)
    (folder := tmp_path / "texts").mkdir()
    for name in ("a.txt", "b.md"):
        (folder / name).write_text("word " * 200)
    (folder / "c.csv.gz").write_bytes(gzip.compress(b"word\n" * 200))
    with pytest.raises(RetaugError, match="GB of text"):
        read_passages(folder, TableOptions())
    (folder / "d.txt").write_text("word " * 200)
    packed = Path(shutil.make_archive(tmp_path / "packed", form, folder))
    with pytest.raises(RetaugError, match="GB of text"):
        archives.unpack(packed, tmp_path / "unpacked")


def test_passages_are_counted_as_they_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "MAX_ENTRIES", 3)
    for n in range(9):
        (tmp_path / f"{n}.txt").write_text(f"The ferry leaves at {n}.")
    with pytest.raises(RetaugError, match="3 entries at most"):
        read_passages(tmp_path, TableOptions())


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        pandas.DataFrame(ROWS),
        pandas.DataFrame(DATED, columns=["date", "id", "review", "class"]),
        [{"text": text, "label": label} for text, label in ROWS],
    ],
)
def test_a_table_in_memory_reads_as_its_file(rows):
    assert [(e.input, *e.targets) for e in memories.read(rows, REVIEWS).examples] == ROWS


def test_pairs_of_photo_and_caption(tmp_path):
    pairs = [(tmp_path / name / "1.png", f"A {name}.") for name in ("cat", "dog")]
    for shade, (path, _) in enumerate(pairs):
        path.parent.mkdir()
        Image.new("L", (8, 8), shade).save(path)
    parsed = memories.read(pairs, PHOTOS)
    assert [(parsed.photos / e.input, *e.targets) for e in parsed.examples] == pairs

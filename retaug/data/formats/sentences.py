"""Reads what a user brings as a memory: plain sentences, or anything that could be trained on."""

import re
from collections.abc import Iterable
from pathlib import Path

from retaug.data.dataset import Example, check_entries
from retaug.data.formats.archives import ending
from retaug.data.formats.cells import literal
from retaug.data.formats.delimited import check_size
from retaug.data.formats.grids import Skipped, read_text
from retaug.data.formats.layouts import opened, parse_dataset
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.photos import SUFFIXES
from retaug.data.formats.tables import TableOptions, read_table
from retaug.data.text import checked, text_id
from retaug.errors import RetaugError

# A bullet, or a number with its punctuation: 1. and (1) and 1 -, but not 2.5 or the 3 of "3 rows".
_MARK = re.compile(
    r"^\s*(?:(?:[^\w\s]{1,6}|[(\[]?(?:\d[\d.]*|[a-z])[.):\]]|\d+ [-–])\s+|\d+[.):\t](?=[^\W\d]))+"
)


def from_sentences(
    lines: Iterable[tuple[str, str]], into: ParsedDataset | None = None
) -> ParsedDataset:
    """Each with where it stands. They are captions without a photo."""
    parsed = into or ParsedDataset("caption")
    for where, line in lines:
        try:
            if line.strip():
                text = " ".join(checked(line).split())
                parsed.examples.append(Example(f"own-{text_id(text)}", "", (text,), None, where))
        except RetaugError as error:
            parsed.skipped.append(Skipped(where, str(error)))
        check_entries(len(parsed.examples))
    return parsed


def sentences_or_examples(
    path: Path, options: TableOptions, *, beside: bool = True
) -> ParsedDataset:
    """A text file, or a table's text column, holds sentences unless it names photos."""
    if not path.exists() or (found := opened(path)).is_dir():
        return parse_dataset(path, options, beside=beside)
    if ending(found) in (".txt", ".md", "", ".json"):
        text = read_text(found, options.encoding)
        check_size(found.name, rows=text.count("\n"))
        entries = _printed(text) or ([] if ending(found) == ".json" else text.splitlines())
        of_photos = sum(any(suffix in line.lower() for suffix in SUFFIXES) for line in entries)
        if of_photos <= len(entries) / 2 and (entries or ending(found) != ".json"):
            bare = _without_marks(entries)
            parsed = from_sentences((f"line {n}", line) for n, line in enumerate(bare, 1))
            parsed.notes += ["The list's own marks were left out."] if bare != entries else []
            return parsed
    if (table := read_table(found, options)).optional_column("photo") is not None:
        return parse_dataset(path, options, beside=beside)
    parsed, column = ParsedDataset("caption"), table.column("text")
    rows = parsed.take(table, "", text=[column])
    cells = _without_marks([taken.row.cells[column] for taken in rows])
    if cells != [taken.row.cells[column] for taken in rows]:
        parsed.notes.append("The list's own marks were left out.")
    return from_sentences(zip((taken.where for taken in rows), cells, strict=True), parsed)


def _printed(text: str) -> list[str]:
    """The entries of a list, or of a mapping between numbers and names, as a program prints it."""
    try:
        content = literal(text.strip()) if re.match(r"\s*[\[{]", text) else None
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return []
    if isinstance(content, dict) and all(isinstance(value, int) for value in content.values()):
        content = [*content]
    elif isinstance(content, dict) and all(re.fullmatch(r"\w?\d+", str(key)) for key in content):
        content = [" ".join(map(str, v)) if isinstance(v, list) else v for v in content.values()]
    return content if isinstance(content, list) and all(isinstance(c, str) for c in content) else []


def _without_marks(lines: list[str]) -> list[str]:
    """A first word is no part of its line if nearly all lines have an id there, or count up."""
    parts = [re.split(r"[\s,;]+", line.strip(), maxsplit=1) for line in lines]
    firsts = [first for first, *rest in parts if rest]
    counted = max(sum(one == str(n) for n, one in enumerate(firsts, start)) for start in (0, 1))
    ids = {one for one in firsts if len(one) > 5 and re.search(r"\d{4}|^/", one)}
    if max(counted, len(ids)) > max(0.8 * sum(map(bool, lines)), 2):
        lines = [part[-1] for part in parts]
    bare = (_MARK.sub("", line) for line in lines)
    return [line if " " in line else line.replace("_", " ") for line in bare]

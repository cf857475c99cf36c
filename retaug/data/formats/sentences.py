"""Reads what a user brings as a memory: plain sentences, or anything that could be trained on."""

from collections.abc import Iterable
from pathlib import Path

from retaug.data.dataset import Example
from retaug.data.formats.grids import Skipped, read_text
from retaug.data.formats.layouts import opened, parse_dataset
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.photos import SUFFIXES
from retaug.data.formats.tables import TableOptions, read_table
from retaug.data.text import checked, text_id
from retaug.errors import RetaugError


def from_sentences(lines: Iterable[tuple[str, str]]) -> ParsedDataset:
    """Each with where it stands. They are captions without a photo."""
    parsed = ParsedDataset("caption")
    for where, line in lines:
        try:
            if line.strip():
                text = " ".join(checked(line).split())
                parsed.examples.append(Example(f"own-{text_id(text)}", "", (text,), None, where))
        except RetaugError as error:
            parsed.skipped.append(Skipped(where, str(error)))
    return parsed


def sentences_or_examples(
    path: Path, options: TableOptions, *, beside: bool = True
) -> ParsedDataset:
    """A text file, or a table's text column, holds sentences unless it names photos."""
    if not path.exists() or (found := opened(path)).is_dir():
        return parse_dataset(path, options, beside=beside)
    if found.suffix.lower() in (".txt", ".md", ""):
        lines = read_text(found, options.encoding).splitlines()
        if (
            sum(any(ending in line.lower() for ending in SUFFIXES) for line in lines)
            <= len(lines) / 2
        ):
            return from_sentences((f"line {n}", line) for n, line in enumerate(lines, 1))
    elif (table := read_table(found, options)).optional_column("photo") is None:
        text = table.column("text")
        parsed = from_sentences((table.where(row), row.cells[text]) for row in table.rows)
        parsed.note_table(table, "", text=text)
        return parsed
    return parse_dataset(path, options, beside=beside)

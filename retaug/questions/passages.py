"""Cuts a user's documents into passages, each of which keeps its file and its page or line."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.data.dataset import Example, TooManyEntries, check_entries
from retaug.data.formats import grids
from retaug.data.formats.archives import checked_files, is_archive, unpack
from retaug.data.formats.delimited import check_size
from retaug.data.formats.grids import Skipped, read_text
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import TableOptions, joined, read_table
from retaug.data.text import clean

QUESTION = "question"  # the task's name
_LONGEST = 600  # characters, so that the encoder reads all of a passage
_PARAGRAPH = re.compile(r"\S.{60,}?(?=\n[ \t\r]*\n|\Z)|\S.*", re.DOTALL)  # a heading joins the next
_TEXTS = (".txt", ".text", ".md", ".markdown", ".rst", "")


def passage(text: str, origin: str, number: int = 0) -> Example:
    """A `number` tells apart passages that say the same."""
    text = clean(text.encode(errors="replace").decode())
    return Example(f"passage-{number or digest(text)}", text, (), None, origin)


def from_texts(texts: Iterable[tuple[str, str]]) -> ParsedDataset:
    """Each with where it stands."""
    parsed = ParsedDataset(QUESTION)
    for where, text in texts:
        if not isinstance(text, str):
            raise RetaugError("Passages are given as text; pass strings.")
        for _, piece in _cut(text):
            parsed.examples.append(passage(piece, where))
            check_entries(len(parsed.examples))
    return parsed


def read_passages(path: Path, options: TableOptions) -> ParsedDataset:
    """Of a text, Markdown or PDF file, a table's text column, or a folder or zip of these."""
    parsed, folder = ParsedDataset(QUESTION), unpack(path) if is_archive(path) else path
    if not folder.is_dir():
        _add(parsed, path, path.name, options)
    for file in checked_files(folder) if folder.is_dir() else ():
        name = file.relative_to(folder).as_posix()
        try:
            _add(parsed, file, name, options)
        except TooManyEntries:
            raise
        except RetaugError as error:
            parsed.skipped.append(Skipped(name, str(error)))
    if not parsed.examples:
        why = " ({}: {})".format(*parsed.skipped[0]) if parsed.skipped else ""
        raise RetaugError(f"{path.name} holds no passage{why}; give texts, PDFs or a table.")
    return parsed


def _add(parsed: ParsedDataset, path: Path, name: str, options: TableOptions) -> None:
    suffix = path.suffix.lower()
    if suffix in _TEXTS:
        text, line, counted = read_text(path, options.encoding), 1, 0
        for start, piece in _cut(text):
            line, counted = line + text.count("\n", counted, start), start
            parsed.examples.append(passage(piece, f"{name}, line {line}"))
            check_entries(len(parsed.examples))
        return
    if suffix == ".pdf":
        parts = [(f"{name}, page {n}", text) for n, text in enumerate(_pages(path), 1)]
        why = "it has no text; if it is a scan, run it through OCR"
        parsed.skipped += [Skipped(where, why) for where, text in parts if not text]
    elif grids.is_table(path):
        table = read_table(path, options)
        columns = table.text_columns()
        rows = parsed.take(table, f"{name}, ", text=columns)
        parts = [(where, joined(row, columns)) for where, row, *_ in rows]
    else:
        raise RetaugError(f"Cannot read {path.name}; save it as text, Markdown, PDF or CSV.")
    parsed.examples += from_texts(parts).examples
    check_entries(len(parsed.examples))


def _cut(text: str) -> Iterator[tuple[int, str]]:
    """At paragraphs where it can, else at sentences. Each piece comes with where it starts."""
    from semantic_text_splitter import TextSplitter

    splitter = TextSplitter(_LONGEST)
    for paragraph in _PARAGRAPH.finditer(text.encode(errors="replace").decode()):
        check_entries(len(paragraph[0]) // _LONGEST)
        for start, piece in splitter.chunk_indices(paragraph[0]):
            if any(map(str.isalnum, piece)):
                yield paragraph.start() + start, piece


def _pages(path: Path) -> list[str]:
    """Without the line breaks of the layout, which fall within sentences."""
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    check_size(path.name, size=path.stat().st_size)
    try:
        return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]
    except Exception as error:  # a damaged file fails in any way
        raise RetaugError(f"{path.name} is damaged or has a password; save it again.") from error

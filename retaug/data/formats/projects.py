"""Pairs of code and class comment, from a folder of Java sources."""

from collections.abc import Sequence
from pathlib import Path

from retaug.data.dataset import Example
from retaug.data.formats import java
from retaug.data.formats.grids import Skipped, read_text
from retaug.data.formats.parsed import ParsedDataset
from retaug.errors import RetaugError


def is_source(path: Path) -> bool:
    return path.suffix.lower() == ".java"


def from_folder(folder: Path, files: Sequence[Path], encoding: str | None) -> ParsedDataset:
    parsed = ParsedDataset(task="comment")
    for path in filter(is_source, files):
        origin = path.relative_to(folder).as_posix()
        try:
            source = java.checked(read_text(path, encoding))
            if not (comment := java.comment(source)):
                raise RetaugError("no Javadoc describes a class in it")
        except RetaugError as error:
            parsed.skipped.append(Skipped(origin, str(error)))
        else:
            parsed.examples.append(Example(origin, java.prepared(source), (comment,), None, origin))
    return parsed

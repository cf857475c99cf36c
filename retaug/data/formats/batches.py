"""Finds the inputs of a batch in a table, a folder or an archive.

An input that cannot be read keeps its place, with the error that says why.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from retaug.common.errors import RetaugError
from retaug.data.formats import java
from retaug.data.formats.archives import checked_files, is_archive, unpack, visible_files
from retaug.data.formats.grids import read_text
from retaug.data.formats.layouts import is_source
from retaug.data.formats.photos import is_photo
from retaug.data.formats.tables import Table, joined


class Item(NamedTuple):
    where: str  # a table's line, or a file's place in its folder
    source: str | Path | RetaugError  # a text, a photo's path, or why there is neither
    path: Path | None = None  # of the file that a text was read from
    cells: Sequence[tuple[str, str]] = ()  # of a table's row, under their columns' names

    @property
    def input(self) -> str:
        if self.path:
            return str(self.path)
        return "" if isinstance(self.source, RetaugError) else str(self.source)


def photo_items(path: Path) -> list[Item]:
    return _file_items(path, is_photo, "photos")


def java_items(path: Path, encoding: str | None) -> Iterator[Item]:
    for item in _file_items(path, is_source, ".java files"):
        file = item.source if isinstance(item.source, Path) else None
        yield _read(item, encoding, java.checked)._replace(path=file)


def text_items(path: Path, encoding: str | None) -> list[Item]:
    """A text for each file in a folder."""
    return [_read(item, encoding, str) for item in _file_items(path, Path.is_file, "files")]


def table_items(table: Table) -> list[Item]:
    """Every row in the file's order, those that cannot be read included."""
    names = table.names
    columns = table.text_columns()
    items = [
        Item(table.where(row), joined(row, columns), None, [*zip(names, row.cells, strict=True)])
        for row in table.rows
    ]
    empty = [(name, "") for name in table.names]
    items += [Item(where, RetaugError(reason), cells=empty) for where, reason in table.skipped]
    return sorted(items, key=lambda item: int(item.where.split()[-1]))


def _file_items(path: Path, wanted: Callable[[Path], bool], kind: str) -> list[Item]:
    """An item for a file, or for every wanted file in a folder or an archive."""
    try:
        folder = unpack(path) if is_archive(path) else path
    except RetaugError as error:
        return [Item("", error)]
    if not folder.is_dir():
        return [Item("", path)]
    files = visible_files(folder) if wanted is is_photo else checked_files(folder)
    items = [Item(file.relative_to(folder).as_posix(), file) for file in files if wanted(file)]
    return items or [Item("", RetaugError(f"{path} holds no {kind}; give a folder that does."))]


def _read(item: Item, encoding: str | None, check: Callable[[str], str]) -> Item:
    if not isinstance(item.source, Path):
        return item
    try:
        return item._replace(source=check(read_text(item.source, encoding)))
    except RetaugError as error:
        return item._replace(source=error)

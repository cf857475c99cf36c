"""Many inputs at once: finding them in a table or a folder."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from retaug.data.formats import java
from retaug.data.formats.archives import is_archive, unpack, visible_files
from retaug.data.formats.grids import read_text
from retaug.data.formats.photos import is_photo
from retaug.data.formats.tables import Table
from retaug.data.sets.habeas import is_source
from retaug.errors import RetaugError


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


def photo_items(path: Path) -> Iterator[Item]:
    return _found(path, is_photo, "photos")


def java_items(path: Path, encoding: str | None) -> Iterator[Item]:
    for where, file, *_ in _found(path, is_source, ".java files"):
        if not isinstance(file, Path):
            yield Item(where, file)
            continue
        try:
            yield Item(where, java.checked(read_text(file, encoding)), file)
        except RetaugError as error:
            yield Item(where, error, file)


def _found(path: Path, wanted: Callable[[Path], bool], kind: str) -> Iterator[Item]:
    """A file, or every wanted one in a folder or an archive."""
    try:
        files = _files(path)
    except RetaugError as error:
        yield Item("", error)
        return
    if files is None:
        yield Item("", path)
    elif found := [Item(where, file) for where, file in files.items() if wanted(file)]:
        yield from found
    else:
        yield Item("", RetaugError(f"{path} holds no {kind}; give a folder that does."))


def table_items(table: Table) -> list[Item]:
    """Every row in the file's order, those that cannot be read included."""
    column = table.column("text")
    items = [
        Item(table.where(row), row.cells[column], cells=[*zip(table.names, row.cells, strict=True)])
        for row in table.rows
    ]
    empty = [(name, "") for name in table.names]
    items += [Item(where, RetaugError(reason), cells=empty) for where, reason in table.skipped]
    return sorted(items, key=lambda item: int(item.where.split()[-1]))


def text_items(path: Path, encoding: str | None) -> list[Item]:
    """A text for each file in a folder."""
    if not (files := _files(path)):
        raise RetaugError(f"{path} holds no files; give a folder of texts.")
    items = []
    for where, file in files.items():
        try:
            items.append(Item(where, read_text(file, encoding)))
        except RetaugError as error:
            items.append(Item(where, error))
    return items


def _files(path: Path) -> dict[str, Path] | None:
    if is_archive(path):
        path = unpack(path)
    if not path.is_dir():
        return None
    return {file.relative_to(path).as_posix(): file for file in visible_files(path)}

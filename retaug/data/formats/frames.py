"""Takes a table that a program holds, such as a DataFrame, wherever a table's path is taken.

The table is written to the workspace, so it is then read by the same rules as any file.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from retaug.common.errors import RetaugError
from retaug.common.files import atomic, digest, workspace
from retaug.data.formats.delimited import check_size
from retaug.data.formats.photos import is_photo_name
from retaug.data.formats.tables import Table

if TYPE_CHECKING:
    from pandas import DataFrame

# A file, a folder or a name; or a DataFrame, pairs such as (text, label), or a dict for each row.
TableLike: TypeAlias = "str | Path | DataFrame | Iterable[Sequence[Any] | Mapping[str, Any]]"
_SHAPES = "give a path, a DataFrame, or a list of pairs such as (text, label)"


def holds_rows(source: object) -> bool:
    """Whether this is a table in memory, and not a path or a list of plain texts."""
    if isinstance(source, list | tuple):
        return any(isinstance(row, list | tuple | Mapping) for row in source)
    return isinstance(source, Mapping | zip) or hasattr(source, "columns")


def as_place(source: TableLike, pair: tuple[str, str] = ("text", "label")) -> str | Path:
    """A name or a path as it is, or the file that a table in memory was written to.

    `pair` names the columns of a list of pairs, unless they are photos with their captions.
    """
    if isinstance(source, str):
        return source
    if isinstance(source, os.PathLike):
        return Path(source)
    frame = _frame(source, pair)
    check_size("The table", len(frame), frame.size)
    lines = frame.to_json(orient="records", lines=True, date_format="iso", default_handler=str)
    path = _folder() / f"table-{digest(lines)[:8]}.jsonl"  # the same rows resume the same study
    with atomic(path) as draft:
        draft.write_text(lines, "utf-8")
    return path


def is_written(path: Path) -> bool:
    return path.parent == _folder()


def named_photos(table: Table, column: int) -> tuple[Path, list[Path]]:
    """The folder above all the photos that a table in memory names, and those photos."""
    paths = {Path(os.path.normpath(Path.cwd() / row.cells[column])) for row in table.rows}
    photos = sorted(filter(os.path.isfile, paths))
    if not photos:
        raise RetaugError("None of the table's photos exists; give each photo's whole path.")
    return Path(os.path.commonpath([photo.parent for photo in photos])), photos


def _folder() -> Path:
    return workspace() / "unpacked" / "tables"


def _frame(source: Any, pair: tuple[str, str]) -> "DataFrame":
    import pandas

    try:
        frame = pandas.DataFrame(source.to_pandas() if hasattr(source, "to_pandas") else source)
    except (TypeError, ValueError) as error:
        raise RetaugError(f"That {type(source).__name__} is no table; {_SHAPES}.") from error
    if frame.empty:
        raise RetaugError(f"The table has no rows; {_SHAPES}.")
    if list(frame.columns) == [0, 1]:
        of_photos = is_photo_name(str(frame.iloc[0, 0]))
        return frame.set_axis(["file_name", "caption"] if of_photos else list(pair), axis=1)
    if frame.columns.has_duplicates:
        raise RetaugError("Several columns of the table have one name; rename all but one.")
    return frame

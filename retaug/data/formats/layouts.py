"""Recognizes how a user's file or folder is laid out, and hands it to its reader."""

from pathlib import Path

from retaug.data.formats import captioned, grids, labelled
from retaug.data.formats.archives import unpack, visible_files
from retaug.data.formats.intake import FEWEST_EXAMPLES, Intake
from retaug.data.formats.tables import TableOptions, read_table
from retaug.data.sets import habeas
from retaug.errors import RetaugError


def take_in(path: Path, options: TableOptions, *, beside: bool = True) -> Intake:
    """`beside` lets a file of captions reach for the photos in and around its folder."""
    if not path.exists():
        raise RetaugError(f"{path} does not exist; give a dataset's name, a file or a folder.")
    path = opened(path)
    if path.is_dir():
        return _from_folder(path.resolve(), options)
    if path.suffix.lower() != ".json":
        table = read_table(path, options)
        if table.optional_column("photo") is None or options.label_column not in (None, 0):
            return labelled.from_table(table)
    if not beside:
        raise RetaugError(f"{path.name} is no labelled table; put captions and photos in one zip.")
    path = path.resolve()
    folder = path.parent.parent if path.parent.name == "annotations" else path.parent
    return captioned.from_folder(folder, visible_files(folder), options, path)


def _from_folder(folder: Path, options: TableOptions) -> Intake:
    files = visible_files(folder)
    tops = {path.relative_to(folder).parts[0] for path in files}
    if len(tops) == 1 and (folder / min(tops)).is_dir():  # a zip of a folder
        return _from_folder(folder / min(tops), options)
    if sum(map(habeas.is_source, files)) >= min(FEWEST_EXAMPLES, max(len(files) / 4, 1)):
        return habeas.from_folder(folder, files, options.encoding)
    if sum(map(captioned.is_photo, files)) > len(files) / 4:
        return captioned.from_folder(folder, files, options)
    if len(files) == 1:
        return labelled.from_table(read_table(files[0], options))
    if sum(map(_is_table, files)) > 1:
        raise RetaugError("The folder has several tables; join them, with a column named split.")
    return labelled.from_folders(folder, files, options.encoding)


def opened(path: Path) -> Path:
    """A zip's folder; or, for a zip or folder of one table and perhaps a read-me, that table."""
    if path.is_file() and path.suffix.lower() == ".zip":
        path = unpack(path)
    files = visible_files(path) if path.is_dir() else []
    tables = list(filter(_is_table, files))
    alone = len(tables) == 1 and len(files) < 5 and not any(map(captioned.is_photo, files))
    return tables[0] if alone else path


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in set(grids.SUFFIXES) - {".txt"}

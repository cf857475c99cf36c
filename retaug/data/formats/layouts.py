"""Recognizes how a user's file or folder is laid out, and hands it to its reader."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from retaug.data.dataset import split_in
from retaug.data.formats import captioned, frames, grids, labelled, projects
from retaug.data.formats.archives import checked_files, ending, is_archive, unpack, visible_files
from retaug.data.formats.parsed import FEWEST_EXAMPLES, ParsedDataset
from retaug.data.formats.photos import is_photo
from retaug.data.formats.tables import TableOptions, read_table
from retaug.data.text import script_warning
from retaug.errors import Advice, RetaugError


def parse_dataset(path: Path, options: TableOptions, *, beside: bool = True) -> ParsedDataset:
    """`beside` lets a file of captions reach for the photos in and around its folder."""
    if not path.exists():
        raise RetaugError(f"{path} does not exist; give a dataset's name, a file or a folder.")
    if (found := opened(path)).is_dir():
        parsed = _from_folder(found.resolve(), options)
    else:  # a table out of an archive or a folder had no photos beside it
        parsed = _from_file(found, options, beside and found == path)
    if not parsed.examples:
        raise RetaugError(f"{path.name} holds no example" + _usual_cause(parsed.skipped))
    texts = (text for example in parsed.examples for text in (example.input, *example.targets))
    if parsed.has_labels:
        texts = (example.input for example in parsed.examples)
    if warning := next(filter(None, map(script_warning, texts)), None):
        parsed.notes.append(warning)
    for label, meant in parsed.misspelt.items():
        parsed.notes.append(
            f"The label {label!r} was read as {meant!r}."
            if options.merge_misspelt
            else Advice(f"The label {label!r} may mean {meant!r}; if so, use", "merge_misspelt")
        )
    return parsed.merged() if options.merge_misspelt else parsed


def opened(path: Path) -> Path:
    """An archive's folder; or, for one of a single table and perhaps a read-me, that table."""
    if is_archive(path):
        path = unpack(path)
    files = visible_files(path) if path.is_dir() else []
    tables = _tables(files)
    alone = len(tables) == 1 and len(files) < 5 and not any(map(is_photo, files))
    return tables[0] if alone else path


def _from_file(path: Path, options: TableOptions, beside: bool) -> ParsedDataset:
    table = read_table(path, options)
    photo = table.optional_column("photo")
    if photo is None or options.label_column not in (None, 0, "0"):
        return labelled.from_table(table)
    if table.grid.photos:
        return captioned.from_table(table.grid.photos, table, path.name)
    if not beside:
        raise RetaugError(f"{path.name} is no labelled table; put captions and photos in one zip.")
    if frames.is_written(path):
        folder, photos = frames.named_photos(table, photo)
        return captioned.from_table(folder, table, path.name, photos)
    folder = path.parent.resolve()
    above = folder.name == "annotations" or table.rows[0].cells[photo].startswith(("../", "..\\"))
    where = f"{folder.name}/{path.name}" if above else path.name
    folder = folder.parent if above else folder
    return captioned.from_table(folder, table, where)


def _from_folder(folder: Path, options: TableOptions) -> ParsedDataset:
    files = checked_files(folder)
    tops = {path.relative_to(folder).parts[0] for path in files}
    if len(tops) == 1 and (folder / min(tops)).is_dir():  # a zip of a folder
        return _from_folder(folder / min(tops), options)
    if sum(map(projects.is_source, files)) >= min(FEWEST_EXAMPLES, max(len(files) / 4, 1)):
        return projects.from_folder(folder, files, options.encoding)
    if sum(map(is_photo, files)) > len({path.with_suffix("") for path in files}) / 4:
        return captioned.from_folder(folder, files, options)
    tables = files if len(files) == 1 else _tables(files)
    tables = tables or [path for path in files if path.parent == folder and split_in(path.name)]
    texts = [p for p in files if p.parent != folder and p.suffix.lower() in labelled.TEXT_SUFFIXES]
    if not tables or len(texts) > len(tables):
        return labelled.from_folders(folder, files, options.encoding)
    if len(tables) == 1:
        return _from_file(tables[0], options, beside=False)
    return labelled.from_tables(folder, tables, options)


def _tables(files: Sequence[Path]) -> list[Path]:
    """A .txt is more often a read-me, and a .json beside other tables describes them."""
    tables = [path for path in files if grids.is_table(path) and ending(path) != ".txt"]
    return [path for path in tables if ending(path) != ".json"] or tables


def _usual_cause(skipped: Sequence[grids.Skipped]) -> str:
    """A photo lacks its caption for one of the other reasons, so that is the last to be named."""
    causes = [one for one in skipped if one.reason != captioned.UNCAPTIONED] or skipped
    counts = Counter(reason for _, reason in causes)
    usual = max(causes, key=lambda one: counts[one.reason], default=None)
    return f"; {usual.where}: " + usual.reason if usual else "."

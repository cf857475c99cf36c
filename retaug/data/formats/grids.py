"""Reads each format of table as rows of text cells: text, JSON, Parquet and XLSX.

It knows nothing of what a column means.
"""

import json
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from retaug.common.errors import RetaugError
from retaug.common.files import atomic, digest, lock, workspace
from retaug.data.dataset import split_in
from retaug.data.formats.archives import check_unpacked_size, ending, read_bytes
from retaug.data.formats.delimited import (
    MAX_BYTES,
    TITLE_ROWS,
    Row,
    as_cell,
    check_size,
    read_delimited,
)
from retaug.data.formats.photos import is_photo_name
from retaug.data.text import decoded

_BATCH_BYTES = 200_000_000


def _parquet_columns(path: Path) -> tuple[dict[str, list[Any]], Path | None]:
    """The columns, with Hugging Face's class names; and the folder that its photos went to."""
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            _check_decoded(file, path.name)
            table = file.read()
        columns = table.to_pydict()
        about = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    except (ArrowException, OSError, ValueError) as error:
        raise RetaugError(f"{path.name} is not a whole Parquet file; save it again.") from error
    features = about.get("info", {}).get("features", {})
    folder = None
    for name, values in columns.items():
        feature = features.get(name)
        if isinstance(feature, dict) and feature.get("names"):
            classes = dict(enumerate(feature["names"]))
            columns[name] = [classes.get(value) for value in values]
        if any(isinstance(value, dict) and value.keys() == {"bytes", "path"} for value in values):
            folder = workspace() / "unpacked" / digest(path, name)
            columns[name] = _write_photos(values, folder)
    return columns, folder


def _check_decoded(file: Any, name: str) -> None:
    """Measures a Parquet file in batches. It stores a repeated value once, so it may grow."""
    groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
    cells = sum(group.column(n).num_values for group in groups for n in range(group.num_columns))
    stated = [group.total_byte_size for group in groups]
    check_size(name, file.metadata.num_rows, cells, sum(stated))
    size = 0
    batch_rows = _BATCH_BYTES // max([1000, *stated]) + 1
    for batch in file.iter_batches(batch_rows, use_threads=False):
        for column in batch.columns:
            size += (column.dictionary_decode() if hasattr(column, "dictionary") else column).nbytes
        check_size(name, size=size)


def _write_photos(photos: list[Any], folder: Path) -> list[str | None]:
    """Writes the photos and gives their file names. One that comes in many rows is written once."""
    contents = [photo and photo["bytes"] for photo in photos]
    names = [f"{digest(content)}.jpg" if content else None for content in contents]
    with lock(folder):
        if not folder.is_dir():
            with atomic(folder) as draft:
                draft.mkdir()
                for name, content in zip(names, contents, strict=True):
                    if name:
                        (draft / name).write_bytes(content)
    return [name or (photo and photo["path"]) for name, photo in zip(names, photos, strict=True)]


_DEEPEST = 8


# Says of a JSON key whether its value is one cell. Else each field inside it is a column.
StaysWhole = Callable[[str], bool] | None


def records_in(content: Any, name: str) -> list[Any]:
    """The record of each row of a JSON file; for a bad row, the error that says why."""
    try:
        return _records(content, name)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise RetaugError(
            f"{name} holds no table that is known; save it as an array of objects, one a row."
        ) from error


def _records(content: Any, name: str) -> list[Any]:
    match content:
        case list():
            return [{"text": row} if isinstance(row, str) else row for row in content]
        case {"images": list(images), "annotations": list(annotations)}:
            return _coco(images, annotations, name)
    if any(map(is_photo_name, content.keys())):
        return [
            {"file_name": photo} | (about if isinstance(about, dict) else {"caption": about})
            for photo, about in content.items()
        ]
    arrays = {key: value for key, value in content.items() if isinstance(value, list) and value}
    tables = {key: rows for key, rows in arrays.items() if isinstance(rows[0], dict)}
    if len(tables) > 1 and all(map(split_in, tables)):
        return [{"split": split_in(key)} | row for key, rows in tables.items() for row in rows]
    if len(tables) == 1:  # {"data": [...]}
        return next(iter(tables.values()))
    if not all(isinstance(value, list | dict) for value in content.values()):
        return [content]
    # What is left is by column, as pandas writes by default.
    columns = content | {key: dict(enumerate(cells)) for key, cells in arrays.items()}
    (rows,) = {tuple(column.keys()) for column in columns.values()}
    return [{key: column[row] for key, column in columns.items()} for row in rows]


def flattened(record: dict[str, Any], stays_whole: StaysWhole = None) -> dict[str, Any]:
    """The record with a key for each nested field, such as data.text.

    A field that comes several times gives the list of its different values.
    """
    distinct: dict[str, dict[str, Any]] = {}
    for name, holder, key in fields(record, stays_whole):
        distinct.setdefault(name, {})[repr(holder[key])] = holder[key]
    columns = {name: list(values.values()) for name, values in distinct.items()}
    return {name: values if len(values) > 1 else values[0] for name, values in columns.items()}


def fields(
    record: dict[str, Any], stays_whole: StaysWhole = None, prefix: str = ""
) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each value's column, the object that holds it, and its key there."""
    for key, value in record.items():
        items = value if isinstance(value, list) else [value]
        if stays_whole and stays_whole(key):
            yield prefix + key, record, key
        elif items and isinstance(items[0], dict) and prefix.count(".") < _DEEPEST:
            for item in items:
                if isinstance(item, dict):
                    yield from fields(item, stays_whole, f"{prefix}{key}.")
        elif items or stays_whole:  # where lists are cells, an empty one is a value too
            yield prefix + key, record, key


def _coco(images: list[Any], annotations: list[Any], name: str) -> list[Any]:
    if not any("caption" in annotation for annotation in annotations):
        raise RetaugError(f"{name} holds boxes or other annotations, but no captions.")
    photos = {str(image["id"]): image["file_name"] for image in images}
    # COCO publishes no captions for its test photos, so its val photos serve as the test.
    split = {"split": "test"} if split_in(name) == "validation" else {}
    records: list[Any] = []
    for annotation in annotations:
        photo = str(annotation.get("image_id"))
        if photo in photos:
            caption = annotation.get("caption")
            records.append({"file_name": photos[photo], "caption": caption, **split})
        else:
            records.append(RetaugError(f"no photo is listed with the id {photo}"))
    return records


MAX_COLUMNS = 1000
_FOREIGN = (".xls", ".xlsb", ".ods", ".numbers", ".zst", ".7z", ".rar", ".pkl")
FASTTEXT = "__label__"
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


class Skipped(NamedTuple):
    """A row or a file that was left out."""

    where: str  # "line 7", or a file's name
    reason: str

    @property
    def note(self) -> str:
        return f"Skipped {self.where}: " + self.reason


class Grid(NamedTuple):
    """A file's rows as they stand in it, with any titles and header."""

    rows: list[Row]
    names: list[str] | None = None  # for formats that name their columns
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    unit: str = "line"  # what a row's number counts
    photos: Path | None = None  # the folder that embedded photos were written to
    separator: str = ""  # of a text file
    sheet: str = ""  # of a workbook


class _Source(NamedTuple):
    path: Path
    encoding: str | None
    sheet: str | None
    headings: Collection[str]
    stays_whole: StaysWhole


def is_table(path: Path) -> bool:
    return ending(path) in _FORMATS


def read_text(path: Path, encoding: str | None) -> str:
    check_size(path.name, size=path.stat().st_size if path.is_file() else 0)
    content = read_bytes(path, MAX_BYTES)
    check_size(path.name, size=len(content))  # a compressed file has grown
    return decoded(content, path.name, encoding)


def read_grid(
    path: Path,
    encoding: str | None,
    sheet: str | None,
    headings: Collection[str],
    stays_whole: StaysWhole = None,
) -> Grid:
    if not path.is_file():
        raise RetaugError(f"{path} is not a file; check the path.")
    check_size(path.name, size=path.stat().st_size)
    if ending(path) in _FOREIGN:
        raise RetaugError(f"Cannot read {path.name}; save it as CSV, XLSX or JSON Lines.")
    return _FORMATS.get(ending(path), _lines)(_Source(path, encoding, sheet, headings, stays_whole))


def _rows(path: Path, numbered: Iterable[tuple[int, Iterable[Any]]]) -> list[Row]:
    """Typed rows as text. They are measured as they come: each may repeat one long text."""
    rows = []
    cell_count = 0
    size = 0
    for line, values in numbered:
        cells = [as_cell(value) for value in values]
        cell_count += len(cells)
        size += sum(map(len, cells))
        if any(cell.strip() for cell in cells):
            rows.append(Row(line, cells))
        check_size(path.name, len(rows), cell_count, size)
    return rows


def _lines(source: _Source) -> Grid:
    text = read_text(source.path, source.encoding)
    if ending(source.path) != ".csv" and re.match(r"\s*__label__", text):
        check_size(source.path.name, text.count("\n"))
        parts = (
            (_FASTTEXT_LABEL.sub("", line), _FASTTEXT_LABEL.findall(line) or None)
            for line in text.split("\n")
        )
        return Grid(_rows(source.path, enumerate(parts, 1)), ["text", "label"], separator=FASTTEXT)
    rows, separator = read_delimited(text, source.path.name, source.headings)
    # Two stray quotes look just like a cell with line breaks, so such cells are pointed out.
    lines = [row.line for row in rows if any("\n" in cell for cell in row.cells)]
    where = ", ".join(map(str, lines[:5])) + (f" and {len(lines) - 5:,} more" if lines[5:] else "")
    note = f"A quoted cell has a line break, in line {where}."
    return Grid(rows, notes=(note,) if lines else (), separator=separator)


def _json(source: _Source) -> Grid:
    path = source.path
    text = read_text(path, source.encoding)
    check_size(path.name, cells=text.count('":') - text.count('\\":'))  # keys, counted unparsed
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        first = _json_or_none(text.lstrip().partition("\n")[0])  # JSON Lines are often named .json
        if ending(path) == ".json" and not isinstance(first, dict):
            raise RetaugError(f"{path.name} is not valid JSON ({error}); mend it there.") from error
    else:
        if _is_one_row(content, source.stays_whole):
            return _keyed(source, {1: content}, "line")
        if ending(path) == ".json" or isinstance(content, list):
            return _keyed(source, dict(enumerate(records_in(content, path.name), 1)), "entry")
    check_size(path.name, text.count("\n{") + 1)
    filled = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    return _keyed(source, {n: _json_or_none(line) for n, line in filled}, "line")


def _is_one_row(content: Any, stays_whole: StaysWhole) -> bool:
    """Whether an object's list is one of its cells, and not the table's rows."""
    if not (stays_whole and isinstance(content, dict)):
        return False
    return any(map(stays_whole, content)) and any(isinstance(v, str) for v in content.values())


def _json_or_none(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _keyed(source: _Source, entries: dict[int, Any], unit: str) -> Grid:
    """The grid of numbered JSON objects, with a column for every key."""
    path = source.path
    records = {}
    skipped = []
    for number, entry in entries.items():
        if isinstance(entry, dict):
            records[number] = flattened(entry, source.stays_whole)
        else:
            reason = str(entry) if isinstance(entry, RetaugError) else "it is no JSON object"
            skipped.append(Skipped(f"{unit} {number}", reason))
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    if len(names) > MAX_COLUMNS:
        raise RetaugError(
            f"{path.name} has more than {MAX_COLUMNS:,} keys; give each row the same ones."
        )
    check_size(path.name, cells=len(names) * len(records))
    rows = _rows(path, ((number, map(record.get, names)) for number, record in records.items()))
    return Grid(rows, list(map(as_cell, names)), tuple(skipped), unit=unit)


def _parquet(source: _Source) -> Grid:
    columns, photos = _parquet_columns(source.path)
    rows = _rows(source.path, enumerate(zip(*columns.values(), strict=True), 1))
    return Grid(rows, list(columns), photos=photos)


def _sheet_row(path: Path, row: Sequence[Any]) -> list[Any]:
    if far := [cell for cell in row[MAX_COLUMNS:] if cell.value is not None]:
        raise RetaugError(
            f"{path.name} has a cell at {far[0].coordinate}, past column {MAX_COLUMNS:,}; clear it."
        )
    values = [None if cell.data_type == "e" else cell.value for cell in row[:MAX_COLUMNS]]  # #N/A
    while values and values[-1] is None:
        values.pop()
    return values


def _sheets(path: Path, wanted: str | None) -> dict[str, list[Row]]:
    """The rows of the wanted sheet, or else of each visible one, by its title."""
    import openpyxl

    sheets = {}
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = [member.file_size for member in archive.infolist()]
            check_unpacked_size(path.name, len(sizes), sum(sizes), 4 * MAX_BYTES)
        with path.open("rb") as file:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                if sheet.title == wanted or (wanted is None and sheet.sheet_state == "visible"):
                    sheet.reset_dimensions()  # some writers misstate them
                    values = (_sheet_row(path, row) for row in sheet.rows)
                    sheets[sheet.title] = _rows(path, enumerate(values, 1))
    except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError) as error:
        raise RetaugError(f"{path.name} is not a whole XLSX file; save it again.") from error
    if wanted is not None and not sheets:
        raise RetaugError(f"{path.name} has no sheet {wanted!r}; check its name.")
    return sheets


def _workbook(source: _Source) -> Grid:
    path = source.path
    filled = {title: rows for title, rows in _sheets(path, source.sheet).items() if rows}

    def has_heading(rows: Sequence[Row]) -> bool:  # the data's sheet, as against one of notes
        cells = (cell.strip().lower() for row in rows[:TITLE_ROWS] for cell in row.cells)
        return any(cell in source.headings for cell in cells)

    fitting = {title: rows for title, rows in filled.items() if has_heading(rows)} or filled
    if len(fitting) > 1:
        lead = f"{path.name} has several sheets ({', '.join(fitting)}); name one with"
        raise RetaugError(lead, option="sheet")
    title, rows = next(iter(fitting.items()), ("", []))
    width = max((len(row.cells) for row in rows), default=0)
    check_size(path.name, cells=width * len(rows))
    padded = [Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in rows]
    notes = (f"Only the sheet {title!r} was read.",) if len(filled) > 1 else ()
    return Grid(padded, notes=notes, sheet=title)


_FORMATS: dict[str, Callable[[_Source], Grid]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".token"), _lines),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _json),
    **dict.fromkeys((".xlsx", ".xlsm"), _workbook),
    ".parquet": _parquet,
}

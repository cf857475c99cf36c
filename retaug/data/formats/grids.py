"""Reads CSV, TSV, XLSX, JSON Lines and Parquet as rows of text cells. Knows no column's meaning."""

import json
import zipfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from retaug.data.formats.archives import check_unpacked_size
from retaug.data.formats.delimited import TITLE_ROWS, Row, check_rows, read_delimited
from retaug.errors import RetaugError

MAX_BYTES = 500_000_000
MAX_COLUMNS = 1000
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".jsonl", ".ndjson", ".parquet")
_REMEDY = "save it as UTF-8, or name its encoding (--encoding cp1252 or utf-16)."


class Skipped(NamedTuple):
    where: str  # "line 7", or a file's name
    reason: str


class Grid(NamedTuple):
    rows: list[Row]
    names: list[str] | None = None  # for formats that name their columns
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()


def read_text(path: Path, encoding: str | None) -> str:
    try:
        _check_bytes(path, path.stat().st_size)
        text = path.read_text(encoding or "utf-8")
    except OSError as error:
        raise RetaugError(
            f"{path.name} cannot be read ({error.strerror}); check the path."
        ) from error
    except LookupError as error:
        raise RetaugError(f"There is no encoding {encoding!r}; try cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise RetaugError(f"{path.name} is not {encoding or 'UTF-8'} text; {_REMEDY}") from error
    if "\0" in text:
        raise RetaugError(f"{path.name} holds NUL characters, so it is no plain text; {_REMEDY}")
    return text.removeprefix("\ufeff")


def read_grid(
    path: Path, encoding: str | None, sheet: str | None, headings: Collection[str]
) -> Grid:
    if not path.is_file():
        raise RetaugError(f"{path} is not a file; check the path.")
    _check_bytes(path, path.stat().st_size)
    match path.suffix.lower():
        case ".xlsx":
            grid = _sheet(path, sheet, headings)
        case ".parquet":
            grid = _parquet(path)
        case ".jsonl" | ".ndjson":
            grid = _json_lines(read_text(path, encoding), path.name)
        case ".xls" | ".xlsm" | ".ods" | ".numbers" | ".json" | ".gz" | ".xz" | ".bz2":
            raise RetaugError(f"Cannot read {path.name}; save it as CSV, XLSX or JSON Lines.")
        case _:
            rows = read_delimited(read_text(path, encoding), path.name, headings)
            grid = Grid(rows, notes=_line_breaks(rows))
    check_rows(path.name, len(grid.rows))
    return grid


def _line_breaks(rows: list[Row]) -> tuple[str, ...]:
    """Two stray quotes look just like a cell with line breaks, so such cells are pointed out."""
    lines = [row.line for row in rows if any("\n" in cell for cell in row.cells)]
    where = ", ".join(map(str, lines[:5])) + (f" and {len(lines) - 5:,} more" if lines[5:] else "")
    return (f"Quotes carry a row over several lines, from line {where}.",) if lines else ()


def _check_bytes(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise RetaugError(f"{path.name} holds more than {MAX_BYTES // 10**6} MB; split it up.")


def _cell(value: Any) -> str:
    if value is None or value != value:  # NaN is a typed format's empty cell
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value).encode(errors="replace").decode()  # JSON can hold half an emoji


def _numbered(rows: Iterable[Iterable[Any]]) -> list[Row]:
    cells = (Row(line, [_cell(value) for value in row]) for line, row in enumerate(rows, 1))
    return [row for row in cells if any(cell.strip() for cell in row.cells)]


def _json_lines(text: str, name: str) -> Grid:
    check_rows(name, text.count("\n{") + 1)
    records, skipped = {}, []
    for line, content in enumerate(text.split("\n"), 1):
        try:
            records[line] = json.loads(content).items()
        except (ValueError, AttributeError, RecursionError):
            if content.strip():
                skipped.append(Skipped(f"line {line}", "it is not a JSON object"))
    names = list(dict.fromkeys(name for record in records.values() for name, _ in record))
    if len(names) > MAX_COLUMNS:
        raise RetaugError(
            f"{name} has more than {MAX_COLUMNS:,} keys; give each line the same ones."
        )
    rows = [
        Row(line, [_cell(record.mapping.get(name)) for name in names])
        for line, record in records.items()
    ]
    return Grid(rows, names, tuple(skipped))


def _parquet(path: Path) -> Grid:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            check_rows(path.name, file.metadata.num_rows)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            _check_bytes(path, sum(group.total_byte_size for group in groups))  # unpacked
            table = file.read()
    except (ArrowException, OSError) as error:
        raise RetaugError(f"{path.name} is not a whole Parquet file; save it again.") from error
    columns = (column.to_pylist() for column in table.columns)
    return Grid(_numbered(zip(*columns, strict=True)), table.column_names)


def _sheet(path: Path, wanted: str | None, headings: Collection[str]) -> Grid:
    import openpyxl

    sheets = {}
    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(archive, path.name, 4 * MAX_BYTES)
        with path.open("rb") as file:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                if sheet.title == wanted or (wanted is None and sheet.sheet_state == "visible"):
                    sheet.reset_dimensions()  # some writers misstate them
                    sheets[sheet.title] = _numbered(
                        [None if cell.data_type == "e" else cell.value for cell in row]  # #N/A
                        for row in sheet.rows
                    )
    except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError) as error:
        raise RetaugError(f"{path.name} is not a whole XLSX file; save it again.") from error
    if wanted is not None and not sheets:
        raise RetaugError(f"{path.name} has no sheet {wanted!r}; check its name.")
    filled = {title: rows for title, rows in sheets.items() if rows}
    headed = {  # the data's sheet, as against a sheet of notes
        title: rows
        for title, rows in filled.items()
        if any(cell.strip().lower() in headings for row in rows[:TITLE_ROWS] for cell in row.cells)
    }
    fitting = headed or filled
    if len(fitting) > 1:
        raise RetaugError(
            f"{path.name} has several sheets ({', '.join(fitting)}); name one with --sheet."
        )
    title, rows = next(iter(fitting.items()), ("", []))
    width = max((len(row.cells) for row in rows), default=0)
    padded = [Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in rows]
    return Grid(padded, notes=(f"Only the sheet {title!r} was read.",) if len(filled) > 1 else ())

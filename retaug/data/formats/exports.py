"""Writes tables that a spreadsheet opens without running anything."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def to_csv(names: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""
    out = io.StringIO()
    # Quoting every text keeps it in one cell where the spreadsheet splits at semicolons too.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([inert(cell) for cell in row] for row in (names, *rows))
    return out.getvalue().encode("utf-8-sig", errors="replace")


def inert(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def unguarded(cell: str) -> str:
    """Undoes the guard, so that an exported table reads back as it was."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell

"""Writes tables that a spreadsheet opens without running anything."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_UNIT = r"[\s%‰$¢£¤¥฿\u20a0-\u20c0]*+"
# A sign alone, or one number as any country writes it. It has no name or operator to compute with.
_NUMBER = re.compile(rf"\s*[+-]{_UNIT}([.,]?\d[\d.,:'\u2019\s]*+([eE][+-]?\d+)?{_UNIT})?")
Rows = Iterable[Iterable[object]]


def to_csv(names: Sequence[str], rows: Rows) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""
    return codecs.BOM_UTF8 + csv_lines((names, *rows))


def csv_lines(rows: Rows) -> bytes:
    # Quoting every text keeps it in one cell where the spreadsheet splits at semicolons too.
    writer = csv.writer(out := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(guarded, row) for row in rows)
    return out.getvalue().encode(errors="replace")


def is_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)


def guarded(cell: object) -> object:
    return f"'{cell}" if is_formula(cell) else cell


def unguarded(cell: str) -> str:
    """So that an exported table reads back as it was."""
    return cell[1:] if cell.startswith("'") and is_formula(cell[1:]) else cell

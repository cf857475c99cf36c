"""Splits comma-, semicolon-, tab- or bar-separated text into rows, and never merges two.

Writes tables that a spreadsheet opens without running anything.

A cell is text. This turns typed values into it, and finds the lists that it may hold.
"""

import ast
import codecs
import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple

from retaug.common.errors import RetaugError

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


_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ITEM = rf"{_QUOTED}|-?\d++(?:\.\d++)?"
_PRINTED = re.compile(rf"\[\s*(?:(?:{_ITEM})[\s,]*+)*+\]")  # NumPy prints no commas
_NESTED = re.compile(rf"[\[\s]*+\{{\s*(?:{_QUOTED})\s*:|\[\s*\[\s*[-\d\"']")


def as_cell(value: Any) -> str:
    if value is None or value != value:  # NaN is a typed format's empty cell
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list):
        value = [item for item in value if item is not None]
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()  # half an emoji


def listed(cell: str) -> list[str]:
    """The items of a list as JSON, Python or NumPy prints it; any other cell is one item."""
    if _NESTED.match(cell):
        raise RetaugError("it holds nested data, such as raw JSON, in place of words")
    if not _PRINTED.fullmatch(cell.strip()):
        return [cell]
    try:
        return [as_cell(literal(item)) for item in re.findall(_ITEM, cell)]
    except (ValueError, SyntaxError) as error:
        raise RetaugError("it holds a list that cannot be read") from error


def literal(item: str) -> Any:
    try:
        return json.loads(item)
    except ValueError:
        return ast.literal_eval(item)


csv.field_size_limit(2**31 - 1)
_SEPARATORS = "\t;,|"
_HINT = re.compile(r'"?sep=(.)"?')  # a first line by which Excel is told the separator
_SAMPLE = 1000
MAX_BYTES = 500_000_000
MAX_ROWS = 2_000_000
MAX_CELLS = 50_000_000
TITLE_ROWS = 20  # a header is looked for this far down


class Row(NamedTuple):
    line: int  # as a spreadsheet counts: from 1, and a cell's line breaks add none
    cells: list[str]


def check_size(name: str, rows: int = 0, cells: int = 0, size: int = 0) -> None:
    if rows > MAX_ROWS:
        raise RetaugError(f"{name} has more than {MAX_ROWS:,} rows; split it up.")
    if cells > MAX_CELLS:
        raise RetaugError(f"{name} has more than {MAX_CELLS:,} cells; remove some columns.")
    if size > MAX_BYTES:
        raise RetaugError(f"{name} holds more than {MAX_BYTES // 10**6} MB; split it up.")


def read_delimited(text: str, name: str, headings: Collection[str]) -> tuple[list[Row], str]:
    """The rows, and their separator. `text` has plain line ends.

    `headings` are a text column's usual names, in lower case.
    """
    lines = list(islice(_lines(text), 10 * _SAMPLE))
    if hint := _HINT.fullmatch(lines[0].rstrip("\n") if lines else ""):
        separator: str | None = hint[1]
        lines[0] = "\n"
    else:
        separator = _separator(lines, headings)
    # A quick count comes first, so that a refusal need not wait for the parsing.
    filled = filter(any, csv.reader(_lines(text), delimiter=separator or "\0"))
    for count, cells in enumerate(accumulate(map(len, filled)), 1):
        check_size(name, count, cells)
    lines += islice(_lines(text), len(lines), None)
    rows = list(_rows(lines, separator or "\0"))
    if separator:
        _refuse_merged(rows, lines, separator, name)
    breaks = (sum(cell.count("\n") for cell in row.cells) for row in rows)
    counted = zip(rows, accumulate(breaks, initial=int(bool(hint))), strict=False)
    found = [Row(line - hidden, [*map(unguarded, row)]) for (line, row), hidden in counted]
    return found, separator or ","


def with_leading_spaces(rows: Sequence[Row], text: str, separator: str) -> list[Row]:
    """The rows that were read from `text`, with the spaces that reading took from their cells."""
    lines = list(_lines(text))
    if lines and _HINT.fullmatch(lines[0].rstrip("\n")):
        del lines[0]
    spaced = {}
    hidden = 0  # line breaks inside cells
    for line, cells in _rows(lines, separator):
        breaks = sum(cell.count("\n") for cell in cells)
        written = "".join(lines[line - 1 : line + breaks])
        spaced[line - hidden] = _spaced(cells, written, separator)
        hidden += breaks
    return [
        Row(row.line, spaced[row.line]) if _same_words(row.cells, spaced.get(row.line, [])) else row
        for row in rows
    ]


def _same_words(cells: Sequence[str], others: Sequence[str]) -> bool:
    return [cell.strip() for cell in cells] == [cell.strip() for cell in others]


def _spaced(cells: Sequence[str], written: str, separator: str) -> list[str]:
    """One row's cells. Spaces before an opening quote are no part of a cell."""
    pieces = written.rstrip("\n").split(separator)
    spaced = []
    position = 0
    for cell in cells:
        piece = pieces[position] if position < len(pieces) else ""
        spaced.append(unguarded(piece if piece.lstrip(" ") == cell else cell))
        position += cell.count(separator) + 1
    return spaced


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells; on a tie the larger, since titles are narrow."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _lines(text: str) -> Iterator[str]:
    """One at a time: StringIO would copy the text at four bytes a character."""
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    start = 0
    while start < len(lines):
        rest = (lines[number] for number in range(start, len(lines)))
        spaced = separator != "\t"
        reader = csv.reader(rest, delimiter=separator, strict=True, skipinitialspace=spaced)
        try:
            cells, length = next(reader), reader.line_num
        except csv.Error:  # a stray quote: it belongs to its cell, and the row ends with the line
            cells, length = _literal(lines[start], separator), 1
        if any(cell.strip() for cell in cells):
            yield Row(start + 1, cells)
        start += length


def _literal(line: str, separator: str) -> list[str]:
    quoted = re.escape(separator)
    cell = rf'(?:^|{quoted})(?:"((?:[^"]|"(?!{quoted}|$))*)"(?={quoted}|$)|([^{quoted}]*))'
    text = line.rstrip("\n")
    found = [inner.replace('""', '"') or bare for inner, bare in re.findall(cell, text)]
    return ["", *found] if text.startswith(separator) and len(found) < 2 else found


def _separator(lines: Sequence[str], headings: Collection[str]) -> str | None:
    """The one that sets a heading apart, else the one that gives most rows one number of cells.

    None for a single column.
    """

    def fit(separator: str) -> float:
        rows = list(islice(_rows(lines[: 10 * _SAMPLE], separator), _SAMPLE))
        width = usual_width(rows)
        return sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0

    fitting = {separator: share for separator in _SEPARATORS if (share := fit(separator))}
    for separator in fitting:
        for _, cells in _rows(lines[:TITLE_ROWS], separator):
            named = any(cell.strip().lower() in headings for cell in cells)
            if named and len(cells) > 1 and all(len(cell) < 40 for cell in cells):
                return separator
    parting = [s for s in fitting if s in "\t|" or not _is_punctuation(s, lines)]
    best = max(parting, key=fitting.__getitem__, default=None)
    return best if best and fitting[best] > 0.5 else None


def _is_punctuation(mark: str, lines: Sequence[str]) -> bool:
    """Whether most rows have it only as prose does: before a space, or inside a number."""
    starts = [row.line - 1 for row in islice(_rows(lines, mark), _SAMPLE)]
    rows = ("".join(lines[a:b]) for a, b in pairwise([*starts, starts[-1] + 1]))
    parts = re.compile(rf'(?<!\d){mark}\S|{mark}(?!\s|\d{{3}})|"{mark} *["\d]|"{mark} \S+$')
    return sum(bool(parts.search(row)) for row in rows) <= len(starts) / 2


def _refuse_merged(rows: Sequence[Row], lines: Sequence[str], separator: str, name: str) -> None:
    """Two stray quotes can make several rows pass for one cell with line breaks.

    The sign is that all its lines, read alone, begin or end as the other rows do.
    """

    def ends(cells: Sequence[str]) -> list[tuple[int, str]]:
        return [(end, re.sub(r"\d", "0", cells[end].strip())) for end in (0, -1)]

    if not any("\n" in cell for row in rows for cell in row.cells):
        return
    usual = {end for row in rows for end in ends(row.cells)}
    for row in rows:
        if breaks := sum(cell.count("\n") for cell in row.cells):
            alone = (line.split(separator) for line in lines[row.line - 1 : row.line + breaks])
            found = (end for cells in alone if len(cells) > 1 for end in ends(cells))
            sides = Counter(side for side, value in found if value and (side, value) in usual)
            if max(sides.values(), default=0) > breaks:
                raise RetaugError(
                    f"In {name}, a quote on line {row.line} joins the rows up to line "
                    f"{row.line + breaks} into one; remove that quote, or save the table as XLSX."
                )

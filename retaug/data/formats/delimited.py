"""Tables as text: reads CSV, TSV and their like into rows of cells, and writes safe CSV.

A cell is always a string. This module knows nothing of what a column means.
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

csv.field_size_limit(2**31 - 1)

MAX_BYTES = 500_000_000
MAX_ROWS = 2_000_000
MAX_CELLS = 50_000_000
TITLE_ROWS = 20  # a header is looked for this far down

Rows = Iterable[Iterable[object]]


class Row(NamedTuple):
    line: int  # as a spreadsheet counts: from 1, and a cell's line breaks add none
    cells: list[str]

    @property
    def breaks(self) -> int:
        """The number of line breaks inside its cells."""
        return sum(cell.count("\n") for cell in self.cells)


def check_size(name: str, rows: int = 0, cells: int = 0, size: int = 0) -> None:
    """Refuses a table of more rows, cells or bytes than the limits allow."""
    if rows > MAX_ROWS:
        raise RetaugError(f"{name} has more than {MAX_ROWS:,} rows; split it up.")
    if cells > MAX_CELLS:
        raise RetaugError(f"{name} has more than {MAX_CELLS:,} cells; remove some columns.")
    if size > MAX_BYTES:
        raise RetaugError(f"{name} holds more than {MAX_BYTES // 10**6} MB; split it up.")


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells; on a tie the larger, since titles are narrow."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


# Writing: a spreadsheet must open the file without running a cell as a formula.

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_UNIT = r"[\s%‰$¢£¤¥฿\u20a0-\u20c0]*+"
# A sign alone, or one number as any country writes it. It has no name or operator to compute with.
_NUMBER = re.compile(rf"\s*[+-]{_UNIT}([.,]?\d[\d.,:'\u2019\s]*+([eE][+-]?\d+)?{_UNIT})?")


def to_csv(names: Sequence[str], rows: Rows) -> bytes:
    """A whole CSV file. It has a byte-order mark, without which Excel misreads UTF-8."""
    return codecs.BOM_UTF8 + csv_lines((names, *rows))


def csv_lines(rows: Rows) -> bytes:
    out = io.StringIO()
    # Quoting every text keeps it in one cell where the spreadsheet splits at semicolons too.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(guarded, row) for row in rows)
    return out.getvalue().encode(errors="replace")


def is_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)


def guarded(cell: object) -> object:
    """The cell, behind an apostrophe if a spreadsheet would else run it."""
    return f"'{cell}" if is_formula(cell) else cell


def unguarded(cell: str) -> str:
    """The cell without that apostrophe, so that an exported table reads back as it was."""
    return cell[1:] if cell.startswith("'") and is_formula(cell[1:]) else cell


# Cells: typed values become text, and a text may hold a printed list.


_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ITEM = rf"{_QUOTED}|-?\d++(?:\.\d++)?"
_PRINTED = re.compile(rf"\[\s*(?:(?:{_ITEM})[\s,]*+)*+\]")  # NumPy prints no commas
_NESTED = re.compile(rf"[\[\s]*+\{{\s*(?:{_QUOTED})\s*:|\[\s*\[\s*[-\d\"']")


def as_cell(value: Any) -> str:
    """A value of JSON, XLSX or Parquet as text. A list or an object is printed as JSON."""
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


def literal(printed: str) -> Any:
    """The value that JSON or Python printed so. No code is run."""
    try:
        return json.loads(printed)
    except ValueError:
        return ast.literal_eval(printed)


# Reading: the separator is guessed, and a stray quote never merges two rows.


_SEPARATORS = "\t;,|"
_HINT = re.compile(r'"?sep=(.)"?')  # a first line by which Excel is told the separator
_NO_SEPARATOR = "\0"  # no text has it
_SAMPLE = 1000  # rows that a guess rests on


def read_delimited(text: str, name: str, headings: Collection[str]) -> tuple[list[Row], str]:
    """The rows of a text with plain line ends, and their separator.

    `headings` are a text column's usual names, in lower case.
    """
    lines = list(islice(_lines(text), 10 * _SAMPLE))
    hint = _HINT.fullmatch(lines[0].rstrip("\n") if lines else "")
    separator = hint[1] if hint else _separator(lines, headings)
    if hint:
        lines[0] = "\n"
    _check_unparsed(text, separator, name)
    lines += islice(_lines(text), len(lines), None)
    rows = list(_rows(lines, separator or _NO_SEPARATOR))
    if separator:
        _refuse_merged(rows, lines, separator, name)

    numbered = []
    hidden_lines = 1 if hint else 0  # lines of the file that a spreadsheet does not count
    for row in rows:
        numbered.append(Row(row.line - hidden_lines, [unguarded(cell) for cell in row.cells]))
        hidden_lines += row.breaks
    return numbered, separator or ","


def _check_unparsed(text: str, separator: str | None, name: str) -> None:
    """Counts rows and cells quickly, so that a refusal need not wait for the parsing."""
    filled = filter(any, csv.reader(_lines(text), delimiter=separator or _NO_SEPARATOR))
    for rows, cells in enumerate(accumulate(map(len, filled)), 1):
        check_size(name, rows, cells)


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


def _lines(text: str) -> Iterator[str]:
    """The lines, one at a time: StringIO would copy the text at four bytes a character."""
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    """The rows that are not empty, each numbered by the line of the file where it starts."""
    start = 0
    while start < len(lines):
        rest = (lines[number] for number in range(start, len(lines)))
        spaced = separator != "\t"
        reader = csv.reader(rest, delimiter=separator, strict=True, skipinitialspace=spaced)
        try:
            cells = next(reader)
            length = reader.line_num
        except csv.Error:
            cells = _cells_with_stray_quote(lines[start], separator)
            length = 1
        if any(cell.strip() for cell in cells):
            yield Row(start + 1, cells)
        start += length


def _cells_with_stray_quote(line: str, separator: str) -> list[str]:
    """One line's cells. The stray quote belongs to its cell, and the row ends with the line."""
    mark = re.escape(separator)
    cell = rf'(?:^|{mark})(?:"((?:[^"]|"(?!{mark}|$))*)"(?={mark}|$)|([^{mark}]*))'
    text = line.rstrip("\n")
    cells = [quoted.replace('""', '"') or bare for quoted, bare in re.findall(cell, text)]
    return ["", *cells] if text.startswith(separator) and len(cells) < 2 else cells


def _separator(lines: Sequence[str], headings: Collection[str]) -> str | None:
    """The separator that sets a heading apart, else the one that gives most rows one width.

    It is None for a single column.
    """
    shares = {separator: _share_of_usual_width(lines, separator) for separator in _SEPARATORS}
    candidates = [separator for separator, share in shares.items() if share]
    for separator in candidates:
        for row in _rows(lines[:TITLE_ROWS], separator):
            named = any(cell.strip().lower() in headings for cell in row.cells)
            if named and len(row.cells) > 1 and all(len(cell) < 40 for cell in row.cells):
                return separator
    candidates = [mark for mark in candidates if mark in "\t|" or not _is_punctuation(mark, lines)]
    best = max(candidates, key=shares.__getitem__, default=None)
    return best if best and shares[best] > 0.5 else None


def _share_of_usual_width(lines: Sequence[str], separator: str) -> float:
    """The share of rows that this separator makes equally wide; 0 if it makes one column."""
    rows = list(islice(_rows(lines[: 10 * _SAMPLE], separator), _SAMPLE))
    width = usual_width(rows)
    return sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0


def _is_punctuation(mark: str, lines: Sequence[str]) -> bool:
    """Whether most rows have the mark only as prose does: before a space, or inside a number."""
    starts = [row.line - 1 for row in islice(_rows(lines, mark), _SAMPLE)]
    rows = ("".join(lines[start:end]) for start, end in pairwise([*starts, starts[-1] + 1]))
    as_separator = re.compile(rf'(?<!\d){mark}\S|{mark}(?!\s|\d{{3}})|"{mark} *["\d]|"{mark} \S+$')
    return sum(bool(as_separator.search(row)) for row in rows) <= len(starts) / 2


def _refuse_merged(rows: Sequence[Row], lines: Sequence[str], separator: str, name: str) -> None:
    """Refuses a file in which two stray quotes make several rows pass for one cell.

    The sign is that all its lines, read alone, begin or end as the other rows do.
    """
    broken_rows = [row for row in rows if row.breaks]
    if not broken_rows:
        return
    usual_ends = {end for row in rows for end in _ends(row.cells)}
    for row in broken_rows:
        last_line = row.line + row.breaks
        split_lines = (line.split(separator) for line in lines[row.line - 1 : last_line])
        ends = (end for cells in split_lines if len(cells) > 1 for end in _ends(cells))
        usual = Counter(side for side, cell in ends if cell and (side, cell) in usual_ends)
        if max(usual.values(), default=0) > row.breaks:
            raise RetaugError(
                f"In {name}, a quote on line {row.line} joins the rows up to line {last_line} "
                "into one; remove that quote, or save the table as XLSX."
            )


def _ends(cells: Sequence[str]) -> list[tuple[int, str]]:
    """A row's first and last cell, each with its side, and with all digits alike."""
    return [(side, re.sub(r"\d", "0", cells[side].strip())) for side in (0, -1)]

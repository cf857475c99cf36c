"""Tells a table's titles and header from its data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import zip_longest
from statistics import mean

from retaug.data.formats.delimited import TITLE_ROWS, Row, usual_width
from retaug.data.formats.photos import is_photo_name
from retaug.errors import Advice

SAMPLE = 2000  # rows that a guess rests on


def header_of(
    rows: Sequence[Row], known: Collection[str], header: bool | None
) -> tuple[list[str], int, list[str]]:
    """The names, if any; how many rows stand above the data; and what was assumed.

    `known` are the usual names of columns, and `header` is what the user said.
    """
    start, has_header = _body_start(rows := rows[:SAMPLE], known, header)
    notes = [f"Line {row.line} was taken for a title." for row in rows[:start]]
    line, cells = rows[start]
    if not has_header:
        parted = f", in {width} columns" if (width := usual_width(rows[start:])) > 1 else ""
        advice = Advice(f"No header was found: line {line} is data{parted}; see", "header")
        return [], start, [*notes, advice] if header is None else notes
    if header is None and not _known_names(cells, known):
        notes.append(Advice(f"Line {line} was taken for the header; see", "header"))
    start += 1
    while cells[1:] and _stands_out(rows[start:]) and not any(rows[start].cells[len(cells) :]):
        notes.append(f"Line {rows[start].line} was taken for a part of the header.")
        start += 1
    return [cell.strip() for cell in cells], start, notes


def _body_start(
    rows: Sequence[Row], known: Collection[str], header: bool | None
) -> tuple[int, bool]:
    """How many title rows come first, and whether a header follows them."""
    filled = [Row(row.line, [c for c in row.cells if c.strip()]) for row in rows]
    least = min(2, usual_width(filled[len(filled) // 2 :]))
    wide = [n for n, row in enumerate(filled[:TITLE_ROWS]) if len(row.cells) >= least]
    if header is not False:
        for start in wide:
            count = _known_names(rows[start].cells, known)
            if count > 1 or (count and not _repeats(rows[start:])):
                return start, True
    start = wide[0] if wide else 0
    if header is not False and wide[1:] and not _repeats(rows[start:]):
        below = rows[wide[1] :]  # a title can be as wide as the header under it
        start = wide[1] if mean_words(below[0].cells) < 1.5 and _looks_like_header(below) else start
    return start, _looks_like_header(rows[start:]) if header is None else header


def _known_names(cells: Sequence[str], known: Collection[str]) -> int:
    return sum(plain(cell) in known for cell in cells) if _are_names(cells) else 0


def _are_names(cells: Sequence[str]) -> bool:
    return not any(len(c.split()) > 6 or c.rstrip().endswith((".", "!")) for c in cells)


def _repeats(rows: Sequence[Row]) -> bool:
    """Whether a cell of the first row comes back below it, as a label does and a name does not."""
    first = rows[0].cells
    below = (row.cells for row in rows[1:] if row.cells != first)
    return any(a.strip() and a == b for cells in below for a, b in zip(first, cells, strict=False))


def _stands_out(rows: Sequence[Row]) -> bool:
    """Whether the first row breaks the pattern of most columns that have one, as a header does.

    A rare value is not enough: a cell must be far wordier, or one of several must be no number.
    """
    patterned, odd = 0, list[tuple[str, bool, bool]]()
    for cell, *below in zip_longest(*(row.cells for row in rows[:200]), fillvalue=""):
        forms = Counter(map(_form, below))
        body = [one for one in below[2:] if one.strip()]  # more of a header may come first
        if len(body) > max(3, len(below) / 2) and mean(forms[_form(c)] > 1 for c in body) > 0.9:
            patterned += 1
            if forms[_form(cell)] <= (0 if cell.strip() else len(below) / 10):
                wordy = len(cell.split()) > 1 + max(len(one.split()) for one in body)
                odd.append((cell, wordy, forms.most_common(1)[0][0].startswith("<")))
            elif _form(cell) == "<number>":
                return False
    sure = any(wordy or (numeric and len(odd) > 1) for _, wordy, numeric in odd)
    return sure and len(odd) > patterned / 2 and any(cell.strip() for cell, *_ in odd)


def _form(cell: str) -> str:
    """What the cells of one column may share."""
    if is_photo_name(cell):
        return "<photo>"
    if len(cell.split()) <= 3 and re.match(r"[^\d{]*\d", cell):
        return "<id>" if cell[0].isalpha() else "<number>"
    return cell.strip().casefold()


def _looks_like_header(rows: Sequence[Row]) -> bool:
    first = rows[0].cells
    if len(first) > 1 and first == [str(n) for n in range(len(first))]:  # pandas' own names
        return True
    valued = any(cell.strip().isdecimal() or is_photo_name(cell) for cell in first)
    if len(rows) < 2 or valued or not _are_names(first) or _repeats(rows):
        return _stands_out(rows)
    longest = max(mean_words([cell]) for cell in first)
    usual = mean_words([" ".join(row.cells) for row in rows[1:]])
    if len(first) == 1:
        return longest == 1 and usual > 4
    return longest == 1 or 2 * longest < usual or _stands_out(rows)


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip().lower() or name


def mean_words(values: Sequence[str]) -> float:
    return mean(len(value.split()) for value in values)

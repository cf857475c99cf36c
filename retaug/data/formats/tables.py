"""Finds what a table's columns mean. Where that is ambiguous, it says so.

Tells a table's titles and header from its data.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from statistics import mean
from typing import Literal

from retaug.common.errors import Advice, RetaugError
from retaug.data.dataset import SPLIT_NAMES
from retaug.data.formats.delimited import TITLE_ROWS, Row, check_size, usual_width
from retaug.data.formats.grids import Grid, Skipped, read_grid
from retaug.data.formats.photos import is_photo_name
from retaug.data.text import tokenize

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


Role = Literal["text", "title", "label", "photo", "split", "group", "status"]
# The first name of each role wins over the others.
_NAMES: dict[str, tuple[str, ...]] = {
    "text": (
        "text", "review", "reviews", "review text", "sentence", "content", "body", "comment",
        "message", "tweet", "document", "caption", "captions", "sentences raw",
    ),
    "label": ("label", "labels", "class", "sentiment", "category", "target", "intent", "topic"),
    "photo": (
        "file name", "filename", "file", "image", "image name", "image id", "image path", "img",
        "photo", "photo id", "path",
    ),
    "split": ("split", "partition", "subset", "set"),
    "group": ("group",),
}  # fmt: skip
_TITLE = re.compile(rf"(({'|'.join(_NAMES['text'])}|data) ?)?(title|subject|headline|summary)")
# Failing those, a name that ends in one of them or of these, unless it is a model's guess.
_ENDINGS = {"label": ("rating", "stars", "score", "choices", "choice")}
_GUESS = re.compile(r"pred|suggest|confidence", re.IGNORECASE)
_VERDICT = re.compile(r"(?:(accept|approv|submitt?)|reject|ignor|discard|skipp?|exclud)(?:ed?)?")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NUMBERED_CAPTION = re.compile(r"(caption|sentence|text|comment|description) ?\d+|caption")


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """Settles what a table leaves open. A column is a name, a position from 1, or 0 for none."""

    text_column: str | int | None = None
    title_column: str | int | None = None  # read before the text; by default none if that is named
    label_column: str | int | None = None
    photo_column: str | int | None = None
    split_column: str | int | None = None
    group_column: str | int | None = None
    status_column: str | int | None = None  # says which rows an annotator accepted
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    merge_misspelt: bool = False  # a rare label becomes the common one that it resembles


@dataclass(frozen=True)
class Table:
    path: Path
    grid: Grid  # as it was in the file
    names: list[str]
    rows: list[Row]  # each as wide as `names`
    skipped: list[Skipped]  # rows that could not be read
    notes: list[str]  # what was assumed
    options: TableOptions

    @property
    def name(self) -> str:
        return self.path.name

    def where(self, row: Row) -> str:
        return f"{self.grid.unit} {row.line}"

    def column(self, role: Role) -> int:
        found = self.optional_column(role)
        if found is None:
            names = ", ".join(map(repr, self.names))
            lead = f"Cannot tell which column of {self.name} holds the {role} (it has {names})"
            raise RetaugError(Advice(f"{lead}; name it with", f"{role}_column"))
        return found

    def optional_column(self, role: Role) -> int | None:
        if (wanted := getattr(self.options, f"{role}_column")) is not None:
            return self._chosen(wanted, role) if str(wanted) != "0" else None
        named, exact = self._named(_NAMES.get(role, ())), self._named(_NAMES.get(role, ())[:1])
        found = {"split": exact, "photo": []}.get(role, exact or named)  # where a name is enough
        for columns in (exact, named, *self._candidates(role)):
            found = found or [n for n in columns if self._looks_like(role, n)]
        # A photo's name without its extension looks like any id, so it counts only beside captions.
        captions = any(plain(name).startswith("caption") for name in self.names)
        if role == "photo" and captions and not self._named(_NAMES["label"]):
            found = found or named
        return found[0] if len(found) == 1 else None

    def text_columns(self, label: int | None = None) -> list[int]:
        """A title, if the table has one, and the text."""
        text, title = self.column("text"), self.optional_column("title")
        return [text] if title is None or title in (text, label) else [title, text]

    def are_alike(self, first: int, second: int) -> bool:
        """Whether each column's value tells the other's."""
        pairs = {(row.cells[first], row.cells[second]) for row in self.rows}
        return all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True))

    def rejections(self, column: int) -> set[str]:
        """Of a status column's values: all but those that accept, if it has any that do."""
        found = {c: _verdict(self.names[column], c) for c in {r.cells[column] for r in self.rows}}
        found |= {c: _FLAGS.get(plain(c)) for c in found if found[c] is None}  # under any name
        refused = (False, None) if any(found.values()) else (False,)
        return {cell.strip() for cell in found if found[cell] in refused} - {""}

    def caption_columns(self) -> list[int]:
        """The text column, or caption_0, caption_1 and so on."""
        found = [n for n, name in enumerate(self.names) if _NUMBERED_CAPTION.fullmatch(plain(name))]
        return found if found[1:] and self.options.text_column is None else [self.column("text")]

    def _named(self, names: Sequence[str]) -> list[int]:
        return [n for n, name in enumerate(self.names) if plain(name) in names]

    def _candidates(self, role: Role) -> list[list[int]]:
        """The columns that may serve by their content, the likeliest first."""
        titles = [n for n, name in enumerate(self.names) if _TITLE.fullmatch(plain(name))]
        if role == "title":
            return [titles] if self.options.text_column is None else []
        others = {name for other, names in _NAMES.items() if other != role for name in names}
        before: dict[Role, Role] = {"label": "text", "text": "photo", "split": "label"}
        taken = self.optional_column(before[role]) if role in before else None
        free = [n for n, name in enumerate(self.names) if plain(name) not in others and n != taken]
        endings = (*_NAMES.get(role, ()), *_ENDINGS.get(role, ()))
        alike = [n for n in free if _last_word(self.names[n]) in endings]
        alike = [n for n in alike if not _GUESS.search(self.names[n])]
        return [alike, [n for n in free if n not in titles], free]

    def _chosen(self, wanted: str | int, role: Role) -> int:
        named = [n for n, name in enumerate(self.names) if plain(name) == plain(str(wanted))]
        if len(named) == 1 and isinstance(wanted, str):
            return named[0]
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        raise RetaugError(
            f"{self.name} has {'several columns' if named else 'no column'} {wanted!r}; give the "
            f"{role} column's position, or one of {', '.join(map(repr, self.names))}."
        )

    def _looks_like(self, role: Role, column: int) -> bool:
        step = len(self.rows) // SAMPLE + 1
        values = [value for row in self.rows[::step] if (value := row.cells[column].strip())]
        if not values or role == "group":
            return False
        if role == "split":
            return all(value.lower() in SPLIT_NAMES for value in values)
        if role == "photo":
            return sum(map(is_photo_name, values)) > len(values) / 2
        if role == "status":
            few = set(values) if len(set(values)) < 10 else ()
            return any(_verdict(self.names[column], value) is not None for value in few)
        if role == "title":  # a subject that repeats is a category
            return plain(self.names[column]) != "subject" or len(set(values)) > len(values) / 2
        if role == "label":
            return 1 < len(set(values)) <= max(2, len(values) * 0.6) and mean_words(values) < 5
        prose = mean_words(values) >= 2 and any(
            re.search(r"[^\W\d_]{2}", value) for value in values
        )
        return len(self.names) == 1 or (prose and len(set(values)) > len(values) / 2)


def joined(row: Row, columns: Sequence[int]) -> str:
    return "\n".join(row.cells[n] for n in columns if row.cells[n].strip())


def _verdict(name: str, cell: str) -> bool | None:
    """Whether a cell accepts its row: it says so, or says yes or no to its column's name."""
    flag = _FLAGS.get(word := plain(unicodedata.normalize("NFKC", cell)))
    found = _VERDICT.fullmatch(word if flag is None else _last_word(name))
    return found and bool(found[1]) == (flag is not False)


def read_table(path: Path, options: TableOptions) -> Table:
    headings = {*_NAMES["text"], str(options.text_column).lower()}
    grid = read_grid(path, options.encoding, options.sheet, headings)
    rows, names, skipped, notes = grid.rows, grid.names, list(grid.skipped), list(grid.notes)
    if names is None and rows:
        chosen = (options.text_column, options.label_column, options.photo_column)
        known = {name for names in _NAMES.values() for name in names}
        known |= {plain(name) for name in chosen if isinstance(name, str) and not name.isdecimal()}
        names, start, assumed = header_of(rows, known, options.header)
        rows, notes = rows[start:], notes + assumed
        # In a text file, cells past the last name are a text that was cut at a comma.
        while names and not names[-1] and not grid.sheet:
            names.pop()
    names = names or [""] * usual_width(rows)
    check_size(path.name, cells=len(names) * len(rows))
    whole = []
    for row in rows:
        if any(cell.strip() for cell in row.cells[len(names) :]):
            reason = f"it has {len(row.cells)} cells, not {len(names)}; put its text in quotes"
            skipped.append(Skipped(f"line {row.line}", reason))
        elif [cell.strip() for cell in row.cells[: len(names)]] == names:
            notes.append(f"Line {row.line} repeats the header.")
        else:
            whole.append(Row(row.line, (row.cells + [""] * len(names))[: len(names)]))
    if not whole:
        why = " ({}: {})".format(*skipped[0]) if skipped else ""
        raise RetaugError(f"{path.name} has no rows to read{why}; check that it is the right file.")
    names = [name or f"column {n}" for n, name in enumerate(names, 1)]
    return Table(path, grid, names, whole, skipped, notes, options)


def _last_word(name: str) -> str:
    return "".join(tokenize(name, "comment")[-1:])

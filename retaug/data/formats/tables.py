"""Finds a table's header, and what its columns mean. Where that is ambiguous, it says so.

`read_table` tells titles and the header from the data, and gives a `Table`. That finds the column
for each role: by its name, and failing that by its content.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from statistics import mean
from typing import Literal, NamedTuple

from retaug.common.errors import RetaugError, with_flag
from retaug.data.dataset import SPLIT_NAMES
from retaug.data.formats.delimited import TITLE_ROWS, Row, check_size, usual_width
from retaug.data.formats.grids import Grid, Skipped, StaysWhole, read_grid
from retaug.data.formats.photos import is_photo_name
from retaug.data.text import tokenize

SAMPLE = 2000  # rows that a guess rests on


class _Header(NamedTuple):
    names: list[str]  # empty if the table has no header
    height: int  # the rows above the data: titles and the header
    notes: list[str]  # what was assumed


def _header(rows: Sequence[Row], known: Collection[str], header: bool | None) -> _Header:
    """A table's header, and where its body starts.

    `known` are the usual names of columns, and `header` is what the user said, if anything.
    """
    rows = rows[:SAMPLE]
    start, has_header = _body_start(rows, known, header)
    notes = [f"Line {row.line} was taken for a title." for row in rows[:start]]
    line, cells = rows[start]
    if not has_header:
        if header is None:
            width = usual_width(rows[start:])
            columns = f", in {width} columns" if width > 1 else ""
            lead = f"No header was found: line {line} is data{columns}; see"
            notes.append(with_flag(lead, "header"))
        return _Header([], start, notes)
    if header is None and not _known_names(cells, known):
        notes.append(with_flag(f"Line {line} was taken for the header; see", "header"))
    start += 1
    while len(cells) > 1 and _stands_out(rows[start:]) and not any(rows[start].cells[len(cells) :]):
        notes.append(f"Line {rows[start].line} was taken for a part of the header.")
        start += 1
    return _Header([cell.strip() for cell in cells], start, notes)


def _body_start(
    rows: Sequence[Row], known: Collection[str], header: bool | None
) -> tuple[int, bool]:
    """How many title rows come first, and whether a header follows them."""
    filled = [Row(row.line, [cell for cell in row.cells if cell.strip()]) for row in rows]
    least = min(2, usual_width(filled[len(filled) // 2 :]))
    wide = [n for n, row in enumerate(filled[:TITLE_ROWS]) if len(row.cells) >= least]
    if header is not False:
        for start in wide:
            count = _known_names(rows[start].cells, known)
            if count > 1 or (count and not _repeats(rows[start:])):
                return start, True
    start = wide[0] if wide else 0
    if header is not False and len(wide) > 1 and not _repeats(rows[start:]):
        below = rows[wide[1] :]  # a title can be as wide as the header under it
        if mean_words(below[0].cells) < 1.5 and _looks_like_header(below):
            start = wide[1]
    has_header = _looks_like_header(rows[start:]) if header is None else header
    return start, has_header


def _known_names(cells: Sequence[str], known: Collection[str]) -> int:
    return sum(plain(cell) in known for cell in cells) if _are_names(cells) else 0


def _are_names(cells: Sequence[str]) -> bool:
    """Whether no cell reads like a sentence."""
    return not any(len(cell.split()) > 6 or cell.rstrip().endswith((".", "!")) for cell in cells)


def _repeats(rows: Sequence[Row]) -> bool:
    """Whether a cell of the first row comes back below it, as a label does and a name does not."""
    first = rows[0].cells
    below = (row.cells for row in rows[1:] if row.cells != first)
    return any(a.strip() and a == b for cells in below for a, b in zip(first, cells, strict=False))


def _stands_out(rows: Sequence[Row]) -> bool:
    """Whether the first row breaks the pattern of most columns that have one, as a header does.

    A rare value is not enough: a cell must be far wordier, or one of several must be no number.
    """
    patterned = 0  # columns
    odd_cells = []
    is_wordier = False
    tops_numbers = False
    for cell, *below in zip_longest(*(row.cells for row in rows[:200]), fillvalue=""):
        forms = Counter(map(_form, below))
        body = [value for value in below[2:] if value.strip()]  # more of a header may come first
        if len(body) <= max(3, len(below) / 2):
            continue
        if mean(forms[_form(value)] > 1 for value in body) <= 0.9:
            continue
        patterned += 1
        most_alike = 0 if cell.strip() else len(below) / 10
        if forms[_form(cell)] <= most_alike:
            odd_cells.append(cell)
            is_wordier |= len(cell.split()) > 1 + max(len(value.split()) for value in body)
            tops_numbers |= forms.most_common(1)[0][0].startswith("<")
        elif _form(cell) == "<number>":
            return False
    is_clear = is_wordier or (tops_numbers and len(odd_cells) > 1)
    return is_clear and len(odd_cells) > patterned / 2 and any(map(str.strip, odd_cells))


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
    has_values = any(cell.strip().isdecimal() or is_photo_name(cell) for cell in first)
    if len(rows) < 2 or has_values or not _are_names(first) or _repeats(rows):
        return _stands_out(rows)
    longest = max(mean_words([cell]) for cell in first)
    usual = mean_words([" ".join(row.cells) for row in rows[1:]])
    if len(first) == 1:
        return longest == 1 and usual > 4
    return longest == 1 or 2 * longest < usual or _stands_out(rows)


def plain(name: str) -> str:
    """A column's name in lower case, with spaces for its punctuation."""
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
# The role whose column is found first, and so is not free for this one.
_FOUND_FIRST: dict[Role, Role] = {"label": "text", "text": "photo", "split": "label"}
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
        """The position of the column that has this role."""
        column = self.optional_column(role)
        if column is None:
            names = ", ".join(map(repr, self.names))
            lead = f"Cannot tell which column of {self.name} holds the {role} (it has {names})"
            raise RetaugError(f"{lead}; name it with", option=f"{role}_column")
        return column

    def optional_column(self, role: Role) -> int | None:
        """As `column`, but None if no column has the role, or if several might."""
        wanted = getattr(self.options, f"{role}_column")
        if wanted is not None:
            return None if str(wanted) == "0" else self._chosen(wanted, role)
        usual_names = _NAMES.get(role, ())
        named = self._named(usual_names)
        best_named = self._named(usual_names[:1])

        # A name alone is enough, but "set" need not be a split, nor "file" a photo.
        columns = {"split": best_named, "photo": []}.get(role, best_named or named)
        for candidates in (best_named, named, *self._candidates(role)):
            columns = columns or [n for n in candidates if self._looks_like(role, n)]
        # A photo's name without its extension looks like any id, so it counts only beside captions.
        has_captions = any(plain(name).startswith("caption") for name in self.names)
        if role == "photo" and has_captions and not self._named(_NAMES["label"]):
            columns = columns or named
        return columns[0] if len(columns) == 1 else None

    def text_columns(self, label: int | None = None) -> list[int]:
        """A title, if the table has one, and the text."""
        text = self.column("text")
        title = self.optional_column("title")
        return [text] if title is None or title in (text, label) else [title, text]

    def are_alike(self, first: int, second: int) -> bool:
        """Whether each column's value tells the other's."""
        pairs = {(row.cells[first], row.cells[second]) for row in self.rows}
        return all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True))

    def rejections(self, column: int) -> set[str]:
        """The values of a status column that reject a row. If some accept, all others reject."""
        accepts: dict[str, bool | None] = {}
        for cell in {row.cells[column] for row in self.rows}:
            verdict = _verdict(self.names[column], cell)
            accepts[cell] = _FLAGS.get(plain(cell)) if verdict is None else verdict
        rejecting = (False, None) if any(accepts.values()) else (False,)
        return {cell.strip() for cell, verdict in accepts.items() if verdict in rejecting} - {""}

    def caption_columns(self) -> list[int]:
        """The text column, or caption_0, caption_1 and so on."""
        names = enumerate(map(plain, self.names))
        numbered = [column for column, name in names if _NUMBERED_CAPTION.fullmatch(name)]
        if len(numbered) > 1 and self.options.text_column is None:
            return numbered
        return [self.column("text")]

    def _named(self, names: Sequence[str]) -> list[int]:
        return [n for n, name in enumerate(self.names) if plain(name) in names]

    def _candidates(self, role: Role) -> list[list[int]]:
        """The columns that may serve by their content, the likeliest first."""
        titles = [n for n, name in enumerate(self.names) if _TITLE.fullmatch(plain(name))]
        if role == "title":
            return [titles] if self.options.text_column is None else []
        names_of_other_roles = {
            name for other, names in _NAMES.items() if other != role for name in names
        }
        taken = self.optional_column(_FOUND_FIRST[role]) if role in _FOUND_FIRST else None
        free = [
            n
            for n, name in enumerate(self.names)
            if plain(name) not in names_of_other_roles and n != taken
        ]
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
        has_words = any(re.search(r"[^\W\d_]{2}", value) for value in values)
        is_prose = has_words and mean_words(values) >= 2
        return len(self.names) == 1 or (is_prose and len(set(values)) > len(values) / 2)


def joined(row: Row, columns: Sequence[int]) -> str:
    return "\n".join(row.cells[n] for n in columns if row.cells[n].strip())


def _verdict(name: str, cell: str) -> bool | None:
    """Whether a cell accepts its row: it says so, or says yes or no to its column's name."""
    word = plain(unicodedata.normalize("NFKC", cell))
    says_yes = _FLAGS.get(word)
    verb = _VERDICT.fullmatch(word if says_yes is None else _last_word(name))
    if not verb:
        return None
    verb_accepts = bool(verb[1])
    return not verb_accepts if says_yes is False else verb_accepts


def read_table(
    path: Path,
    options: TableOptions,
    more_names: Collection[str] = (),
    stays_whole: StaysWhole = None,
) -> Table:
    """A file's table. `more_names`, in plain form, also show a row to be the header."""
    headings = {*_NAMES["text"], str(options.text_column).lower(), *more_names}
    headings |= {name.replace(" ", "_") for name in more_names}
    grid = read_grid(path, options.encoding, options.sheet, headings, stays_whole)
    rows = grid.rows
    names = grid.names
    notes = list(grid.notes)
    if names is None and rows:
        header = _header(rows, {*_known(options), *more_names}, options.header)
        rows = rows[header.height :]
        names = header.names
        notes += header.notes
        # In a text file, cells past the last name are a text that was cut at a comma.
        while names and not names[-1] and not grid.sheet:
            names.pop()
    names = names or [""] * usual_width(rows)
    width = len(names)
    check_size(path.name, cells=width * len(rows))

    whole_rows = []
    skipped = list(grid.skipped)
    for row in rows:
        if any(cell.strip() for cell in row.cells[width:]):
            reason = f"it has {len(row.cells)} cells, not {width}; put its text in quotes"
            skipped.append(Skipped(f"line {row.line}", reason))
        elif [cell.strip() for cell in row.cells[:width]] == names:
            notes.append(f"Line {row.line} repeats the header.")
        else:
            whole_rows.append(Row(row.line, (row.cells + [""] * width)[:width]))
    if not whole_rows:
        why = f" ({skipped[0].where}: {skipped[0].reason})" if skipped else ""
        raise RetaugError(f"{path.name} has no rows to read{why}; check that it is the right file.")
    names = [name or f"column {n}" for n, name in enumerate(names, 1)]
    return Table(path, grid, names, whole_rows, skipped, notes, options)


def _known(options: TableOptions) -> set[str]:
    """The names that show a row to be the header: the usual ones, and those that the user gave."""
    chosen = (options.text_column, options.label_column, options.photo_column)
    given = {plain(name) for name in chosen if isinstance(name, str) and not name.isdecimal()}
    return given.union(*_NAMES.values())


def _last_word(name: str) -> str:
    return "".join(tokenize(name, "comment")[-1:])

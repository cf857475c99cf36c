"""Finds a table's header and what its columns mean. Where that is ambiguous, it says so."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Literal

from retaug.data.dataset import SPLIT_NAMES
from retaug.data.formats.delimited import TITLE_ROWS, Row, check_size, usual_width
from retaug.data.formats.grids import Grid, Skipped, read_grid
from retaug.data.formats.photos import is_photo_name
from retaug.errors import Advice, RetaugError

Role = Literal["text", "label", "photo", "split", "group"]
# The first name of each role wins over the others.
_NAMES: dict[Role, tuple[str, ...]] = {
    "text": (
        "text", "review", "reviews", "review text", "sentence", "content", "body", "comment",
        "message", "tweet", "document", "caption", "captions",
    ),
    "label": ("label", "labels", "class", "sentiment", "category", "target", "intent", "topic"),
    "photo": (
        "file name", "filename", "file", "image", "image name", "image id", "image path", "img",
        "photo", "photo id", "path",
    ),
    "split": ("split", "partition", "subset", "set"),
    "group": ("group",),
}  # fmt: skip
_NUMBERED_CAPTION = re.compile(r"(caption|sentence|text|comment|description) ?\d+|caption")
_SAMPLE = 2000


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """Settles what a table leaves open. A column is a name, a position from 1, or 0 for none."""

    text_column: str | int | None = None
    label_column: str | int | None = None
    photo_column: str | int | None = None
    split_column: str | int | None = None
    group_column: str | int | None = None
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
        if role == "photo":
            return self._photo_column()
        for names in (_NAMES[role][:1], _NAMES[role]):
            if named := self._named(names):
                vague = role == "split" and names != _NAMES[role][:1]
                if len(named) == 1 and (not vague or self._looks_like(role, named[0])):
                    return named[0]
                return None
        fitting = [n for n in self._unclaimed(role) if self._looks_like(role, n)]
        return fitting[0] if len(fitting) == 1 else None

    def caption_columns(self) -> list[int]:
        """The text column, or caption_0, caption_1 and so on."""
        found = [
            n for n, name in enumerate(self.names) if _NUMBERED_CAPTION.fullmatch(_plain(name))
        ]
        return found if found[1:] and self.options.text_column is None else [self.column("text")]

    def use(self, **roles: int | list[int] | None) -> str:
        """Says which column serves for what, and which for nothing."""
        used = {
            role: [n] if isinstance(n, int) else n for role, n in roles.items() if n is not None
        }
        rest = sorted(set(range(len(self.names))).difference(*used.values()))
        parts = ", ".join(f"{role} from {self._quoted(n, ' and ')}" for role, n in used.items())
        unused = f"; not used: {self._quoted(rest, ', ')}" if rest else ""
        return f"{self.name}: {parts}{unused}."

    def _quoted(self, columns: Sequence[int], between: str) -> str:
        return between.join(repr(self.names[n]) for n in columns)

    def _named(self, names: Sequence[str]) -> list[int]:
        return [n for n, name in enumerate(self.names) if _plain(name) in names]

    def _photo_column(self) -> int | None:
        named = self._named(_NAMES["photo"])
        for columns in (self._named(_NAMES["photo"][:1]), named, self._unclaimed("photo")):
            if fitting := [n for n in columns if self._looks_like("photo", n)]:
                return fitting[0] if len(fitting) == 1 else None
        # A name without its extension looks like any id, so it counts only beside captions.
        captions = any(_plain(name).startswith("caption") for name in self.names)
        return (
            named[0] if len(named) == 1 and captions and not self._named(_NAMES["label"]) else None
        )

    def _chosen(self, wanted: str | int, role: Role) -> int:
        named = [n for n, name in enumerate(self.names) if _plain(name) == _plain(str(wanted))]
        if len(named) == 1 and isinstance(wanted, str):
            return named[0]
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        raise RetaugError(
            f"{self.name} has {'several columns' if named else 'no column'} {wanted!r}; give the "
            f"{role} column's position, or one of {', '.join(map(repr, self.names))}."
        )

    def _unclaimed(self, role: Role) -> list[int]:
        others = {name for other, names in _NAMES.items() if other != role for name in names}
        before: dict[Role, Role] = {"label": "text", "text": "photo", "split": "label"}
        taken = self.optional_column(before[role]) if role in before else None
        return [n for n, name in enumerate(self.names) if _plain(name) not in others and n != taken]

    def _looks_like(self, role: Role, column: int) -> bool:
        step = len(self.rows) // _SAMPLE + 1
        values = [value for row in self.rows[::step] if (value := row.cells[column].strip())]
        if not values or role == "group":
            return False
        if role == "split":
            return all(value.lower() in SPLIT_NAMES for value in values)
        if role == "photo":
            return sum(map(is_photo_name, values)) > len(values) / 2
        if role == "label":
            return 1 < len(set(values)) <= max(2, len(values) * 0.6) and _words(values) < 5
        prose = _words(values) >= 2 and any(re.search(r"[^\W\d_]{2}", value) for value in values)
        return len(self.names) == 1 or (prose and len(set(values)) > len(values) / 2)


def read_table(path: Path, options: TableOptions) -> Table:
    headings = {*_NAMES["text"], str(options.text_column).lower()}
    grid = read_grid(path, options.encoding, options.sheet, headings)
    rows, names, skipped, notes = grid.rows, grid.names, list(grid.skipped), list(grid.notes)
    if names is None:
        start, has_header = _body_start(rows, options)
        notes += [f"Line {row.line} was taken for a title." for row in rows[:start]]
        rows = rows[start:]
        if has_header:
            names = [cell.strip() for cell in rows[0].cells]
            if options.header is None and not _known_names(rows[0], options):
                notes.append(Advice(f"Line {rows[0].line} was taken for the header; see", "header"))
            rows = rows[1:]
            # In a text file, cells past the last name are a text that was cut at a comma.
            while names and not names[-1] and path.suffix.lower() not in (".xlsx", ".xlsm"):
                names.pop()
        elif rows and options.header is None:
            parted = f", in {width} columns" if (width := usual_width(rows)) > 1 else ""
            notes.append(
                Advice(f"No header was found: line {rows[0].line} is data{parted}; see", "header")
            )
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


def _body_start(rows: Sequence[Row], options: TableOptions) -> tuple[int, bool]:
    """How many title rows come first, and whether a header follows them."""
    if not rows:
        return 0, False
    filled = [Row(row.line, [c for c in row.cells if c.strip()]) for row in rows[:_SAMPLE]]
    least = min(2, usual_width(filled[len(filled) // 2 :]))
    wide = [n for n, row in enumerate(filled[:TITLE_ROWS]) if len(row.cells) >= least]
    if options.header is not False:
        for start in wide:
            known = _known_names(rows[start], options)
            if known > 1 or (known and not _repeats(rows[start:_SAMPLE])):
                return start, True
    start = wide[0] if wide else 0
    if options.header is not False and wide[1:] and not _repeats(rows[start:_SAMPLE]):
        below = rows[wide[1] : _SAMPLE]  # a title can be as wide as the header under it
        start = wide[1] if _words(below[0].cells) < 1.5 and _looks_like_header(below) else start
    if options.header is None:
        return start, _looks_like_header(rows[start:_SAMPLE])
    return start, options.header


def _known_names(row: Row, options: TableOptions) -> int:
    chosen = (options.text_column, options.label_column, options.photo_column)
    known = {name for names in _NAMES.values() for name in names}
    known |= {_plain(name) for name in chosen if isinstance(name, str) and not name.isdecimal()}
    return sum(_plain(cell) in known for cell in row.cells) if _are_names(row.cells) else 0


def _are_names(cells: Sequence[str]) -> bool:
    return not any(len(c.split()) > 6 or c.rstrip().endswith((".", "!")) for c in cells)


def _repeats(rows: Sequence[Row]) -> bool:
    """Whether a cell of the first row comes back below it, as a label does and a name does not."""
    first = rows[0].cells
    below = (row.cells for row in rows[1:] if row.cells != first)
    return any(a.strip() and a == b for cells in below for a, b in zip(first, cells, strict=False))


def _looks_like_header(rows: Sequence[Row]) -> bool:
    first = rows[0].cells
    if len(first) > 1 and first == [str(n) for n in range(len(first))]:  # pandas' own names
        return True
    if len(rows) < 2 or not _are_names(first) or _repeats(rows):
        return False
    if any(cell.strip().isdecimal() or is_photo_name(cell) for cell in first):
        return False
    longest = max(_words([cell]) for cell in first)
    usual = _words([" ".join(row.cells) for row in rows[1:]])
    return longest == 1 and usual > 4 if len(first) == 1 else longest == 1 or 2 * longest < usual


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip().lower() or name


def _words(values: Sequence[str]) -> float:
    return mean(len(value.split()) for value in values)

"""Finds what a table's columns mean. Where that is ambiguous, it says so."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from retaug.data.dataset import SPLIT_NAMES
from retaug.data.formats.delimited import Row, check_size, usual_width
from retaug.data.formats.grids import Grid, Skipped, read_grid
from retaug.data.formats.headers import SAMPLE, header_of, mean_words, plain
from retaug.data.formats.photos import is_photo_name
from retaug.data.text import tokenize
from retaug.errors import Advice, RetaugError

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

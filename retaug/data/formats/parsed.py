"""What was read from a user's file or folder, before it is split; and writing it back with fixes.

A table is written back in its own format, with only the fixed rows changed.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

from retaug.common.errors import RetaugError, with_flag
from retaug.data.dataset import SPLIT_NAMES, Example
from retaug.data.formats.archives import ending
from retaug.data.formats.delimited import Row, Rows, guarded, to_csv, with_leading_spaces
from retaug.data.formats.grids import FASTTEXT, Skipped, fields, read_text, records_in
from retaug.data.formats.tables import Role, Table, joined

FEWEST_EXAMPLES = 30
_MOST_SPELT = 200  # labels that a rare one is held against
_SIDE_ROLES: tuple[Role, ...] = ("split", "group", "status")
LABELLED = "label"  # a reader names the task whose examples it found


class Summary(NamedTuple):
    """What a user should see before anything is trained."""

    task: str
    size: int
    columns: list[str]  # a sentence for each table
    labels: dict[str, int]  # commonest first; empty unless the task has labels
    splits: dict[str, int]  # those that the source names
    examples: list[Example]
    notes: list[str]
    skipped: list[Skipped]


class TableRow(NamedTuple):
    where: str
    row: Row
    split: str | None
    group: str | None


@dataclass
class ParsedDataset:
    task: str = LABELLED
    examples: list[Example] = field(default_factory=list)
    splits: dict[str, str] = field(default_factory=dict)  # by origin, where the source names one
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    photos: Path | None = None  # the folder that photo names are relative to
    table: Table | None = None  # for labelled texts that came as one
    columns: list[str] = field(default_factory=list)  # those of the notes that name the columns

    @property
    def has_labels(self) -> bool:
        return self.task == LABELLED

    def summary(self, examples: int = 5) -> Summary:
        origins = (example.origin for example in self.examples)
        splits = Counter(self.splits[origin] for origin in origins if origin in self.splits)
        step = max(len(self.examples) // max(examples, 1), 1)  # files are often sorted by label
        return Summary(
            task=self.task,
            size=len(self.examples),
            columns=self.columns,
            labels=dict(self._label_counts().most_common()),
            splits=dict(splits),
            examples=self.examples[::step][:examples],
            notes=[note for note in self.notes if note not in self.columns],
            skipped=self.skipped,
        )

    def take(self, table: Table, prefix: str, **roles: list[int]) -> list[TableRow]:
        """The table's rows that were not rejected. What was assumed and skipped is noted.

        `prefix` tells the table from others, and `roles` are the columns that the caller reads.
        """
        for role in _SIDE_ROLES:
            column = table.optional_column(role)
            roles[role] = [] if column is None else [column]
        if any(table.are_alike(*pair) for pair in product(roles["status"], roles.get("label", ()))):
            roles["status"] = []  # accept and reject are the classes
        self.columns.append(_columns_note(table, roles))
        lead = f"{table.name}: " if prefix else ""
        self.notes += [*(lead + note for note in table.notes), self.columns[-1]]
        self.skipped += [Skipped(prefix + where, reason) for where, reason in table.skipped]

        rows = []
        rejections = {status for column in roles["status"] for status in table.rejections(column)}
        for row in table.rows:
            where = prefix + table.where(row)
            split, group, status = (joined(row, roles[role]).strip() for role in _SIDE_ROLES)
            if status in rejections:
                reason = f"its status is {status!r}; to keep such rows, choose none (0) with"
                self.skipped.append(Skipped(where, with_flag(reason, "status_column")))
            else:
                rows.append(TableRow(where, row, split or None, group or None))
        return rows

    def place(self, origin: str, split: str | None) -> None:
        """Notes the split that the source names for an example, if it names one."""
        if split and split.lower() not in SPLIT_NAMES:
            raise RetaugError(f"its split {split!r} is not train, validation or test")
        if split:
            self.splits[origin] = SPLIT_NAMES[split.lower()]

    def fixed(self, fixes: Mapping[str, str | None]) -> "ParsedDataset":
        """These data with fixes: by an example's origin, its new label, or None to drop it."""
        examples = []
        for example in self.examples:
            label = fixes.get(example.origin, "")
            if label is not None:
                examples.append(replace(example, targets=(label,)) if label else example)
        return replace(self, examples=examples)

    @property
    def misspelt(self) -> dict[str, str]:
        return misspellings(self._label_counts())

    def merged(self) -> "ParsedDataset":
        """These data with each misspelt label replaced by the one that was meant."""
        meant = self.misspelt
        return self.fixed({e.origin: meant.get(e.targets[0], "") for e in self.examples})

    @property
    def suffix(self) -> str:
        return ending(self.table.path) if self.table else ".csv"

    @property
    def left_out_of_copy(self) -> str:
        """What `written` loses of the user's file, as a sentence; empty if nothing."""
        if not (self.table and self.table.grid.sheet):
            return ""
        return (
            f"It holds only the sheet {self.table.grid.sheet!r}, with values in place of formulas. "
            "Other sheets, charts and colors are left out, so keep your workbook."
        )

    def written(self, original: "ParsedDataset") -> bytes:
        """These data as a file. If `original` came as a table, it is that one with the fixes."""
        if self.table:
            return rewritten(self.table, self._changes(self.table, original))
        names = ["file_name" if self.photos else "text", self.task, "split", "group"]
        return to_csv(names, self._rows())

    def written_cells(self, original: "ParsedDataset") -> Rows:
        """The cells of `written` that could be taken for formulas; typed formats have none."""
        if self.table:
            return delimited_rows(self.table, self._changes(self.table, original))
        return self._rows()

    def _label_counts(self) -> Counter[str]:
        return Counter(example.targets[0] for example in self.examples if self.has_labels)

    def _rows(self) -> Rows:
        for example in self.examples:
            split = self.splits.get(example.origin, "")
            for target in example.targets:
                yield [example.input, target, split, example.group or ""]

    def _changes(self, table: Table, original: "ParsedDataset") -> "Changes":
        """The fixes, by line. A new label is spelt as most of the rows that have it spell it."""
        label = table.column("label")
        rows = {table.where(row): row for row in table.rows}
        spellings = Counter((e.targets, rows[e.origin].cells[label]) for e in original.examples)
        line_with = {row.cells[label]: row.line for row in table.rows}
        rarest_first = reversed(spellings.most_common())
        donors = {targets: line_with[cell] for (targets, cell), _ in rarest_first}
        kept = {example.origin: donors[example.targets] for example in self.examples}
        return {rows[e.origin].line: kept.get(e.origin) for e in original.examples}


def _columns_note(table: Table, roles: Mapping[str, Sequence[int]]) -> str:
    """A sentence that says which columns serve as what, and which are not used."""
    names = [repr(name) for name in table.names]
    used = ", ".join(
        f"{role} from {' and '.join(names[column] for column in columns)}"
        for role, columns in roles.items()
        if columns
    )
    in_use = set(chain(*roles.values()))
    unused = ", ".join(name for column, name in enumerate(names) if column not in in_use)
    return f"{table.name}: {used}; not used: {unused}." if unused else f"{table.name}: {used}."


def misspellings(counts: Counter[str]) -> dict[str, str]:
    """Rare labels, each with the far commoner one that it nearly spells."""
    commonest = counts.most_common(_MOST_SPELT)
    meant = {}
    for rare, count in counts.items():
        fewest = (5 if count <= 3 else 20) * count
        for common, common_count in commonest:
            if common_count >= fewest and _resembles(rare.lower(), common.lower()):
                meant[rare] = common
                break
    return {rare: common for rare, common in meant.items() if common not in meant}


def _resembles(rare: str, common: str) -> bool:
    grade = re.compile(r"\d+|\b\w$|[+-]")  # 2 stars, plan B
    if grade.findall(rare) != grade.findall(common):
        return False
    has_prefix = rare.endswith(common) or common.endswith(rare)  # irrelevant
    if has_prefix and abs(len(rare) - len(common)) > 1:
        return False
    return sorted(rare) == sorted(common) or SequenceMatcher(None, rare, common).ratio() >= 0.75


# By line: None drops the row, and a number gives it the label cell of that line, type and all.
Changes = Mapping[int, int | None]


def rewritten(table: Table, changes: Changes) -> bytes:
    """The table's file with these changes."""
    if table.grid.separator:
        return _delimited(table, changes)
    if table.grid.sheet:
        return _workbook(table, changes)
    return (_parquet if ending(table.path) == ".parquet" else _json)(table, changes)


def delimited_rows(table: Table, changes: Changes) -> Iterator[list[str]]:
    """The changed rows of a text file, with its titles and its header."""
    rows = table.grid.rows if table.grid.separator not in ("", FASTTEXT) else []
    return _changed(dict(rows), table.column("label"), changes)


def _changed(rows: Mapping[int, Any], label: int | str, changes: Changes) -> Iterator[Any]:
    """The rows that stay. A row is a list and `label` a position, or a record and a name."""

    def label_places(row: Any) -> list[tuple[Any, Any]]:
        if isinstance(row, list):
            return [(row, label)]
        return [(holder, key) for name, holder, key in fields(row) if name == label]

    for line, row in rows.items():
        donor = changes.get(line, line)
        if donor is None:
            continue
        if donor != line:
            row = row[:] if isinstance(row, list) else deepcopy(row)
            for donor_holder, donor_key in label_places(rows[donor])[:1]:
                for holder, key in label_places(row):
                    holder[key] = donor_holder[donor_key]
        yield row


def _delimited(table: Table, changes: Changes) -> bytes:
    separator = table.grid.separator
    if separator == FASTTEXT:
        rows = _changed(dict(table.grid.rows), table.column("label"), changes)
        marked = (
            [*(FASTTEXT + label for label in json.loads(labels or "[]")), text.strip()]
            for text, labels in rows
        )
        lines = "".join(" ".join(parts) + "\n" for parts in marked)
        return lines.encode(table.options.encoding or "utf-8")
    text = read_text(table.path, table.options.encoding)
    spaced = with_leading_spaces(table.grid.rows, text, separator)
    rows = _changed(dict(spaced), table.column("label"), changes)
    # Quoting every text keeps it in one cell where a spreadsheet splits at semicolons too.
    quoting: Any = csv.QUOTE_MINIMAL if separator == "\t" else csv.QUOTE_ALL
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, quoting=quoting)
    writer.writerows(map(guarded, cells) for cells in rows)
    return out.getvalue().encode(table.options.encoding or "utf-8-sig", errors="replace")


def _json(table: Table, changes: Changes) -> bytes:
    text = read_text(table.path, table.options.encoding)
    is_array = table.grid.unit == "entry"
    if is_array:
        records = records_in(json.loads(text), table.name)
        rows = {row.line: records[row.line - 1] for row in table.grid.rows}
    else:
        lines = text.split("\n")
        rows = {row.line: json.loads(lines[row.line - 1]) for row in table.grid.rows}
    label = table.names[table.column("label")]
    kept = [json.dumps(record, ensure_ascii=False) for record in _changed(rows, label, changes)]
    written = f"[{', '.join(kept)}]" if is_array else "\n".join([*kept, ""])
    return written.encode(errors="replace")


def _parquet(table: Table, changes: Changes) -> bytes:
    from pyarrow import parquet

    whole = parquet.read_table(table.path)
    label = table.column("label")
    donors = {row: changes.get(row + 1, row + 1) for row in range(len(whole))}
    label_rows = {row: donor - 1 for row, donor in donors.items() if donor is not None}
    labels = whole[label].take(list(label_rows.values()))
    kept = whole.take(list(label_rows)).set_column(label, whole.field(label), labels)
    out = io.BytesIO()
    parquet.write_table(kept, out)
    return out.getvalue()


def _workbook(table: Table, changes: Changes) -> bytes:
    """The one sheet, with its values and their number formats."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    def copied(cells: Sequence[Any]) -> Iterator[Any]:
        for cell in cells:
            copy = WriteOnlyCell(sheet, cell.value)
            if cell.value is not None:
                copy.data_type = cell.data_type
                copy.number_format = cell.number_format
            yield copy

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(table.grid.sheet)
    with table.path.open("rb") as file:
        original_sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[
            table.grid.sheet
        ]
        original_sheet.reset_dimensions()
        rows = {line: list(cells) for line, cells in enumerate(original_sheet.rows, 1)}
        for cells in _changed(rows, table.column("label"), changes):
            sheet.append(list(copied(cells)))
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()

"""What was read from a user's file or folder, before it is split."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from retaug.common.errors import Advice, RetaugError
from retaug.data.dataset import SPLIT_NAMES, Example
from retaug.data.formats.archives import ending
from retaug.data.formats.delimited import Row, Rows, to_csv
from retaug.data.formats.grids import Skipped
from retaug.data.formats.rewriting import Changes, delimited_rows, rewritten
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
        labels = Counter(e.targets[0] for e in self.examples if self.has_labels)
        splits = Counter(self.splits[e.origin] for e in self.examples if e.origin in self.splits)
        step = max(len(self.examples) // max(examples, 1), 1)  # files are often sorted by label
        return Summary(
            task=self.task,
            size=len(self.examples),
            columns=self.columns,
            labels=dict(labels.most_common()),
            splits=dict(splits),
            examples=self.examples[::step][:examples],
            notes=[note for note in self.notes if note not in self.columns],
            skipped=self.skipped,
        )

    def take(self, table: Table, prefix: str, **roles: list[int]) -> list[TableRow]:
        """The rows that were not rejected. It notes the columns that serve, and what was assumed
        and skipped. `prefix` tells the table from others."""
        for role in _SIDE_ROLES:
            found = table.optional_column(role)
            roles[role] = [] if found is None else [found]
        if any(table.are_alike(*pair) for pair in product(roles["status"], roles.get("label", ()))):
            roles["status"] = []  # accept and reject are the classes
        names = [repr(name) for name in table.names]
        used = (f"{r} from {' and '.join(names[n] for n in at)}" for r, at in roles.items() if at)
        rest = ", ".join(name for n, name in enumerate(names) if n not in chain(*roles.values()))
        self.columns.append(f"{table.name}: {', '.join(used)}{rest and f'; not used: {rest}'}.")
        named = f"{table.name}: " if prefix else ""
        self.notes += [*(named + note for note in table.notes), self.columns[-1]]
        self.skipped += [Skipped(prefix + where, reason) for where, reason in table.skipped]
        rows, rejections = [], {one for n in roles["status"] for one in table.rejections(n)}
        for row in table.rows:
            where = prefix + table.where(row)
            split, group, status = (joined(row, roles[role]).strip() for role in _SIDE_ROLES)
            if status in rejections:
                lead = f"its status is {status!r}; to keep such rows, choose none (0) with"
                self.skipped.append(Skipped(where, Advice(lead, "status_column")))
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
        """`fixes` gives, by origin, a new label, or None to drop the example."""
        examples = [
            replace(example, targets=(label,)) if (label := fixes.get(example.origin)) else example
            for example in self.examples
            if fixes.get(example.origin, "") is not None
        ]
        return replace(self, examples=examples)

    @property
    def misspelt(self) -> dict[str, str]:
        return misspellings(Counter(e.targets[0] for e in self.examples if self.has_labels))

    def merged(self) -> "ParsedDataset":
        meant = self.misspelt
        return self.fixed({e.origin: meant.get(e.targets[0], "") for e in self.examples})

    @property
    def suffix(self) -> str:
        return ending(self.table.path) if self.table else ".csv"

    def written(self, original: "ParsedDataset") -> bytes:
        """As a table. If `original` came as one, this is that file with the fixes made in it."""
        if self.table:
            return rewritten(self.table, self._changes(self.table, original))
        names = ["file_name" if self.photos else "text", self.task, "split", "group"]
        return to_csv(names, self._rows())

    def written_cells(self, original: "ParsedDataset") -> Rows:
        """Those of `written` that could be taken for formulas; typed formats have none."""
        if self.table:
            return delimited_rows(self.table, self._changes(self.table, original))
        return self._rows()

    def _rows(self) -> Rows:
        pairs = ((example, target) for example in self.examples for target in example.targets)
        return ([e.input, t, self.splits.get(e.origin, ""), e.group or ""] for e, t in pairs)

    def _changes(self, table: Table, original: "ParsedDataset") -> Changes:
        """A new label is spelt as most of the rows that have it spell it."""
        lines, label = {table.where(row): row for row in table.rows}, table.column("label")
        spelt = Counter((e.targets, lines[e.origin].cells[label]) for e in original.examples)
        holder = {row.cells[label]: row.line for row in table.rows}
        usual = {targets: holder[cell] for (targets, cell), _ in reversed(spelt.most_common())}
        kept = {example.origin: usual[example.targets] for example in self.examples}
        return {lines[e.origin].line: kept.get(e.origin) for e in original.examples}


def misspellings(counts: Counter[str]) -> dict[str, str]:
    """Rare labels, each with the far commoner one that it nearly spells."""

    def resembles(rare: str, common: str) -> bool:
        marks = (re.findall(r"\d+|\b\w$|[+-]", one) for one in (rare, common))  # 2 stars, plan B
        negated = rare.endswith(common) or common.endswith(rare)  # irrelevant
        if len(set(map(tuple, marks))) > 1 or (negated and abs(len(rare) - len(common)) > 1):
            return False
        return sorted(rare) == sorted(common) or SequenceMatcher(None, rare, common).ratio() >= 0.75

    commonest, found = counts.most_common(_MOST_SPELT), {}
    for rare, count in counts.items():
        fitting = (
            c
            for c, n in commonest
            if (n >= 20 * count or (count <= 3 and n >= 5 * count))
            and resembles(rare.lower(), c.lower())
        )
        if meant := next(fitting, None):
            found[rare] = meant
    return {rare: meant for rare, meant in found.items() if meant not in found}

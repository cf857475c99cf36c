"""The table on Your data in which any entry can be dropped or labelled anew."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import streamlit as st

from retaug.data.dataset import Example
from retaug.data.formats.parsed import ParsedDataset
from retaug.own_data.audit import Audit
from retaug.own_data.worth import MemoryAudit
from retaug.questions.task import QUESTIONS
from retaug.retrieval.catalog import Content, matching
from retaug.ui import show, user_state
from retaug.ui.uploads import Source

Shown = Callable[[Example], dict[str, str]]  # an example's text or photo, as a row's first cell
Cells = dict[str, Any]
_MOST_ROWS = 500
_MOST_PHOTOS = 100
_HARMFUL = "harmful entry"
_RELABELLED = ("disputed label", "conflicting labels")


def table(
    source: Source,
    original: ParsedDataset,
    parsed: ParsedDataset,
    labels: Audit | None,
    audited: MemoryAudit | None,
    shown: Shown,
) -> ParsedDataset:
    """Draws the table, and gives `parsed` with the changes that stand in it."""
    rows = _Rows(parsed, labels, audited, _edits_by_hand(source, original))
    counts = Counter(kind for kinds in rows.kinds.values() for kind in kinds)
    show.quiet(", ".join(f"{kind}: {n:,}" for kind, n in counts.items()) or "Nothing was found.")
    with show.row():
        rows.dropped = _kinds("Drop every", list(counts), f"drop-{source.key}", [_HARMFUL])
        with_suggestion = [kind for kind in _RELABELLED if kind in counts]
        title = "Take the suggested label for every"
        rows.relabelled = _kinds(title, with_suggestion, f"relabel-{source.key}", [])
        hint = "Words, or line 12"
        query = user_state.text("Find a row", f"find-{source.key}", placeholder=hint, width=220)
    listed = rows.listed(query.strip())[: _MOST_PHOTOS if parsed.photos else _MOST_ROWS]
    cells = [shown(rows.examples[name]) | rows.row(name) for name in listed]
    editor = f"{source.key}-{hash(repr((rows.dropped, rows.relabelled, listed, rows.labels)))}"

    def keep_edits() -> None:
        for number, edited in st.session_state[editor]["edited_rows"].items():
            rows.edit(listed[int(number)], edited)

    columns = st.column_config
    st.data_editor(
        cells,
        key=editor,
        on_change=keep_edits,
        hide_index=True,
        disabled=[name for row in cells[:1] for name in row if name not in ("Drop", "Label")],
        row_height=72 if parsed.photos else None,
        placeholder="",
        column_config={
            "Example": columns.TextColumn(width=360),
            "Photo": columns.ImageColumn(),
            "Finding": columns.TextColumn(width=260),
            "Label": columns.SelectboxColumn(options=rows.labels, required=True),
            "Worth": columns.NumberColumn(format="%+.2f"),
            "Broke": columns.NumberColumn(help="Wrong answers in which it spoke against the truth"),
            "Doubt": columns.ProgressColumn(
                format="percent",
                max_value=1,
                width="small",
                help="The chance that its label is wrong, judged by the other entries alone",
            ),
        },
    )
    fixes = rows.fixes()
    drops = sum(label is None for label in fixes.values())
    first = "the best match" if query.strip() else "the worst"
    st.caption(
        f"{len(cells):,} of {len(rows.examples):,} rows are listed, {first} first. "
        f"To drop: {drops:,}. Labelled anew: {len(fixes) - drops:,}."
    )
    if parsed.task == QUESTIONS.name:
        return replace(parsed, examples=[e for e in parsed.examples if e.id not in fixes])
    return parsed.fixed(fixes)


class _Rows:
    """What is known of each row, and what is to become of it. A row is named by `_name`."""

    def __init__(
        self,
        parsed: ParsedDataset,
        labels: Audit | None,
        audited: MemoryAudit | None,
        by_hand: dict[str, Cells],
    ) -> None:
        self.examples = {_name(parsed, example): example for example in parsed.examples}
        self.labels = sorted({e.targets[0] for e in parsed.examples if parsed.has_labels})
        self.judged = {finding.where: finding for finding in (labels.ranking if labels else ())}
        self.by_hand = by_hand  # the editor forgets its edited cells when its rows change
        self.dropped: list[str] = []  # the kinds of which every row is dropped
        self.relabelled: list[str] = []
        self.has_worth = audited is not None
        entries = {entry.id: entry for entry in (audited.entries if audited else ())}
        self.places = {name: place for place, name in enumerate(entries)}  # the worst first
        in_memory = audited.memory.examples if audited else ()
        self.entries = {_name(parsed, e): entries[e.id] for e in in_memory if e.id in entries}
        self.kinds = defaultdict[str, list[str]](list)
        self.reasons = defaultdict[str, list[str]](list)
        for name, entry in self.entries.items():
            if entry.remove:
                self.kinds[name].append(_HARMFUL)
        for finding in labels.findings if labels else ():
            self.kinds[finding.where].append(finding.kind)
            self.reasons[finding.where].append(f"{finding.kind}: {finding.reason}")

    def listed(self, query: str) -> list[str]:
        """The rows that match; or all, by their worth, their findings and their doubt."""
        if query:
            return matching(
                (
                    Content(name, " ".join((example.input, *example.targets)))
                    for name, example in self.examples.items()
                ),
                query,
            )

        def rank(name: str) -> tuple[int, bool, float]:
            entry = self.entries.get(name)
            doubt = self.judged[name].score if name in self.judged else None
            place = self.places[entry.id] if entry else len(self.places)
            return place, name not in self.kinds, -(doubt or 0)

        return sorted(self.examples, key=rank)

    def row(self, name: str) -> Cells:
        example = self.examples[name]
        cells = self._editable(name)
        if self.has_worth:
            entry = self.entries.get(name)
            cells |= {"Worth": entry and entry.worth, "Broke": entry and len(entry.broke)}
        finding = self.judged.get(name)
        if self.judged:
            cells |= {
                "Doubt": finding and round(finding.score or 0, 2),
                "Suggested": finding and finding.suggested,
            }
        if example.targets and not self.labels:
            cells["Text"] = example.targets[0]
        cells["Where"] = example.origin
        if self.reasons:
            cells["Finding"] = "; ".join(self.reasons.get(name, ()))
        if self.judged:
            cells["Nearest rows"] = " | ".join(finding.neighbors if finding else ())
        return cells

    def edit(self, name: str, cells: Cells) -> None:
        edited = self.by_hand.get(name, {}) | cells
        usual = self._usual(name) | {"Drop": self._usual(name, edited.get("Label"))["Drop"]}
        self.by_hand[name] = {key: cell for key, cell in edited.items() if cell != usual.get(key)}

    def fixes(self) -> dict[str, str | None]:
        """By row, a new label, or None to drop it."""
        fixes: dict[str, str | None] = {}
        for name in {*self.kinds, *self.by_hand} & self.examples.keys():
            cells = self._editable(name)
            if cells["Drop"]:
                fixes[name] = None
            elif self.labels and cells["Label"] != self.examples[name].targets[0]:
                fixes[name] = cells["Label"]
        return fixes

    def _usual(self, name: str, label: str | None = None) -> Cells:
        """The editable cells, as the choices above the table set them, and this `label`.

        A row that has a new label is mended, so no choice above drops it.
        """
        kinds = set(self.kinds.get(name, ()))
        is_dropped = not kinds.isdisjoint(self.dropped)
        if not self.labels:
            return {"Drop": is_dropped}
        given = self.examples[name].targets[0]
        chosen = given if kinds.isdisjoint(self.relabelled) else self.judged[name].suggested
        label = label or chosen
        return {"Label": label, "Drop": is_dropped and label == given}

    def _editable(self, name: str) -> Cells:
        """A label that was given under another label column may not be one of these."""
        edited = self.by_hand.get(name, {}).items()
        fitting = {key: cell for key, cell in edited if key == "Drop" or cell in self.labels}
        return self._usual(name, fitting.get("Label")) | fitting


def _name(parsed: ParsedDataset, example: Example) -> str:
    """A row's line or file. A page has several passages, so those go by their ids."""
    return example.id if parsed.task == QUESTIONS.name else example.origin


def _kinds(label: str, kinds: list[str], key: str, usual: list[str]) -> list[str]:
    if not kinds:
        return []
    chosen = [kind for kind in user_state.mine().get(key, usual) if kind in kinds]
    bound = user_state.bound(key, chosen, kinds)
    st.multiselect(label, kinds, chosen, placeholder="Choose a kind", **bound)
    return chosen


def _edits_by_hand(source: Source, parsed: ParsedDataset) -> dict[str, Cells]:
    """By row. If the file itself was changed, each moves to where its example is now."""
    key = ("fixes", parsed.table and parsed.table.grid.sheet)
    changed = source.path.stat().st_mtime_ns
    by_hand: dict[str, Cells]
    then, earlier, by_hand = source.work.get(key, (changed, [], {}))
    if then != changed:
        now = {(e.input, e.targets): _name(parsed, e) for e in parsed.examples}
        moved = {_name(parsed, e): now.get((e.input, e.targets), "") for e in earlier}
        by_hand = {moved[name]: cells for name, cells in by_hand.items() if moved.get(name)}
    source.work[key] = changed, parsed.examples, by_hand
    return by_hand

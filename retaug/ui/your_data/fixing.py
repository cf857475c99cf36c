"""The audit's table, in which any row can be dropped or labelled anew."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import streamlit as st

from retaug.data.dataset import Example
from retaug.data.formats.parsed import ParsedDataset
from retaug.studies.audit import Audit, Finding
from retaug.ui import show, user_state

Fixes = dict[str, str | None]  # by origin: a new label, or None to drop the example
_SHOWN, _PHOTOS = 500, 100
_MENDABLE = ("disputed label", "conflicting labels")


def fixes(
    parsed: ParsedDataset,
    audit: Audit,
    by_hand: dict[str, dict[str, Any]],
    key: str,
    shown: Callable[[Example], dict[str, str]],
) -> Fixes:
    """`by_hand` keeps the cells that were edited, which the editor forgets when its rows change."""
    counts, found = (
        Counter(one.kind for one in audit.findings),
        defaultdict[str, list[Finding]](list),
    )
    for finding in audit.findings:
        found[finding.where].append(finding)
    show.quiet(
        ", ".join(f"{kind}: {n:,}" for kind, n in counts.items()) or "The audit found nothing."
    )
    with show.row():
        dropped = _kinds("Drop every", list(counts), f"drop-{key}")
        mendable = [kind for kind in _MENDABLE if kind in counts]
        mended = _kinds("Take the suggested label for every", mendable, f"mend-{key}")
        query = user_state.text(
            "Find a row", f"find-{key}", placeholder="Words, or line 12", width=220
        )
    examples, ranked = (
        {e.origin: e for e in parsed.examples},
        {one.where: one for one in audit.ranking},
    )

    def usual(where: str) -> dict[str, Any]:
        kinds = {finding.kind for finding in found.get(where, ())}
        cells: dict[str, Any] = {"Drop": not kinds.isdisjoint(dropped)}
        if where in ranked:
            own = examples[where].targets[0]
            cells["Label"] = own if kinds.isdisjoint(mended) else ranked[where].suggested
        return cells

    def row(where: str) -> dict[str, Any]:
        one, reasons = ranked.get(where), (f"{f.kind}: {f.reason}" for f in found.get(where, ()))
        return {
            **usual(where) | by_hand.get(where, {}),
            **({"Suggested": one.suggested, "Doubt": one.score} if one else {}),
            "Where": where,
            **shown(examples[where]),
            "Finding": "; ".join(reasons),
            **({"Nearest rows": " | ".join(one.neighbors)} if one else {}),
            **({} if one else {"Text": examples[where].targets[0]}),
        }

    def keep() -> None:
        for number, cells in st.session_state[editor]["edited_rows"].items():
            where = listed[int(number)]
            edited = (by_hand.get(where, {}) | cells).items()
            by_hand[where] = {name: cell for name, cell in edited if cell != usual(where)[name]}

    words, order = query.strip().casefold(), dict.fromkeys([*ranked, *found, *examples])
    listed = [w for w in order if words == w.casefold() or words in examples[w].input.casefold()]
    listed = sorted(listed, key=lambda w: w not in found)[: _PHOTOS if parsed.photos else _SHOWN]
    rows, labels = (
        list(map(row, listed)),
        sorted({e.targets[0] for e in examples.values() if ranked}),
    )
    st.data_editor(
        rows,
        key=(editor := f"{key}-{hash(repr((dropped, mended, query)))}"),
        on_change=keep,
        hide_index=True,
        disabled=(
            "Suggested",
            "Doubt",
            "Where",
            "Finding",
            "Example",
            "Photo",
            "Text",
            "Nearest rows",
        ),
        row_height=72 if parsed.photos else None,
        column_config={
            "Label": st.column_config.SelectboxColumn(options=labels, required=True),
            "Doubt": st.column_config.ProgressColumn(format="percent", max_value=1, width="small"),
            "Example": st.column_config.TextColumn(width="large"),
            "Photo": st.column_config.ImageColumn(),
        },
    )
    final = {where: usual(where) | by_hand.get(where, {}) for where in {*found, *by_hand}}
    chosen = {
        where: None if cells["Drop"] else cells["Label"]
        for where, cells in final.items()
        if cells["Drop"] or (where in ranked and cells["Label"] != examples[where].targets[0])
    }
    drops = sum(label is None for label in chosen.values())
    st.caption(
        f"{len(rows):,} of {len(examples):,} rows are listed, findings and doubtful ones first. "
        f"To drop: {drops:,}. Labelled anew: {len(chosen) - drops:,}."
    )
    return chosen


def _kinds(label: str, kinds: list[Any], key: str) -> list[str]:
    if not kinds:
        return []
    return st.multiselect(label, kinds, placeholder="Choose a kind", **user_state.bound(key, []))

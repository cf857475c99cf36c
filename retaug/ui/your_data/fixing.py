"""The audit's table, in which any row can be dropped or labelled anew."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import streamlit as st

from retaug.data.dataset import Example
from retaug.data.formats.parsed import ParsedDataset
from retaug.own_data.audit import Audit, Finding
from retaug.retrieval.catalog import Content, matching
from retaug.ui import show, user_state

Fixes = dict[str, str | None]  # by origin: a new label, or None to drop the example
_SHOWN, _PHOTOS = 500, 100
_RELABELLED = ("disputed label", "conflicting labels")


def fixes(
    parsed: ParsedDataset,
    audit: Audit,
    by_hand: dict[str, dict[str, Any]],
    key: str,
    shown: Callable[[Example], dict[str, str]],
) -> Fixes:
    """`by_hand` keeps each row's edited cells, which the editor forgets when its rows change."""
    counts = Counter(one.kind for one in audit.findings)
    found = defaultdict[str, list[Finding]](list)
    for finding in audit.findings:
        found[finding.where].append(finding)
    show.quiet(
        ", ".join(f"{kind}: {n:,}" for kind, n in counts.items()) or "The audit found nothing."
    )
    with show.row():
        dropped = _kinds("Drop every", list(counts), f"drop-{key}")
        with_suggestion = [kind for kind in _RELABELLED if kind in counts]
        relabelled = _kinds("Take the suggested label for every", with_suggestion, f"relabel-{key}")
        query = user_state.text(
            "Find a row", f"find-{key}", placeholder="Words, or line 12", width=220
        )
    examples = {example.origin: example for example in parsed.examples}
    ranked = {one.where: one for one in audit.ranking}
    labels = sorted({example.targets[0] for example in parsed.examples if ranked})

    def usual(where: str) -> dict[str, Any]:
        kinds = {finding.kind for finding in found.get(where, ())}
        cells: dict[str, Any] = {"Drop": not kinds.isdisjoint(dropped)}
        if where in ranked:
            own = examples[where].targets[0]
            cells["Label"] = own if kinds.isdisjoint(relabelled) else ranked[where].suggested
        return cells

    def cells_of(where: str) -> dict[str, Any]:
        """A label that was given under another label column may not be one of these."""
        edited = by_hand.get(where, {}).items()
        return usual(where) | {name: c for name, c in edited if name == "Drop" or c in labels}

    def row(where: str) -> dict[str, Any]:
        one, reasons = ranked.get(where), (f"{f.kind}: {f.reason}" for f in found.get(where, ()))
        return {
            **cells_of(where),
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
            by_hand[where] = {name: cell for name, cell in edited if cell != usual(where).get(name)}

    listed = sorted(dict.fromkeys([*ranked, *found, *examples]), key=lambda w: w not in found)
    if query.strip():
        texts = (Content(w, " ".join((e.input, *e.targets))) for w, e in examples.items())
        listed = matching(texts, query)
    listed = listed[: _PHOTOS if parsed.photos else _SHOWN]
    rows = list(map(row, listed))
    st.data_editor(
        rows,
        key=(editor := f"{key}-{hash(repr((dropped, relabelled, listed, labels)))}"),
        on_change=keep,
        hide_index=True,
        disabled=[name for one in rows[:1] for name in one if name not in ("Drop", "Label")],
        row_height=72 if parsed.photos else None,
        column_config={
            "Label": st.column_config.SelectboxColumn(options=labels, required=True),
            "Doubt": st.column_config.ProgressColumn(format="percent", max_value=1, width="small"),
            "Example": st.column_config.TextColumn(width="large"),
            "Photo": st.column_config.ImageColumn(),
        },
    )
    final = {where: cells_of(where) for where in {*found, *by_hand} if where in examples}
    chosen = {
        where: None if cells["Drop"] else cells["Label"]
        for where, cells in final.items()
        if cells["Drop"] or (where in ranked and cells["Label"] != examples[where].targets[0])
    }
    drops = sum(label is None for label in chosen.values())
    first = "best match" if query.strip() else "findings and doubtful ones"
    st.caption(
        f"{len(rows):,} of {len(examples):,} rows are listed, {first} first. "
        f"To drop: {drops:,}. Labelled anew: {len(chosen) - drops:,}."
    )
    return chosen


def _kinds(label: str, kinds: list[Any], key: str) -> list[str]:
    if not kinds:
        return []
    bound = user_state.bound(key, [])
    st.session_state[key] = [kind for kind in st.session_state[key] if kind in kinds]
    return st.multiselect(label, kinds, placeholder="Choose a kind", **bound)

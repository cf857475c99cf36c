"""From a user's file to a collection: read it, audit it, fix it, and start its study."""

from collections import Counter
from pathlib import Path
from typing import Any

import streamlit as st

from retaug.data.formats.intake import Intake
from retaug.data.formats.layouts import take_in
from retaug.data.formats.tables import TableOptions
from retaug.store.shared import load_shared
from retaug.studies import jobs
from retaug.studies.audit import Finding, audit
from retaug.tasks import TASKS
from retaug.training.preparation import Setup, claim, own_name, prepare
from retaug.training.recording import draw_map
from retaug.ui import access, address, navigation, show
from retaug.ui.views import VIEWS
from retaug.ui.your_data import uploads

Fixes = dict[str, str | None]


def bring() -> None:
    st.caption(
        "A labelled table (CSV, TSV, XLSX, JSON Lines, Parquet), or a zip: a folder of text files "
        "for each class, photos with their captions, or Java sources."
    )
    if not (found := uploads.source("Your table or zip", "data")):
        return
    path, on_server = found
    options = uploads.options(path, ("text", "label", "split", "group"), "data")
    state = _state(path, options, on_server)
    intake, dataset = state["intake"], state["dataset"]
    show.notice(TASKS[intake.task].summary(dataset))
    if not intake.table or path.suffix.lower() == ".zip" or path.is_dir():  # not yet previewed
        first = intake.examples[:: len(intake.examples) // 5]
        st.dataframe([{"Input": e.input[:300], "Target": e.targets[0]} for e in first])
    uploads.skipped(intake.skipped, intake.notes)

    show.section("Look, with no training", "Finds duplicates, leaks, disputed labels and outliers.")
    if "findings" not in state and st.button("Audit the data"):
        with st.spinner("Encoding every example", show_time=True):
            state["findings"] = audit(dataset)
        st.rerun()
    cleaned = intake.fixed(_fixes(state, intake) if "findings" in state else {})
    if VIEWS[TASKS[intake.task]].exports_table:
        show.download("The cleaned table", cleaned.to_csv, f"{dataset.name}-cleaned.csv")

    show.section(
        "Does retrieval help here?",
        "A study trains with and without retrieval over three seeds, on the data as cleaned "
        "above, beside cheap rivals.",
    )
    if not access.is_allowed():
        show.notice(access.OFF)
        return
    with st.container(horizontal=True):
        study = st.button("Run the study", type="primary")
        browse = st.button("Only browse its memory")
        with st.popover("Settings", icon=":material/tune:"):
            vectors = st.text_input("Your own fastText vectors (the path of a .bin or .vec file)")
    if not (study or browse):
        return
    setup = Setup(vectors=access.typed_path(vectors) if vectors.strip() else None)
    with st.spinner("Building the memory", show_time=True):
        # Where it can, the study's own process builds the memory, so that a reload loses nothing.
        build = prepare if browse or setup.vectors else claim
        collection = build(TASKS[intake.task].split(cleaned, dataset.name), setup)
        if browse:
            draw_map(collection, load_shared(collection)[1])
            st.switch_page(navigation.page("neighbors"), query_params={"dataset": collection.name})
    jobs.start(collection)
    address.put(view="studies", dataset=collection.name)
    st.rerun()


def _state(path: Path, options: TableOptions, on_server: bool) -> dict[str, Any]:
    """Reads the data once for each file and way of reading it."""
    key = (path, path.stat().st_mtime_ns, options)
    if st.session_state.get("own-data", {}).get("key") != key:
        with st.spinner("Reading"):
            intake = take_in(path, options, beside=on_server)
            dataset = TASKS[intake.task].split(intake, own_name(path.resolve().stem))
        st.session_state["own-data"] = {"key": key, "intake": intake, "dataset": dataset}
    state: dict[str, Any] = st.session_state["own-data"]
    return state


def _fixes(state: dict[str, Any], intake: Intake) -> Fixes:
    findings: list[Finding] = state["findings"]
    if not findings:
        show.notice("The audit found nothing.")
        return {}
    counts = Counter(finding.kind for finding in findings)
    show.quiet(", ".join(f"{kind}: {count:,}" for kind, count in counts.items()))
    examples = {example.origin: example for example in intake.examples}
    labelled = state["dataset"].has_labels
    reasons: dict[str, list[Finding]] = {}
    for finding in findings:
        reasons.setdefault(finding.where, []).append(finding)
    dropped = st.multiselect(
        "Drop every", list(counts), placeholder="Choose a kind, or tick rows below"
    )
    rows = [
        {
            "Drop": any(finding.kind in dropped for finding in found),
            **({"Label": examples[where].targets[0]} if labelled else {}),
            "Where": where,
            "Finding": "; ".join(f"{finding.kind}: {finding.reason}" for finding in found),
            "Example": examples[where].input[:300] if labelled else examples[where].targets[0],
        }
        for where, found in reasons.items()
    ]
    # The editor forgets its edits whenever its rows change, so they are kept here.
    by_hand, key = state.setdefault("by_hand", {}), f"fixes-{id(state)}"
    rows = [row | by_hand.get(number, {}) for number, row in enumerate(rows)]

    def keep() -> None:
        for number, cells in st.session_state[key]["edited_rows"].items():
            by_hand.setdefault(int(number), {}).update(cells)

    labels = sorted({e.targets[0] for e in intake.examples}) if labelled else []
    st.data_editor(
        rows,
        key=key,
        on_change=keep,
        hide_index=True,
        column_config={"Label": st.column_config.SelectboxColumn(options=labels, required=True)},
        disabled=("Where", "Finding", "Example"),
    )
    return {
        str(row["Where"]): None if row["Drop"] else str(row["Label"])
        for row in rows
        if row["Drop"] or "Label" in row
    }

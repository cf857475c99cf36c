"""From a user's file to a collection: read it, audit it, fix it, and start its study."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import streamlit as st

from retaug.data.dataset import Dataset, Example
from retaug.data.formats.intake import Intake
from retaug.data.formats.layouts import take_in
from retaug.data.formats.photos import read_photo
from retaug.data.formats.tables import Role, TableOptions
from retaug.errors import RetaugError
from retaug.files import digest
from retaug.plots.markup import data_uri, shrunk
from retaug.store.shared import load_shared
from retaug.studies import jobs
from retaug.studies.audit import Finding, audit
from retaug.tasks import TASKS
from retaug.training.preparation import Setup, claim, own_name, prepare
from retaug.training.recording import draw_map
from retaug.ui import access, address, desk, navigation, show
from retaug.ui.views import VIEWS
from retaug.ui.your_data import uploads

Fixes = dict[str, str | None]


def bring() -> None:
    st.caption(
        "A labelled table (CSV, TSV, XLSX, JSON Lines, Parquet), or a zip or tar file: a folder of "
        "text files for each class, photos with their captions, or Java sources."
    )
    if not (found := uploads.source("Your table or zip", "data")):
        return
    path, on_server = found
    options = uploads.options(path, get_args(Role), "data")
    state = _state(path, options, on_server)
    intake, dataset = state["intake"], state["dataset"]
    _what_was_read(intake, dataset)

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
            vectors = desk.text(
                "Your own fastText vectors (the path of a .bin or .vec file)",
                "vectors",
            )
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


def _what_was_read(intake: Intake, dataset: Dataset) -> None:
    task, summary = TASKS[intake.task], intake.summary()
    lead = f"Check this before you train. The task is to {'write' if task.writes else 'choose'}"
    show.section("What was read", f"{lead} a {task.output_noun} for each {VIEWS[task].noun}.")
    show.notice(task.summary(dataset))
    for sentence in summary.columns:
        show.quiet(sentence)
    left, right = st.columns([1, 2]) if summary.labels else (None, st.container())
    if left:
        counts = [{"Label": label, "Examples": count} for label, count in summary.labels.items()]
        left.dataframe(counts, hide_index=True)
    rows = [
        {
            "Where": e.origin,
            **_shown(dataset, e),
            task.output_noun.capitalize(): " | ".join(e.targets),
        }
        for e in summary.examples
    ]
    right.dataframe(rows, hide_index=True, **_table_style(dataset))
    uploads.skipped(summary.skipped, summary.notes)


def _shown(dataset: Dataset, example: Example) -> dict[str, str]:
    if not dataset.photo_folder:
        return {"Example": example.input[:300]}
    with suppress(RetaugError):  # it may have been moved since it was read
        return {"Photo": data_uri(shrunk(read_photo(dataset.source(example)), 128))}
    return {}


def _table_style(dataset: Dataset, **columns: Any) -> dict[str, Any]:
    columns["Photo"] = st.column_config.ImageColumn()
    return {"column_config": columns, "row_height": 72 if dataset.photo_folder else None}


def _state(path: Path, options: TableOptions, on_server: bool) -> dict[str, Any]:
    """Reads the data once for each file and way of reading it."""
    key = (path, path.stat().st_mtime_ns, options)
    if desk.mine().get("own-data", {}).get("key") != key:
        with st.spinner("Reading"):
            intake = take_in(path, options, beside=on_server)
            dataset = TASKS[intake.task].split(intake, own_name(path.resolve().stem))
        desk.mine()["own-data"] = {"key": key, "intake": intake, "dataset": dataset}
    state: dict[str, Any] = desk.mine()["own-data"]
    return state


def _fixes(state: dict[str, Any], intake: Intake) -> Fixes:
    findings: list[Finding] = state["findings"]
    if not findings:
        show.notice("The audit found nothing.")
        return {}
    counts = Counter(finding.kind for finding in findings)
    show.quiet(", ".join(f"{kind}: {count:,}" for kind, count in counts.items()))
    examples = {example.origin: example for example in intake.examples}
    dataset = state["dataset"]
    labelled = dataset.has_labels
    reasons: dict[str, list[Finding]] = {}
    for finding in findings:
        reasons.setdefault(finding.where, []).append(finding)
    if "shown" not in state:  # photos are slow to read, so only once
        state["shown"] = {where: _shown(dataset, examples[where]) for where in reasons}
    key = f"fixes-{digest(repr(state['key']))}"
    hint = "Choose a kind, or tick rows below"
    dropped = st.multiselect(
        "Drop every", list(counts), placeholder=hint, **desk.bound(f"drop-{key}", [])
    )
    rows = [
        {
            "Drop": any(finding.kind in dropped for finding in found),
            **({"Label": examples[where].targets[0]} if labelled else {}),
            "Where": where,
            "Finding": "; ".join(f"{finding.kind}: {finding.reason}" for finding in found),
            **state["shown"][where],
            **({} if labelled else {"Text": examples[where].targets[0]}),
        }
        for where, found in reasons.items()
    ]
    # The editor forgets its edits whenever its rows change, so they are kept here.
    by_hand = state.setdefault("by_hand", {})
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
        disabled=("Where", "Finding", "Example", "Photo", "Text"),
        **_table_style(
            dataset, Label=st.column_config.SelectboxColumn(options=labels, required=True)
        ),
    )
    return {
        str(row["Where"]): None if row["Drop"] else str(row["Label"])
        for row in rows
        if row["Drop"] or "Label" in row
    }

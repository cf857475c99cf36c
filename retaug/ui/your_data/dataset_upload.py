"""From a user's file to a collection: read it, audit it, fix it, and start its study."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, get_args

import streamlit as st

from retaug.common.errors import RetaugError
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.photos import read_photo
from retaug.data.formats.tables import Role
from retaug.own_data import jobs
from retaug.own_data.audit import audit
from retaug.plots.style import data_uri, shrunk
from retaug.store.checkpoints import load_shared
from retaug.tasks import TASKS
from retaug.training.preparation import Setup, claim, own_name, prepare
from retaug.training.recording import draw_map
from retaug.ui import access, navigation, query_params, show, uploads, user_state
from retaug.ui.views import VIEWS
from retaug.ui.your_data import fixing


def bring() -> None:
    st.caption(
        "A labelled table (CSV, TSV, XLSX, JSON Lines, Parquet), or a zip or tar file: a folder of "
        "text files for each class, photos with their captions, or Java sources."
    )
    if not (source := uploads.source("Your table or zip", "data")):
        return
    options = uploads.options(source, source.path, get_args(Role))
    original = uploads.parse(source, options)
    dataset, shown = _split(source, original)
    _what_was_read(original, dataset)
    parsed = uploads.merged_if_wished(source, original)

    show.section("Look for faults", "Ranks the labels by doubt, and finds duplicates and outliers.")
    if "audits" not in source.work and st.button("Audit the data"):
        source.work["audits"] = {}
        st.rerun()
    if (audits := source.work.get("audits")) is not None:
        # Another way of reading gets an audit of its own. The fixes are of rows, and so go on.
        if (reading := uploads.fingerprint(original)) not in audits:
            with st.spinner("Encoding every example", show_time=True):
                audits[reading] = audit(dataset)
        by_hand = _fixes_by_hand(source, original, options.sheet)
        parsed = parsed.fixed(fixing.fixes(parsed, audits[reading], by_hand, source.key, shown))
    if VIEWS[TASKS[parsed.task]].exports_table:
        name = f"{dataset.name}-cleaned{parsed.suffix}"
        show.download("The cleaned table", partial(parsed.written, original), name)
        show.guarded_cells(parsed.written_cells(original))
        if parsed.table and parsed.table.grid.sheet:
            show.quiet(
                f"It holds only the sheet {parsed.table.grid.sheet!r}, with values in place of "
                "formulas. Other sheets, charts and colors are left out, so keep your workbook."
            )

    show.section(
        "Does retrieval help here?",
        "A study trains with and without retrieval, beside simple baselines, on the data as "
        "cleaned above. It ends with a model to use.",
    )
    if not access.is_owner():
        show.notice(access.OWNER_ONLY)
        return
    with st.container(horizontal=True):
        study = st.button("Run the study", type="primary")
        browse = st.button("Only browse its memory")
        with st.popover("Settings", icon=":material/tune:"):
            vectors = user_state.text(
                "Your own fastText vectors (the path of a .bin or .vec file)",
                "vectors",
            )
    if not (study or browse):
        return
    setup = Setup(vectors=access.typed_path(vectors) if vectors.strip() else None)
    with st.spinner("Building the memory", show_time=True):
        # Where it can, the study's own process builds the memory, so that a reload loses nothing.
        build = prepare if browse or setup.vectors else claim
        collection = build(TASKS[parsed.task].split(parsed, dataset.name), setup)
        if browse:
            draw_map(collection, load_shared(collection).memory)
            st.switch_page(navigation.page("neighbors"), query_params={"dataset": collection.name})
    jobs.start(collection)
    query_params.put(view="studies", dataset=collection.name)
    st.rerun()


def _fixes_by_hand(
    source: uploads.Source, parsed: ParsedDataset, sheet: str | None
) -> dict[str, dict[str, Any]]:
    """By line. If the file itself was changed, each moves to where its example is now."""
    key, changed = ("fixes", sheet), source.path.stat().st_mtime_ns
    by_hand: dict[str, dict[str, Any]]
    then, earlier, by_hand = source.work.get(key, (changed, [], {}))
    if then != changed:
        now = {(e.input, e.targets): e.origin for e in parsed.examples}
        moved = {e.origin: now[e.input, e.targets] for e in earlier if (e.input, e.targets) in now}
        by_hand = {moved[where]: cells for where, cells in by_hand.items() if where in moved}
    source.work[key] = changed, parsed.examples, by_hand
    return by_hand


def _what_was_read(parsed: ParsedDataset, dataset: Dataset) -> None:
    task, summary = TASKS[parsed.task], parsed.summary()
    lead = f"Check this before you train. The task is to {'write' if task.writes else 'choose'}"
    show.section("What was read", f"{lead} a {task.output_noun} for each {VIEWS[task].noun}.")
    show.notice(task.summary(dataset))
    show.lines(summary.columns)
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
    photos, height = {"Photo": st.column_config.ImageColumn()}, 72 if parsed.photos else None
    right.dataframe(rows, hide_index=True, column_config=photos, row_height=height)
    uploads.skipped(summary.skipped, summary.notes)


def _shown(dataset: Dataset, example: Example) -> dict[str, str]:
    if not dataset.photo_folder:
        return {"Example": example.input[:300]}
    with suppress(RetaugError):  # it may have been moved since it was read
        return {"Photo": data_uri(shrunk(read_photo(dataset.source(example)), 128))}
    return {}


def _split(
    source: uploads.Source, parsed: ParsedDataset
) -> tuple[Dataset, Callable[[Example], dict[str, str]]]:
    """Once for each reading. Also gives its examples' cells, cached as photos are slow to read."""
    if source.work.get("split", [None])[0] is not parsed:
        with st.spinner("Reading"):
            dataset = TASKS[parsed.task].split(parsed, own_name(source.path.resolve().stem))
        source.work["split"] = parsed, dataset, cache(partial(_shown, dataset))
    _, dataset, shown = source.work["split"]
    return dataset, shown

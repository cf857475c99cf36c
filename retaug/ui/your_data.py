"""The Your data page, from a user's file to its study: read it, audit it and mend it."""

from collections import Counter, defaultdict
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
from retaug.own_data.audit import Audit, Finding, audit
from retaug.plots.style import data_uri, shrunk
from retaug.retrieval.catalog import Content, matching
from retaug.tasks import TASKS
from retaug.training.preparation import own_name
from retaug.ui import access, navigation, query_params, show, uploads, user_state
from retaug.ui.views import VIEWS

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
    chosen = [kind for kind in user_state.mine().get(key, []) if kind in kinds]
    bound = user_state.bound(key, chosen, kinds)
    st.multiselect(label, kinds, chosen, placeholder="Choose a kind", **bound)
    return chosen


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
        parsed = parsed.fixed(fixes(parsed, audits[reading], by_hand, source.key, shown))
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
    vectors_path = access.typed_path(vectors) if vectors.strip() else None
    with st.spinner("Building the memory", show_time=True):
        if browse:
            collection = jobs.browsable(parsed, dataset.name, vectors_path)
            st.switch_page(navigation.page("neighbors"), query_params={"dataset": collection.name})
        collection = jobs.start_on(parsed, dataset.name, vectors_path)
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
    task = TASKS[parsed.task]
    summary = parsed.summary()
    job = f"a {task.output_noun} for each {VIEWS[task].noun}"
    show.section("What was read", f"Check this before you train. A model is to give {job}.")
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

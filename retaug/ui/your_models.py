"""The parts of Your data that train or run models: a study, a test, and a batch to score."""

import shutil
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from retaug import Model, plots
from retaug.data.formats.layouts import opened
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import TableOptions
from retaug.evaluation.conditions import control
from retaug.evaluation.experiment import Case, Experiment, experiment_on, scored_examples
from retaug.evaluation.intervals import Interval
from retaug.evaluation.metrics import LOWER_IS_BETTER, TITLES
from retaug.own_data import jobs, managing
from retaug.own_data.batch import attempt, result_row
from retaug.own_data.verdicts import read_study
from retaug.plots.scores import training_curves
from retaug.plots.style import clipped
from retaug.store.cards import CARD, AnyCard, Card
from retaug.store.collections import OWN, Collection, collections
from retaug.tasks import REVIEWS
from retaug.tasks.task import Task
from retaug.ui import (
    access,
    external_models,
    gallery,
    inputs,
    memory_picker,
    navigation,
    pickers,
    query_params,
    results,
    session,
    show,
    uploads,
    user_state,
)
from retaug.ui.views import VIEWS


def pick_model() -> AnyCard:
    """A box for one of the models that can answer a batch."""
    tasks = (task for task, view in VIEWS.items() if view.batch)
    offered = pickers.ranked(external_models.with_ours(), *tasks)
    pickers.missing_models(offered, query_params.get("model"))
    usual = _own_model(pickers.cards()) or REVIEWS.default_model
    return pickers.model(offered, default=usual, width=520)


def _own_model(offered: dict[str, Card]) -> str | None:
    """The one to use of the dataset that the user trained on last."""
    trained = [card for card in offered.values() if card.data.source == OWN and card.scores]
    if not trained:
        return None
    latest = max(trained, key=lambda card: (card.folder / CARD).stat().st_mtime).data
    if study := read_study(latest):
        return study.models[study.recommended]
    of_latest = [card for card in trained if card.data.name == latest.name]
    return max(of_latest, key=lambda card: card.validation_score).name


def start_study(parsed: ParsedDataset, name: str) -> None:
    st.caption(
        "A study trains with and without retrieval, beside simple baselines. It ends with a model "
        "to use."
    )
    if not access.is_owner():
        show.notice(access.OWNER_ONLY)
        return
    label = "Your own fastText vectors, if you have any (the path of a .bin or .vec file)"
    typed = user_state.text(label, "vectors")
    with show.row():
        runs = st.button("Run the study", type="primary")
        browses = st.button("Only browse its memory")
    if not (runs or browses):
        return
    vectors = access.typed_path(typed) if typed.strip() else None
    with st.spinner("Building the memory", show_time=True):
        if browses:
            collection = jobs.browsable(parsed, name, vectors)
            st.switch_page(navigation.page("neighbors"), query_params={"dataset": collection.name})
        collection = jobs.start_on(parsed, name, vectors)
    query_params.put(view="studies", dataset=collection.name)
    st.rerun()


def studies() -> None:
    """Watching, cancelling, resuming and deleting a study, and taking its models away."""
    names = [name for name, collection in collections().items() if collection.source == OWN]
    if not access.is_owner() or not names:
        show.notice("No study was started yet." if access.is_owner() else access.OWNER_ONLY)
        return
    collection = pickers.dataset(names)
    if jobs.is_running(collection):
        _watch(collection)
        return
    if study := read_study(collection):
        results.verdict(study)
        best = study.models[study.recommended]
        navigation.link(
            VIEWS[collection.task].page, f"Try your model, {show.literal(best)}", model=best
        )
        navigation.link("your_data", "Score a batch with it", view="score", model=best)
        navigation.link("results", "Open the results", dataset=collection.name)
        if "accuracy" in study.arms[study.recommended]:
            navigation.link(
                "results", "See its errors, class by class", dataset=collection.name, view="classes"
            )
        navigation.link("neighbors", "Browse the memory", dataset=collection.name)
    elif (done := jobs.progress(collection)).epochs_done or jobs.last_message(collection):
        show.notice(f"Stopped. {done.epochs_done} of {done.epochs} epochs are done, and kept.")
        show.quiet(f"Its last message: {show.worded(jobs.last_message(collection)) or 'none'}")
        st.button("Resume", type="primary", on_click=jobs.start, args=(collection,))
    else:
        show.notice("This dataset has no study.")
        st.button("Start one", type="primary", on_click=jobs.start, args=(collection,))
    with show.row():
        if study:
            _exporting(collection)
        _deleting(collection)


def _exporting(collection: Collection) -> None:
    with st.popover("Export the models", icon=":material/download:"):
        show.notice(
            f"The export holds all your {collection.task.examples_noun}, because the models look "
            "up their neighbors among them. Give it only to someone who may see those.",
            "warning",
        )
        name = f"{collection.name}.zip"
        show.download("Download the models and the examples", lambda: _zipped(collection), name)


def _deleting(collection: Collection) -> None:
    ways = {
        "Delete its study and models": managing.delete_models,
        "Delete the whole dataset": managing.delete_dataset,
    }
    with st.popover("Delete", icon=":material/delete:"):
        st.caption("This cannot be undone. The files that you brought stay where they are.")
        for label, delete in ways.items():
            # Keyed by dataset, so that a second click cannot reach the next one.
            if st.button(label, f"remove-{delete.__name__}-{collection.name}"):
                delete(collection)
                jobs.forget(collection)
                query_params.put(dataset=collection.name if collection.folder.exists() else "")
                st.rerun()


@st.fragment(run_every=3)
def _watch(collection: Collection) -> None:
    if not jobs.is_running(collection):
        st.rerun()
    done = jobs.progress(collection)
    left = (
        "" if done.seconds_left is None else f", about {done.seconds_left / 60 + 0.5:.0f} min left"
    )
    st.progress(
        min(done.epochs_done / done.epochs, 1.0),
        f"{done.epochs_done} of {done.epochs} epochs{left}",
    )
    show.quiet(show.worded(jobs.last_message(collection)))
    st.button("Cancel", on_click=jobs.cancel, args=(collection,))
    st.caption("It goes on if you close this page. Cancelling keeps every finished epoch.")
    if done.curves:
        show.figure(training_curves(done.curves, "validation", "Validation score"), "curves")


def _zipped(collection: Collection) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        copy = managing.export(collection, Path(folder))
        return Path(shutil.make_archive(f"{folder}/all", "zip", folder, copy.name)).read_bytes()


_FAILURES_A_PAGE = 5
_FEW = 50  # examples, for a model that is slow
Rows = list[dict[str, object]]


class _Tested(NamedTuple):
    experiment: Experiment
    score_rows: Callable[[str], Rows]  # by metric; cached, as every interval is a bootstrap


def test_any_model(source: uploads.Source) -> None:
    """Test cases that came without entries: any model answers them, from any memory."""
    with show.row():
        card = pick_model()
        memory_picker.control(card.data)
    options = uploads.options(source, opened(source.path), VIEWS[card.data.task].columns)
    parsed = uploads.parse(source, options)
    uploads.skipped(parsed.skipped, parsed.notes)
    parsed = uploads.merged_if_wished(source, parsed)
    session.note_edits(card.data)
    model = memory_picker.chosen_model(card)
    tested = _test(model, memory_picker.fingerprint(model), parsed, source)
    if tested:
        _failures(model, tested, parsed, source)
        _cases(model, tested)
        if card.neighbors and st.button("Go on in Edit memory", icon=":material/arrow_forward:"):
            if tested.memory:
                memory_picker.use(card.data, tested.memory, source)
            memory = query_params.get("memory")
            address = {"dataset": card.data.name, "model": card.name, "memory": memory}
            st.switch_page(navigation.page("edit_memory"), query_params=address)


def test_folded(model: Model, parsed: ParsedDataset, source: uploads.Source) -> None:
    """The same test, for a model that reads the user's entries."""
    with st.expander("Test the model with more, fewer and wrong neighbors"), show.problems():
        tested = _test(model, model, parsed, source)
        if tested:
            _cases(model, tested)


def _test(
    model: Model, fingerprint: object, parsed: ParsedDataset, source: uploads.Source
) -> Experiment | None:
    """Offers the test, and shows its scores once it has run."""
    size = len(scored_examples(parsed))
    with show.row():
        # A pretrained or wrapped model may take seconds an answer, and gives seven an example.
        usual = size if model.reader.batch_size > 1 else min(size, _FEW)
        slot = f"limit-{source.key}-{size}-{usual}"
        limit = user_state.mine().get(slot, usual)
        bound = user_state.bound(slot, limit)
        st.number_input(f"Examples to try, of {size:,}", 1, size, limit, width=200, **bound)
        start = st.button("Test it, with and without retrieval", type="primary")
    key = ("tested", fingerprint, uploads.fingerprint(parsed), limit)
    if start:
        session.fetch_encoder(model.card.data)
        with st.spinner("Answering every example, with each number of neighbors", show_time=True):
            experiment = experiment_on(model, parsed, limit=limit)
            source.work[key] = _Tested(experiment, cache(partial(_score_rows, experiment)))
    tested: _Tested | None = source.work.get(key)
    if not tested:
        return None
    _left_out(tested.experiment)
    _scores(tested, model)
    return tested.experiment


def _left_out(experiment: Experiment) -> None:
    if skipped := experiment.skipped:
        named = " ".join(f"{where.capitalize()}: {reason}." for where, reason in skipped[:5])
        more = f" And {len(skipped) - 5:,} more." if skipped[5:] else ""
        show.notice(f"Not scored: {len(skipped):,}. {named}{more}", "warning")


def _scores(tested: _Tested, model: Model) -> None:
    experiment = tested.experiment
    memory = " Your table was the memory, and no row retrieved itself." if experiment.memory else ""
    show.section(
        f"Scores on {len(experiment.cases):,} examples",
        "Each has its 95% interval. A difference is paired by example, and is clear only if its "
        f"interval leaves out 0.{memory} {experiment.note}",
    )
    metrics = [name for name in TITLES if name in experiment.scores]
    metric = query_params.choice(
        st.selectbox, "Metric", "metric", metrics, experiment.metric, format_func=_title, width=300
    )
    left, right = st.columns([3, 2], gap="medium")
    with left:
        rows = tested.score_rows(metric)
        signed = {"Against the usual": st.column_config.NumberColumn(format="%+.3f")}
        show.table(rows, "scores", column_config=signed, height="content")
    with right:
        if experiment.by_neighbors:
            show.figure(plots.score_by_neighbors(experiment, metric), "counts")
        if written := experiment.majority_written:
            shared = "most neighbors' label" if model.labels else "a word that most neighbors share"
            show.quiet(
                f"With the usual neighbors, the answer has {shared} {written.value:.0%} of the "
                f"time ({written.low:.0%} to {written.high:.0%})."
            )


def _title(metric: str) -> str:
    return f"{TITLES[metric]} ({'lower' if metric in LOWER_IS_BETTER else 'higher'} is better)"


def _score_rows(experiment: Experiment, metric: str) -> Rows:
    rows: Rows = []
    for condition in experiment.answers:
        score = experiment.interval(condition, metric)
        row = {"Neighbors": _condition_title(condition, experiment.usual)}
        rows.append({**row, TITLES[metric]: score.value, "Interval": _range(score, "z.3f")})
        if condition != experiment.usual:
            change = experiment.difference(condition, metric)
            rows[-1] |= {"Against the usual": change.value, "Its interval": _range(change, "+z.3f")}
    return rows


def _condition_title(condition: int | str, usual: int) -> str:
    if isinstance(condition, str):
        return control(condition).title
    title = f"The {condition} nearest" if condition > 1 else "The nearest" if condition else "None"
    return f"{title}, as usual" if condition == usual else title


def _range(interval: Interval, form: str) -> str:
    return f"({interval.low:{form}} to {interval.high:{form}})"


def _failures(
    model: Model, experiment: Experiment, parsed: ParsedDataset, source: uploads.Source
) -> None:
    task = model.task
    if model.labels:
        failed = [c for c in experiment.cases if c.output.lower() != c.references[0].lower()]
    else:
        failed = [case for case in experiment.cases if (case.gain or 0) < 0]
    if not failed:
        return
    show.section(
        "Where it failed" if model.labels else "Where retrieval hurt",
        "Open one to see the neighbors that it read.",
    )
    reading = uploads.fingerprint(parsed)

    def opened_case(case: Case) -> bytes | str:
        if experiment.memory:
            memory_picker.use(model.card.data, experiment.memory, source)
        return _input(task, case, parsed)

    for case in failed[gallery.pager(len(failed), _FAILURES_A_PAGE, "in all")]:
        with show.row("center", border=True):
            answers = f"Answered: {case.output}. Right answer: {case.references[0]}"
            show.lines([f"{case.where}: {clipped(case.input, 240)}", answers])
            key = f"{reading}-{case.where}"
            inputs.link(task, "Open", key, partial(opened_case, case), model=model.name)


def _input(task: Task, case: Case, parsed: ParsedDataset) -> bytes | str:
    example = next(e for e in parsed.examples if (e.origin or e.id) == case.where)
    return (
        (parsed.photos / example.input).read_bytes() if parsed.photos else task.as_source(example)
    )


def _cases(model: Model, experiment: Experiment) -> None:
    measure = "the true label's probability" if model.labels else "CIDEr"
    order = f"Those that retrieval hurt most come first. The gain is in {measure}."
    show.section("Example by example", order if experiment.usual else "In the file's order.")
    titles = {
        "where": "Where",
        "input": model.task.input_noun.capitalize(),
        "output": "Answer",
        "references": "Right answer",
        "without_retrieval": "Without retrieval",
        "gain": "Gain",
        "far_from_memory": "Far from memory",
    }
    frame = experiment.to_frame()[list(titles)].dropna(axis=1, how="all").rename(columns=titles)
    settings = {
        titles["input"]: st.column_config.TextColumn(width="large"),
        "Gain": st.column_config.NumberColumn(format="%+.3f"),
    }
    show.table(frame.to_dict("records"), "examples", column_config=settings)


def score() -> None:
    """A table, a folder or a zip, answered by any model."""
    with show.row():
        card = pick_model()
        memory_picker.control(card.data)
    task = card.data.task
    view = VIEWS[task]
    if not (source := uploads.source(view.batch, "batch")):
        return
    path = opened(source.path) if view.batch_columns else source.path
    options = TableOptions()
    if view.edit:  # its inputs are text, which has an encoding
        options = uploads.options(source, path, ("text", "title") if view.batch_columns else ())
    read, notes = task.batch(path, options)
    items = list(read)
    uploads.skipped([], notes)
    session.note_edits(card.data)
    model = memory_picker.chosen_model(card)
    key = ("scored", memory_picker.fingerprint(model), hash(repr(items)))
    if st.button(f"Score {len(items):,} inputs", type="primary"):
        session.fetch_encoder(card.data)
        bar = st.progress(0.0)
        rows = []
        for number, item in enumerate(items, 1):
            rows.append(result_row(item, attempt(model, item.source), model.name, model.memory))
            bar.progress(number / len(items))
        source.work[key] = rows
        bar.empty()
    if rows := source.work.get(key, []):
        hidden = () if view.batch_columns else ("input",)  # a path on the server
        show.table([{n: v for n, v in row.items() if n not in hidden} for row in rows], "scored")

"""Testing any model on the user's own examples, with and without retrieval."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import streamlit as st

from retaug import Model, plots
from retaug.data.formats.layouts import opened
from retaug.data.formats.parsed import ParsedDataset
from retaug.evaluation.experiment import Case, Experiment, scored_examples
from retaug.evaluation.intervals import Interval
from retaug.evaluation.metrics import LOWER_IS_BETTER, TITLES
from retaug.evaluation.results import control_title
from retaug.plots.style import clipped
from retaug.tasks.task import Task
from retaug.ui import gallery, inputs, query_params, session, show, uploads, user_state
from retaug.ui.memory import choosing
from retaug.ui.your_data import studies

_FAILURES_A_PAGE, _FEW = 5, 50
Rows = list[dict[str, object]]


class _Tested(NamedTuple):
    experiment: Experiment
    score_rows: Callable[[str], Rows]  # by metric; cached, as every interval is a bootstrap


def evaluate() -> None:
    with show.row():
        card = studies.pick_model()
        choosing.control(card.data)
    task = card.data.task
    if not (source := uploads.source(f"Your {task.examples_noun}: a table or a zip", "test")):
        return
    parsed = uploads.parse(
        source, uploads.options(source, opened(source.path), uploads.roles(task))
    )
    uploads.skipped(parsed.skipped, parsed.notes)
    parsed = uploads.merged_if_wished(source, parsed)
    session.note_edits(card.data)
    model, size = choosing.chosen_model(card), len(scored_examples(parsed))
    with show.row():
        # A pretrained or wrapped model may take seconds an answer, and gives seven an example.
        usual = size if card.family != "external" else min(size, _FEW)
        bound = user_state.bound(f"limit-{source.key}-{size}-{usual}", usual)
        limit = st.number_input(f"Examples to try, of {size:,}", 1, size, width=200, **bound)
        start = st.button("Test it, with and without retrieval", type="primary")
    key = ("tested", choosing.fingerprint(model), uploads.fingerprint(parsed), limit)
    if start:
        session.fetch_encoder(card.data)
        with st.spinner("Answering every example, with each number of neighbors", show_time=True):
            found = model.experiment(parsed, limit=limit)
            source.work[key] = _Tested(found, cache(lambda metric: _score_rows(found, metric)))
    if tested := source.work.get(key):
        _left_out(tested.experiment)
        _scores(tested, task.writes)
        _failures(model, tested.experiment, parsed, source)
        _cases(task, tested.experiment)


def _left_out(experiment: Experiment) -> None:
    if skipped := experiment.skipped:
        named = " ".join(f"{where.capitalize()}: {reason}." for where, reason in skipped[:5])
        more = f" And {len(skipped) - 5:,} more." if skipped[5:] else ""
        show.notice(f"Not scored: {len(skipped):,}. {named}{more}", "warning")


def _scores(tested: _Tested, writes: bool) -> None:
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
            shared = "a word that most neighbors share" if writes else "most neighbors' label"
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
        return control_title(condition)
    title = f"The {condition} nearest" if condition > 1 else "The nearest" if condition else "None"
    return f"{title}, as usual" if condition == usual else title


def _range(interval: Interval, form: str) -> str:
    return f"({interval.low:{form}} to {interval.high:{form}})"


def _failures(
    model: Model, experiment: Experiment, parsed: ParsedDataset, source: uploads.Source
) -> None:
    task = model.task
    if task.writes:
        failed = [case for case in experiment.cases if (case.gain or 0) < 0]
    else:
        failed = [c for c in experiment.cases if c.output.lower() != c.references[0].lower()]
    if not failed:
        return
    show.section(
        "Where retrieval hurt" if task.writes else "Where it failed",
        "Open one to see the neighbors that it read.",
    )
    for case in failed[gallery.pager(len(failed), _FAILURES_A_PAGE, "in all")]:
        with show.row("center", border=True):
            answers = f"Answered: {case.output}. Right answer: {case.references[0]}"
            show.lines([f"{case.where}: {clipped(case.input, 240)}", answers])
            if st.button("Open", f"case-{case.where}", icon=":material/arrow_forward:"):
                if experiment.memory:
                    choosing.use(model.card.data, experiment.memory, source)
                inputs.open_on_page(task, _input(task, case, parsed), model=model.name)


def _input(task: Task, case: Case, parsed: ParsedDataset) -> bytes | str:
    example = next(e for e in parsed.examples if (e.origin or e.id) == case.where)
    return (
        (parsed.photos / example.input).read_bytes() if parsed.photos else task.as_source(example)
    )


def _cases(task: Task, experiment: Experiment) -> None:
    measure = "CIDEr" if task.writes else "the true label's probability"
    order = f"Those that retrieval hurt most come first. The gain is in {measure}."
    show.section("Example by example", order if experiment.usual else "In the file's order.")
    titles = {
        "where": "Where",
        "input": task.input_noun.capitalize(),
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

"""The views of the Results page. They read stored results only, so they open at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import streamlit as st

from retaug.evaluation import comparison, metrics
from retaug.evaluation.intervals import Interval
from retaug.evaluation.results import Results
from retaug.own_data.verdicts import RUN_IT, Study
from retaug.papers import attention
from retaug.papers import published as history
from retaug.papers.published import published_scores
from retaug.plots import scores as drawings
from retaug.plots.style import CATEGORIES
from retaug.pretrained import results as pretrained
from retaug.store.datasets import DatasetCatalog
from retaug.ui import gallery, navigation, query_params, show
from retaug.ui.models import controls
from retaug.ui.models.behavior import behavior
from retaug.ui.models.classes import classes
from retaug.ui.views import VIEWS

_EXAMPLES = 6


def _short(results: Results) -> str:
    return results.name.rpartition("/")[2]


def verdict(study: Study) -> None:
    advice, _, line = study.verdict.partition(RUN_IT)
    show.notice(advice + RUN_IT)
    st.code(line, None, wrap_lines=True)
    with st.expander("The differences behind this verdict"):
        for found in study.comparisons:
            show.quiet(found.summary)


def _metric(models: Sequence[Results]) -> str:
    known, usual = comparison.paired_metrics(*models), models[0].metric
    return query_params.choice(
        st.selectbox, "Metric", "metric", known, usual, format_func=metrics.TITLES.get, width=200
    )


def table(models: Sequence[Results]) -> None:
    st.caption(
        "Click a heading to sort. "
        + (
            "The scores are cross-validated: each row was answered by a model trained without it."
            if models[0].data.cross_validated
            else "Each row is the stored weights on the test split."
        )
    )
    trained = [one.scores for one in models if one.card]
    # Hidden states has the measures that only some models have, which would leave holes here.
    shown = [m for m in metrics.TITLES if any(m in scores for scores in trained)]
    shown = [m for m in shown if m not in metrics.EXPOSURE or m == "d_pw"]
    _scores({one: one.scores for one in models}, shown, "scores")
    if "d_pw" in shown:
        navigation.link(
            "hidden_states", "d_pw is the gap between the states of training and of use",
            dataset=models[0].data.name,
        )  # fmt: skip
    if unseen := {one: s for one in models if (s := metrics.on_unseen(one.scores))}:
        new = models[0].columns["unseen"]
        show.section(
            "On new comments only",
            f"{len(new) - new.sum():,} of the {len(new):,} test comments also occur in training, "
            "which flatters retrieval. These are the scores on the others.",
        )
        _scores(unseen, shown, "scores-new")
    if published := {one: s for one in models if (s := published_scores(one))}:
        show.section("As published", "The papers' own figures, each of one run.")
        _scores(published, list(metrics.TITLES), "scores-published")

    if len(found := history.systems(models)) > 1:
        verdict, published_beside = _history(found, [one.digest for one in found.values()])
        show.section("The systems that ARNet is compared with", verdict)
        show.table(published_beside, "history", height="content")

    if beside := pretrained.rows(dataset := models[0].data.name):
        lead = f"{pretrained.LEADS[dataset]}, {pretrained.HOW_TO_READ}"
        show.section("Beside a pretrained transformer", lead)
        show.table(beside, "pretrained", height="content")

    show.section(
        "How sure is each score?",
        "The bars resample the test examples. They leave out the luck of training, which the "
        "ticks show where other seeds were trained.",
    )
    metric = _metric([one for one in models if one.card])
    models = [one for one in models if metric in one.scores]  # a baseline with no network has fewer
    points = {
        "Published, one run": [
            (_short(one), value) for one in models if (value := published_scores(one).get(metric))
        ],
        "Other seeds": [
            (_short(one), metrics.score(metric, seed)) for one in models for seed in one.seeds[1:]
        ],
    }
    intervals = {_short(one): _interval(one, metric, one.digest) for one in models}
    show.figure(drawings.interval_plot(intervals, metrics.TITLES[metric], points), "intervals")


def _scores(scores: dict[Results, dict[str, float]], shown: Sequence[str], name: str) -> None:
    rows = [
        {"Model": _short(one), "Title": one.title}
        | {metrics.TITLES[m]: own[m] for m in shown if m in own}
        for one, own in scores.items()
    ]
    names = {"Model": {"pinned": True, "width": 140}}  # left alone, it cuts off the longest
    show.table(rows, name, height="content", column_config=names)


@st.cache_data(max_entries=256, show_spinner=False)
def _interval(_results: Results, metric: str, digest: str) -> Interval:
    return comparison.interval(_results, metric)


@st.cache_data(max_entries=16, show_spinner="Resampling the test split")
def _history(_found: dict[str, Results], digests: object) -> tuple[str, list[dict[str, str]]]:
    return history.order(_found), history.rows(_found)


def two_models(models: Sequence[Results]) -> None:
    named = {_short(one): one for one in models}
    pairs = [pair for _, *pair in models[0].data.task.contrasts] + [["best-control", "best"]]
    ends = [next(iter(named)), list(named)[-1]]
    usual = next((pair for pair in pairs if set(pair) <= set(named)), ends)
    more: dict[str, Any] = {"drops": ("fixed", "broken"), "width": 220}
    with st.container(horizontal=True):
        first, second = (
            named[
                query_params.choice(st.selectbox, label, label.lower(), list(named), name, **more)
            ]
            for label, name in zip(("First", "Second"), usual, strict=True)
        )
        metric = _metric([first, second])
    if first is second:
        show.notice("Choose two different models.")
        return
    found = comparison.compare(first, second, metric)
    show.notice(found.summary)
    intervals = {"The stored weights": found.difference}
    if found.across_seeds:
        intervals["Across seeds"] = found.across_seeds
    title = f"{metrics.TITLES[metric]}: second minus first"
    drawing = drawings.interval_plot(intervals, title).update_xaxes(rangemode="tozero")
    show.figure(drawing.update_layout(showlegend=False), "difference")
    _fixed_and_broken(first, second)
    _slices(first, second, metric)


def _fixed_and_broken(first: Results, second: Results) -> None:
    gains, catalog = comparison.gains(first, second), DatasetCatalog(first.data)
    openable = catalog.has_test_split and first.card and second.card
    show.section(
        "What the second model fixed, and broke",
        "Test examples that only one got right." if first.labels else "By each one's CIDEr.",
    )
    if not catalog.has_test_split and gallery.await_terms(first.data):
        with show.row("center"):
            st.caption("To open one, accept the photos' terms.", width="content")
            gallery.offer_photos(first.data)
    elif not catalog.has_test_split:
        st.caption("Opening one needs the dataset: see `retaug data`.")
    page = VIEWS[first.data.task].side_by_side
    where = {"dataset": first.data.name, "models": f"{first.name},{second.name}"}
    written = [one.outputs for one in (first, second)]
    shuffled = np.random.default_rng(0).permutation(len(gains))  # a split is often sorted by label
    for column, verb, sign in zip(
        st.columns(2, border=True), ("fixed", "broken"), (1, -1), strict=True
    ):
        ranked = shuffled[np.argsort(-sign * gains[shuffled], kind="stable")]
        rows = ranked[sign * gains[ranked] > 0].tolist()
        with column:
            for row in rows[gallery.pager(len(rows), _EXAMPLES, verb, verb)]:
                change = " → ".join(
                    one[row] if one else "(the neighbor's text, copied)" for one in written
                )
                with st.container(gap=None):
                    show.quiet(f"Example {row + 1:,}: {change}")
                    if openable:
                        label, number = f"Open in {page.capitalize()}", str(row + 1)
                        navigation.link(page, label, **where, sample="test split", number=number)


def _slices(first: Results, second: Results, metric: str) -> None:
    show.section("Where the difference lies", "The same metric on parts of the test split.")
    rows = []
    for by, parts in comparison.slices(first).items():
        for name, part in parts.items():
            a, b = (metrics.score(metric, one.columns, part) for one in (first, second))
            about = {"By": by, "Part": name, "Examples": len(part)}
            rows.append({**about, "First": a, "Second": b, "Difference": b - a})
    forms = {"First": "%.3f", "Second": "%.3f", "Difference": "%+.3f"}
    numbers = {name: st.column_config.NumberColumn(format=form) for name, form in forms.items()}
    show.table(rows, "slices", height="content", column_config=numbers)


def neighbor_controls(models: Sequence[Results]) -> None:
    readers = {_short(one): one for one in models if "controls" in one.notes}
    if not readers:
        show.notice("None of these models reads a neighbor.")
        return
    st.caption(
        "A model that uses its neighbor does worse with a random one, and better with the oracle's."
    )
    name = query_params.choice(st.selectbox, "Model", "model", list(readers), width=220)
    controls.controls_table(readers[name])
    show.section(
        "Does share predict effect?",
        "Test outputs in tenths by retrieved share, and how far their probability moves without "
        "the neighbor.",
    )
    controls.share_against_effect([readers[name]])


def attention_against_sources(models: Sequence[Results]) -> None:
    show.section(attention.TITLE, attention.HOW_TO_READ)
    show.table(attention.rows(), "attention", height="content")
    st.caption("These are shipped models of every dataset. A dash: too few or too many neighbors.")


def training(models: Sequence[Results]) -> None:
    cards = [one.card for one in models if one.card and one.card.history[0]["loss"]]
    histories = {card.folder.name: card.history for card in cards}
    usual = [name for name in (*models[0].data.task.arms, "best") if name in histories]
    most = len(CATEGORIES)  # so that each has a color of its own
    usual = usual if len(histories) > most else list(histories)
    names = query_params.several("Models", "curves", list(histories), usual, max_selections=most)
    histories = {name: histories[name] for name in names}
    st.caption(
        "Each model keeps its best epoch on validation data. A second stage counts from 1 again, "
        "after any warm-up at 0."
    )
    selected_by = " or ".join(
        {metrics.TITLES[card.recipe.select_by] for card in cards if card.folder.name in names}
    )
    titles = {"validation": f"Validation {selected_by}", "loss": "Training loss"}
    for column, (field, title) in zip(st.columns(2, gap="medium"), titles.items(), strict=True):
        with column:
            show.figure(drawings.training_curves(histories, field, title), field)


PARTS: dict[str, tuple[str, Callable[[Sequence[Results]], None]]] = {
    "table": ("Scores", table),
    "pair": ("Two models", two_models),
    "classes": ("Classes", classes),
    "controls": ("Controls", neighbor_controls),
    "attention": ("Attention", attention_against_sources),
    "behavior": ("Behavior", behavior),
    "training": ("Training", training),
}

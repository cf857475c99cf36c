"""The views of the Results page. They read stored results only, so they open at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import streamlit as st

from retaug.evaluation import comparison, metrics
from retaug.evaluation.conditions import CONTROLS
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
from retaug.ui.label_results import behavior, classes
from retaug.ui.views import VIEWS

_EXAMPLES = 6


def verdict(study: Study) -> None:
    advice, _, line = study.verdict.partition(RUN_IT)
    show.notice(advice + RUN_IT)
    st.code(line, None, wrap_lines=True)
    with st.expander("The differences behind this verdict"):
        for compared in study.comparisons:
            show.quiet(compared.summary)


def _metric(models: Sequence[Results]) -> str:
    """The metric that the user chooses, of those that all these models have."""
    known = comparison.paired_metrics(*models)
    usual = models[0].metric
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
    trained = [results.scores for results in models if results.card]
    # Hidden states has the measures that only some models have, which would leave holes here.
    shown = [m for m in metrics.TITLES if any(m in scores for scores in trained)]
    shown = [m for m in shown if m not in metrics.EXPOSURE or m == "d_pw"]
    _scores({results: results.scores for results in models}, shown, "scores")
    if "d_pw" in shown:
        navigation.link(
            "hidden_states", "d_pw is the gap between the states of training and of use",
            dataset=models[0].data.name,
        )  # fmt: skip
    if unseen := {results: s for results in models if (s := metrics.on_unseen(results.scores))}:
        new = models[0].columns["unseen"]
        show.section(
            "On new comments only",
            f"{len(new) - new.sum():,} of the {len(new):,} test comments also occur in training, "
            "which flatters retrieval. These are the scores on the others.",
        )
        _scores(unseen, shown, "scores-new")
    if published := {results: s for results in models if (s := published_scores(results))}:
        show.section("As published", "The papers' own figures, each of one run.")
        _scores(published, list(metrics.TITLES), "scores-published")

    if len(systems := history.systems(models)) > 1:
        verdict, published_beside = _history(
            systems, [results.digest for results in systems.values()]
        )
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
    metric = _metric([results for results in models if results.card])
    models = [
        results for results in models if metric in results.scores
    ]  # a baseline with no network has fewer
    points = {
        "Published, one run": [
            (results.short_name, value)
            for results in models
            if (value := published_scores(results).get(metric))
        ],
        "Other seeds": [
            (results.short_name, metrics.score(metric, seed))
            for results in models
            for seed in results.seeds[1:]
        ],
    }
    intervals = {
        results.short_name: _interval(results, metric, results.digest) for results in models
    }
    show.figure(drawings.interval_plot(intervals, metrics.TITLES[metric], points), "intervals")


def _scores(scores: dict[Results, dict[str, float]], shown: Sequence[str], name: str) -> None:
    rows = [
        {"Model": results.short_name, "Title": results.title}
        | {metrics.TITLES[m]: values[m] for m in shown if m in values}
        for results, values in scores.items()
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
    """The paired difference between two models, and the examples on which they differ."""
    named = {results.short_name: results for results in models}
    pairs = [pair for _, *pair in models[0].data.task.contrasts] + [["best-control", "best"]]
    names = list(named)
    ends = [names[0], names[-1]]
    usual = next((pair for pair in pairs if set(pair) <= set(named)), ends)
    more: dict[str, Any] = {"drops": ("fixed", "broken"), "width": 220}
    with st.container(horizontal=True):
        first = named[query_params.choice(st.selectbox, "First", "first", names, usual[0], **more)]
        second = named[
            query_params.choice(st.selectbox, "Second", "second", names, usual[1], **more)
        ]
        metric = _metric([first, second])
    if first is second:
        show.notice("Choose two different models.")
        return
    compared = comparison.compare(first, second, metric)
    show.notice(compared.summary)
    intervals = {"The stored weights": compared.difference}
    if compared.across_seeds:
        intervals["Across seeds"] = compared.across_seeds
    title = f"{metrics.TITLES[metric]}: second minus first"
    drawing = drawings.interval_plot(intervals, title).update_xaxes(rangemode="tozero")
    show.figure(drawing.update_layout(showlegend=False), "difference")
    _fixed_and_broken(first, second)
    _slices(first, second, metric)


def _fixed_and_broken(first: Results, second: Results) -> None:
    gains = comparison.gains(first, second)
    catalog = DatasetCatalog(first.data)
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
    written = [first.outputs, second.outputs]
    shuffled = np.random.default_rng(0).permutation(len(gains))  # a split is often sorted by label
    for column, verb, sign in zip(
        st.columns(2, border=True), ("fixed", "broken"), (1, -1), strict=True
    ):
        ranked = shuffled[np.argsort(-sign * gains[shuffled], kind="stable")]
        rows = ranked[sign * gains[ranked] > 0].tolist()
        with column:
            for row in rows[gallery.pager(len(rows), _EXAMPLES, verb, verb)]:
                change = " → ".join(
                    outputs[row] if outputs else "(the neighbor's text, copied)"
                    for outputs in written
                )
                with st.container(gap=None):
                    show.quiet(f"Example {row + 1:,}: {change}")
                    if openable:
                        label = f"Open in {page.capitalize()}"
                        number = str(row + 1)
                        navigation.link(page, label, **where, sample="test split", number=number)


def _slices(first: Results, second: Results, metric: str) -> None:
    show.section("Where the difference lies", "The same metric on parts of the test split.")
    rows = []
    for by, parts in comparison.slices(first).items():
        for name, part in parts.items():
            a, b = (metrics.score(metric, results.columns, part) for results in (first, second))
            about = {"By": by, "Part": name, "Examples": len(part)}
            rows.append({**about, "First": a, "Second": b, "Difference": b - a})
    forms = {"First": "%.3f", "Second": "%.3f", "Difference": "%+.3f"}
    numbers = {name: st.column_config.NumberColumn(format=form) for name, form in forms.items()}
    show.table(rows, "slices", height="content", column_config=numbers)


def neighbor_controls(models: Sequence[Results]) -> None:
    """What one retrieval model owes to its neighbors, over the whole test split."""
    readers = {results.short_name: results for results in models if "controls" in results.notes}
    if not readers:
        show.notice("None of these models reads a neighbor.")
        return
    st.caption(
        "A model that uses its neighbor does worse with a random one, and better with the oracle's."
    )
    name = query_params.choice(st.selectbox, "Model", "model", list(readers), width=220)
    results = readers[name]
    rows = [
        {
            "Neighbor": CONTROLS[control].title,
            **show.titled(scores, brief=True),
            "Changed": 100 * scores["changed"],
        }
        for control, scores in results.notes["controls"].items()
    ]
    changed = st.column_config.NumberColumn(
        format="%.1f%%", help="Answers that differ from those with the true neighbor"
    )
    show.table(rows, "controls", column_config={"Changed": changed})
    if "share_against_effect" in results.notes:
        _share_against_effect(results.name, results.notes["share_against_effect"])


def _share_against_effect(name: str, fit: dict[str, Any]) -> None:
    show.section(
        "Does share predict effect?",
        "Test outputs in tenths by retrieved share, and how far their probability moves without "
        "the neighbor.",
    )
    show.figure(drawings.share_effect_curves({name: fit["tenths"]}), "share-effect")
    value, low, high = fit["spearman"]
    show.quiet(
        f"{name}: mean share {fit['mean_share']:.1%}, mean effect {fit['mean_effect']:.1%}; "
        f"rank correlation {value:z.2f} ({low:z.2f} to {high:z.2f})."
    )


def attention_against_sources(models: Sequence[Results]) -> None:
    show.section(attention.TITLE, attention.HOW_TO_READ)
    show.table(attention.rows(), "attention", height="content")
    st.caption("These are shipped models of every dataset. A dash: too few or too many neighbors.")


def training(models: Sequence[Results]) -> None:
    """The chosen models' validation scores and losses, epoch by epoch."""
    cards = [results.card for results in models if results.card and results.card.history[0]["loss"]]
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

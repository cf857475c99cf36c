"""The views of the Results page. They read stored results only, so they open at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import streamlit as st

from retaug.data.sets.public import PUBLIC
from retaug.evaluation import comparison, metrics
from retaug.evaluation.conditions import CONTROLS
from retaug.evaluation.intervals import Interval
from retaug.evaluation.results import Results
from retaug.own_data.verdicts import RUN_IT, Study, read_study
from retaug.papers import attention
from retaug.papers import published as history
from retaug.papers.published import published_scores
from retaug.plots import scores as drawings
from retaug.plots.style import CATEGORIES
from retaug.pretrained import results as pretrained
from retaug.store.collections import OWN, collections
from retaug.store.datasets import DatasetCatalog
from retaug.ui import gallery, navigation, pickers, query_params, show
from retaug.ui.label_results import behavior, classes
from retaug.ui.views import VIEWS

_EXAMPLES = 6  # on a page
_ORIGINS = {
    "flickr8k": "Flickr8k", "coco": "COCO", "imdb": "IMDB", "habeas": "HabeasCorpus",
    "pmnist": "MNIST",
}  # fmt: skip


def verdict(study: Study) -> None:
    """What a study of the user's own data found, which model to use, and how to run it."""
    advice, _, command = study.verdict.partition(RUN_IT)
    show.notice(advice + RUN_IT)
    st.code(command, None, wrap_lines=True)
    _differences(study)


def _differences(study: Study) -> None:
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


def overview(models: Sequence[Results]) -> None:
    """A picture of the scores with their intervals, what they say, and then their tables."""
    data = collections()[models[0].data.name]  # a model's own may have other keys
    study = read_study(data)
    if study and data.source == OWN:
        verdict(study)
    left, right = st.columns([2, 1], gap="medium")
    with right:
        metric = _metric([results for results in models if results.card])
        show.quiet(_what_is_scored(models[0]))
        show.quiet(
            "A dot is one run: the stored weights. Its bar resamples the test examples, and leaves "
            "out the luck of training, which the ticks show where other seeds were trained."
        )
        if study and data.source != OWN:
            show.notice(
                f"{study.finding}. That compares means over seeds, where a model has several."
            )
            _differences(study)
    with left:
        _picture([results for results in models if metric in results.scores], metric)
    _tables(models)


def _what_is_scored(results: Results) -> str:
    """A sentence that names the test examples."""
    data = results.data
    count = f"{len(results.ids):,} {data.task.examples_noun}"
    if data.cross_validated:
        return f"Cross-validated on your {count}: each was answered by a model trained without it."
    if data.source == OWN:
        return f"Scored on the {count} of your test split."
    parts = PUBLIC[data.source].parts or {data.source: bool}
    sizes = {
        _ORIGINS.get(name, name): sum(map(holds, results.ids)) for name, holds in parts.items()
    }
    origins = [f"{size:,} from {name}" for name, size in sizes.items() if size]
    origin = (
        " and ".join(origins)
        if len(origins) > 1
        else f"all from {max(sizes, key=sizes.__getitem__)}"
    )
    return f"Scored on {count} that no model was trained on, {origin}."


def _picture(models: Sequence[Results], metric: str) -> None:
    """The best score comes first."""
    descending = metric not in metrics.LOWER_IS_BETTER
    models = sorted(models, key=lambda results: results.scores[metric], reverse=descending)
    intervals = {
        results.short_name: _interval(results, metric, results.digest) for results in models
    }
    published = {results.short_name: published_scores(results).get(metric) for results in models}
    points = {
        "Published": [(name, value) for name, value in published.items() if value],
        "Other seeds": [
            (results.short_name, metrics.score(metric, seed))
            for results in models
            for seed in results.seeds[1:]
        ],
    }
    name = "Stored weights, with 95% interval"
    show.figure(
        drawings.interval_plot(intervals, metrics.TITLES[metric], points, name), "intervals"
    )


def _tables(models: Sequence[Results]) -> None:
    dataset = models[0].data.name
    measured = {metric for results in models if results.card for metric in results.scores}
    # Hidden states has the measures that only some models have, which would leave holes here.
    measured -= set(metrics.EXPOSURE) - {"d_pw"}
    shown = [metric for metric in metrics.TITLES if metric in measured]
    show.section("Every score", "Each row is one run, as above. Click a heading to sort.")
    _scores({results: results.scores for results in models}, shown, "scores")
    if "d_pw" in shown:
        label = "d_pw is the gap between the states of training and of use"
        navigation.link("hidden_states", label, dataset=dataset)

    unseen = {results: metrics.on_unseen(results.scores) for results in models}
    if any(unseen.values()):
        is_new = models[0].columns["unseen"]
        show.section(
            "On new comments only",
            f"{len(is_new) - is_new.sum():,} of the {len(is_new):,} test comments also occur in "
            "training, which flatters retrieval. These are the scores on the others.",
        )
        _scores(unseen, shown, "scores-new")

    systems = history.systems(models)
    if len(systems) > 1:
        order, rows = _history(systems, [results.digest for results in systems.values()])
        show.section("The systems that ARNet is compared with", order)
        show.table(rows, "history", height="content")

    beside = pretrained.rows(dataset)
    if beside:
        lead = f"{pretrained.LEADS[dataset]}, {pretrained.HOW_TO_READ}"
        show.section("Beside a pretrained transformer", lead)
        show.table(beside, "pretrained", height="content")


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
    collection = models[0].data
    drops = ("fixed", "broken")
    with st.container(horizontal=True):
        first = named[pickers.variant("First", "first", collection, names, usual[0], drops)]
        second = named[pickers.variant("Second", "second", collection, names, usual[1], drops)]
        metric = _metric([first, second])
    if first is second:
        show.notice("Choose two different models.")
        return
    compared = comparison.compare(first, second, metric)
    show.notice(compared.summary)
    intervals = {"The stored weights": compared.difference}
    if compared.across_seeds:
        intervals["The means over seeds"] = compared.across_seeds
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
    name = pickers.variant("Model", "model", models[0].data, list(readers))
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
    "table": ("Scores", overview),
    "pair": ("Two models", two_models),
    "classes": ("Classes", classes),
    "controls": ("Controls", neighbor_controls),
    "attention": ("Attention", attention_against_sources),
    "behavior": ("Behavior", behavior),
    "training": ("Training", training),
}

"""The views of Results that only classifiers have: their classes, and the behavioral tests."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import streamlit as st

from retaug.data.sets.behavior import TESTS
from retaug.evaluation import metrics
from retaug.evaluation.behavior import Behavior, Failure, behavior_of, size
from retaug.evaluation.results import Results
from retaug.own_data.verdicts import read_study
from retaug.store.cards import Card
from retaug.store.collections import collections
from retaug.store.datasets import DatasetCatalog
from retaug.ui import gallery, inputs, pickers, query_params, show

_MOST_IN_MATRIX = 10  # classes
_CELL_WIDTH = 92
_PAGE = 8  # examples or cases


def classes(models: Sequence[Results]) -> None:
    """One model's scores on each class, its confusion matrix, and the examples in a cell."""
    labels = models[0].labels
    named = {results.short_name: results for results in models}
    study = read_study(collections()[models[0].data.name])  # a model's own may have other keys
    usual = study.recommended if study else None
    name = pickers.variant("Model", "model", models[0].data, list(named), usual)
    results = named[name]
    counts = metrics.confusion(results.columns["truth"], results.columns["answer"], len(labels))
    show.section(
        "Each class",
        "Precision is the share of its answers that are right, and recall the share of its "
        "examples that are found.",
    )
    rows = [
        {"Class": label, "Examples": int(counts[n].sum()), **metrics.class_scores(counts, n)}
        for n, label in enumerate(labels)
    ]
    numbers = dict.fromkeys(
        ("Precision", "Recall", "F1"), st.column_config.NumberColumn(format="%.3f")
    )
    show.table(rows, "classes", column_config=numbers)
    show.section(
        "Confusion", "Rows are the label, columns the model's answer. Choose a cell to read it."
    )
    errors = counts - np.diag(counts.diagonal() + 1)
    worst = np.unravel_index(errors.argmax(), counts.shape)
    cell = [
        query_params.integer(name, 0, len(labels) - 1, int(n))
        for name, n in zip(("truth", "answer"), worst, strict=True)
    ]
    if len(labels) <= _MOST_IN_MATRIX:
        _matrix(counts, labels, cell)
    else:
        titles = {str(n): label for n, label in enumerate(labels)}
        with show.row():
            for title, name, n in zip(("Label", "Answer"), ("truth", "answer"), cell, strict=True):
                query_params.choice(
                    st.selectbox, title, name, list(titles), str(n), format_func=titles.get
                )
    _examples(results, *cell)


def _matrix(counts: np.ndarray, labels: Sequence[str], chosen: Sequence[int]) -> None:
    with st.container(key="confusion", gap="xsmall"):
        with show.row(wrap=False, gap="xsmall"):
            for label in ("\u00a0", *labels):
                st.caption(show.literal(label), width=_CELL_WIDTH, text_alignment="center")
        for truth, label in enumerate(labels):
            with show.row("center", wrap=False, gap="xsmall"):
                st.caption(show.literal(label), width=_CELL_WIDTH)
                for answer, count in enumerate(counts[truth].tolist()):
                    query_params.button(
                        f"**{count:,}**" if truth == answer else f"{count:,}",
                        f"cell-{truth}-{answer}",
                        "cell",
                        values={"truth": truth, "answer": answer},
                        type="primary" if [truth, answer] == chosen else "secondary",
                        disabled=not count,
                        width=_CELL_WIDTH,
                    )


def _examples(results: Results, truth: int, answer: int) -> None:
    columns = results.columns
    catalog = DatasetCatalog(results.data)
    rows = np.flatnonzero((columns["truth"] == truth) & (columns["answer"] == answer))
    show.quiet(f"Labelled {results.labels[truth]}, and answered {results.labels[answer]}:")
    if not catalog.has_test_split:
        show.notice("Reading these examples needs the dataset: see `retaug data`.")
        return
    if "confidence" in columns:  # the surest first: among errors, those are often wrong labels
        rows = rows[np.argsort(-columns["confidence"][rows], kind="stable")]
    for row in rows[gallery.pager(len(rows), _PAGE, "cell", "examples")]:
        example = catalog.examples.get(results.ids[row])
        source = catalog.source(results.ids[row])
        with st.container(border=True, gap=None):
            show.quiet(example.origin if example and example.origin else f"Example {row + 1:,}")
            if isinstance(source, str):
                st.text(source[:600])
            else:
                st.image(source, width=56)


def behavior(models: Sequence[Results]) -> None:
    """How the review models do on the behavioral tests, and the cases that one of them fails."""
    cards = {results.card.folder.name: results.card for results in models if results.card}
    behaviors = {
        name: _behavior(card.folder, card.weights_digest, card) for name, card in cards.items()
    }
    show.section(
        "Behavioral tests",
        "Short, model-written sentences that each ask for one skill. A number is the share of "
        "cases that a model passes; guessing passes half.",
    )
    rows = [{"Model": name, **tested.passed} for name, tested in behaviors.items()]
    columns = {
        test: st.column_config.ProgressColumn(
            help=f"{rule} {size(test)} cases.",
            format="%.2f",
            min_value=0,
            max_value=1,
            color="gray",
        )
        for test, rule in TESTS.items()
    }
    show.table(rows, "behavior", column_config=columns, height="content")
    show.section("Failed cases", "Open one to see which words and neighbors led the model astray.")
    with show.row():
        name = pickers.variant("Model", "model", models[0].data, list(cards), "best", ["cases"])
        worst = min(TESTS, key=behaviors[name].passed.__getitem__)
        test = query_params.choice(
            st.selectbox, "Test", "test", list(TESTS), worst, ["cases"], width=220
        )
    failures = behaviors[name].failures(test)
    show.quiet(TESTS[test])
    page = gallery.pager(len(failures), _PAGE, f"of {size(test)} cases fail", "cases")
    for failure in failures[page]:
        _case(cards[name], failure)


def _case(card: Card, failure: Failure) -> None:
    case, answer = failure
    with show.row("center", border=True):
        with st.container(gap=None):
            st.text(case.text)
            right = f"unlike for “{case.like}”" if case.like else f"but it is {case.label}"
            show.quiet(f"Answered {answer}, {right}")
        inputs.link(
            card.data.task, "Open on Reviews", case.text, lambda: case.text, model=card.name
        )


@st.cache_resource(max_entries=64, show_spinner="Running the behavioral tests")
def _behavior(folder: Path, weights: str, _card: Card) -> Behavior:
    return behavior_of(_card)

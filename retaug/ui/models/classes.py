"""How a labeler does on each class, and the examples behind each cell of its confusion matrix."""

from collections.abc import Sequence

import numpy as np
import streamlit as st

from retaug.evaluation import metrics
from retaug.evaluation.results import Results
from retaug.own_data.verdicts import read_study
from retaug.store.datasets import DatasetCatalog
from retaug.ui import gallery, query_params, show

_GRID, _CELL, _EXAMPLES = 10, 92, 8  # classes that fit a matrix; pixels; a page


def classes(models: Sequence[Results]) -> None:
    if not (labels := models[0].labels):
        show.notice("These models write words, so they have no classes.")
        return
    named, study = {one.name.rpartition("/")[2]: one for one in models}, read_study(models[0].data)
    usual = study.recommended if study else None
    one = named[query_params.choice(st.selectbox, "Model", "model", list(named), usual, width=220)]
    counts = metrics.confusion(one.columns["truth"], one.columns["answer"], len(labels))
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
    worst = np.unravel_index((counts - np.diag(counts.diagonal() + 1)).argmax(), counts.shape)
    cell = [
        query_params.integer(name, 0, len(labels) - 1, int(n))
        for name, n in zip(("truth", "answer"), worst, strict=True)
    ]
    if len(labels) <= _GRID:
        _matrix(counts, labels, cell)
    else:
        titles = {str(n): label for n, label in enumerate(labels)}
        with show.row():
            for title, name, n in zip(("Label", "Answer"), ("truth", "answer"), cell, strict=True):
                query_params.choice(
                    st.selectbox, title, name, list(titles), str(n), format_func=titles.get
                )
    _examples(one, *cell)


def _matrix(counts: np.ndarray, labels: Sequence[str], chosen: Sequence[int]) -> None:
    with st.container(key="confusion", gap="xsmall"):
        with show.row(wrap=False, gap="xsmall"):
            for label in ("\u00a0", *labels):
                st.caption(show.literal(label), width=_CELL, text_alignment="center")
        for truth, label in enumerate(labels):
            with show.row("center", wrap=False, gap="xsmall"):
                st.caption(show.literal(label), width=_CELL)
                for answer, count in enumerate(counts[truth].tolist()):
                    query_params.button(
                        f"**{count:,}**" if truth == answer else f"{count:,}",
                        f"cell-{truth}-{answer}",
                        "cell",
                        values={"truth": truth, "answer": answer},
                        type="primary" if [truth, answer] == chosen else "secondary",
                        disabled=not count,
                        width=_CELL,
                    )


def _examples(results: Results, truth: int, answer: int) -> None:
    columns, catalog = results.columns, DatasetCatalog(results.data)
    rows = np.flatnonzero((columns["truth"] == truth) & (columns["answer"] == answer))
    show.quiet(f"Labelled {results.labels[truth]}, and answered {results.labels[answer]}:")
    if not catalog.has_test_split:
        show.notice("Reading these examples needs the dataset: see `retaug data`.")
        return
    if "confidence" in columns:  # the surest first: among errors, those are often wrong labels
        rows = rows[np.argsort(-columns["confidence"][rows], kind="stable")]
    for row in rows[gallery.pager(len(rows), _EXAMPLES, "cell", "examples")]:
        own, source = catalog.examples.get(results.ids[row]), catalog.source(results.ids[row])
        with st.container(border=True, gap=None):
            show.quiet(own.origin if own and own.origin else f"Example {row + 1:,}")
            st.text(source[:600]) if isinstance(source, str) else st.image(source, width=56)

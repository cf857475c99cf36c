"""How the review models do on the behavioral tests, and the cases that one of them fails."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from retaug.data.sets.behavior import TESTS
from retaug.evaluation.behavior import Behavior, Failure, behavior_of, size
from retaug.evaluation.results import Results
from retaug.store.cards import Card
from retaug.ui import gallery, inputs, query_params, show

_CASES = 8  # a page


def behavior(models: Sequence[Results]) -> None:
    cards = {one.card.folder.name: one.card for one in models if one.card}
    found = {name: _behavior(c.folder, c.weights_digest, c) for name, c in cards.items()}
    show.section(
        "Behavioral tests",
        "Short, model-written sentences that each ask for one skill. A number is the share of "
        "cases that a model passes; guessing passes half.",
    )
    rows = [{"Model": name, **one.passed} for name, one in found.items()]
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
        name = query_params.choice(
            st.selectbox, "Model", "model", list(cards), "best", ["cases"], width=220
        )
        worst = min(TESTS, key=found[name].passed.__getitem__)
        test = query_params.choice(
            st.selectbox, "Test", "test", list(TESTS), worst, ["cases"], width=220
        )
    failures = found[name].failures(test)
    show.quiet(TESTS[test])
    for failure in failures[
        gallery.pager(len(failures), _CASES, f"of {size(test)} cases fail", "cases")
    ]:
        _case(cards[name], failure)


def _case(card: Card, failure: Failure) -> None:
    case, answer = failure
    with show.row("center", border=True):
        with st.container(gap=None):
            st.text(case.text)
            right = f"unlike for “{case.like}”" if case.like else f"but it is {case.label}"
            show.quiet(f"Answered {answer}, {right}")
        if st.button("Open on Reviews", f"open-{case.text}", icon=":material/arrow_forward:"):
            inputs.open_on_page(card.data.task, case.text, model=card.name)


@st.cache_resource(max_entries=64, show_spinner="Running the behavioral tests")
def _behavior(folder: Path, weights: str, _card: Card) -> Behavior:
    return behavior_of(_card)

"""The one shape of Photos, Reviews and Code.

The first screen has a row of controls, the input beside its answer, and a strip of neighbors.
Deeper views are tabs below it, and only the open one is computed.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug import Explanation, Model
from retaug._model import card_of, predictor_of
from retaug.store.cards import Card
from retaug.tasks.task import Task
from retaug.ui import address, gallery, inputs, pickers, session, show
from retaug.ui.explain import answers, swap
from retaug.ui.views import VIEWS


class Tab(NamedTuple):
    title: str
    draw: Callable[[Model, swap.Outcome], None]
    suits: Callable[[Explanation], object] = lambda seen: True


class Parts(NamedTuple):
    """What differs between a model that writes and one that labels."""

    answer: Callable[[Explanation, DeltaGenerator], None]  # draws the input into the slot, too
    steering: Callable[[Model, Explanation], list[swap.Change]]  # those in the address
    tabs: Mapping[str, Tab]  # by their names in the address


_LAST_TABS = {
    "neighbors": Tab("Each neighbor", answers.among_neighbors, answers.has_parts),
    "test": Tab("Test split", answers.over_the_test_split, lambda seen: seen.given),
    "save": Tab("Download", answers.take_away),
}


def draw(task: Task, parts: Parts) -> None:
    bar, notices = show.row(), st.container()
    left, right = st.columns([2, 3] if VIEWS[task].edit else [1, 2], gap="medium")
    editor = None
    if VIEWS[task].edit:
        left, editor = left.tabs(["What the model read", "Type or paste your own"])
    slot = left.empty()
    with notices:
        card = _model_controls(task, bar)
        source = inputs.pick(card.data, bar, editor).source
        model = session.model(card)
        result = _explained(model, source, parts)
        answers.warnings(result.after)
        session.note_edits(card.data)
    with right:
        parts.answer(result.after, slot)
    swap.outcome(result, "swap")
    _neighbors(model, result)
    tabs = {n: tab for n, tab in {**parts.tabs, **_LAST_TABS}.items() if tab.suits(result.after)}
    name, panel = address.tabs("tab", {name: tab.title for name, tab in tabs.items()})
    with panel, show.problems():
        tabs[name].draw(model, result)


def _model_controls(task: Task, bar: DeltaGenerator) -> Card:
    offered = pickers.cards(task)
    pickers.missing_models(offered, address.get("model"))
    with bar:
        return pickers.model(offered, default=task.default_model, width=300)


def _shown(card: Card) -> tuple[int, int, int]:
    """How many neighbors the strip may show at least and at most, and how many it usually does."""
    read = card.variant.neighbors
    return 1, max(read, 20), min(max(read, 5), 10)


def _explained(model: Model, source: bytes | str, parts: Parts) -> swap.Outcome:
    card = card_of(model)
    options: swap.Change = {"k": address.integer("k", *_shown(card))}
    if beam := card.data.task.writes and address.integer("beam", 1, 5, 0):
        options["beam"] = beam
    before = model.explain(session.encoded(card.data, source), **options)
    changes = [*swap.requested(model, before), *parts.steering(model, before)]
    return swap.attempt(model, before, changes, **options)


def _neighbors(model: Model, result: swap.Outcome) -> None:
    """A row of controls, and the strip."""
    card, (before, after, _) = card_of(model), result
    with show.row("center"):
        st.markdown("**Neighbors**", help=swap.what_it_reads(model, before), width="content")
        if before.given:
            swap.controls(model, before)
        else:
            st.caption("This model does not read them. Choose a retrieval model to swap one in.")
        with st.popover("How many", type="tertiary"):
            address.slider("Neighbors to show", "k", *_shown(card), width=260)
        gallery.offer_photos(card.data)
    swap.details(model, before)
    use, answer = swap.use_button if before.given else None, after.output if model.labels else None
    gallery.cards(predictor_of(model), after.neighbors, "nearest", use, answer, strip=True)

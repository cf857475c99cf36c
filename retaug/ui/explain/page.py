"""The one shape of Photos, Reviews and Code.

The first screen has a row of controls, the input beside its answer, and a strip of neighbors.
Deeper views are tabs below it, and only the open one is computed.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug import Explanation, Model
from retaug.errors import EncoderError
from retaug.external import AnyCard, ExternalCard
from retaug.store.cards import find_card
from retaug.tasks.inputs import Encoded
from retaug.tasks.task import Task
from retaug.ui import (
    external_models,
    gallery,
    inputs,
    pickers,
    pictures,
    query_params,
    session,
    show,
)
from retaug.ui.explain import answers, prompting, swap
from retaug.ui.memory import choosing
from retaug.ui.views import VIEWS


class Tab(NamedTuple):
    title: str
    draw: Callable[[Model, swap.Outcome], None]
    suits: Callable[[Explanation], object] = lambda explanation: True
    leads: bool = False  # it shows the model's idea, and so stands above neighbors that go unread


class Parts(NamedTuple):
    """What differs between a model that writes and one that labels."""

    answer: Callable[[Explanation, DeltaGenerator], None]  # draws the input into the slot, too
    steering: Callable[[Model, Explanation], list[swap.Change]]  # those in the address
    tabs: Mapping[str, Tab]  # by their names in the address


_MOST_EFFECTS = 16  # on the cards; each costs a run of the network
_LAST_TABS = {
    "neighbors": Tab("Each neighbor", answers.among_neighbors, answers.has_parts),
    "test": Tab("Test split", answers.over_the_test_split, lambda explanation: explanation.given),
    "save": Tab("Download", answers.take_away),
}
_EXTERNAL_TABS = {
    "shares": Tab("Share and effect", prompting.shares),
    "prompt": Tab("Prompt", prompting.prompt),
    "save": _LAST_TABS["save"],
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
        try:
            encoded = session.encoded(card.data, source)
        except EncoderError as error:
            if card.name != task.default_model or not task.fallback_model:
                raise
            card = find_card(task.fallback_model)
            encoded = session.encoded(card.data, source)
            show.notice(
                f"{error} {card.name} answers in its place; it knows fewer subjects.", "warning"
            )
        model = choosing.chosen_model(card)
        with prompting.streamed():
            result = _explained(model, encoded, parts)
        answers.warnings(result.after)
        session.note_edits(card.data)
    with right:
        parts.answer(result.after, slot)
        if isinstance(card, ExternalCard) or card.variant.idea or card.variant.parts:
            show.quiet(card.idea)
    swap.outcome(result, "swap")
    tabs = {n: tab for n, tab in {**parts.tabs, **_LAST_TABS}.items() if tab.suits(result.after)}
    if isinstance(card, ExternalCard):
        tabs = _EXTERNAL_TABS
    strip, below = st.container(), st.container()
    if any(tab.leads for tab in tabs.values()):
        strip, below = below, strip
    with strip:
        _neighbors(model, result)
    with below:
        name, panel = query_params.tabs("tab", {name: tab.title for name, tab in tabs.items()})
    with panel, show.problems():
        tabs[name].draw(model, result)


def _model_controls(task: Task, bar: DeltaGenerator) -> AnyCard:
    offered = pickers.ranked(external_models.with_ours(), task)
    pickers.missing_models(offered, query_params.get("model"))
    with bar:
        return pickers.model(offered, default=task.default_model, width=300)


def _read(card: AnyCard) -> tuple[int, int, int]:
    """How many neighbors the model may read at least and at most, and how many it usually does."""
    return 1, max(card.neighbors, 32), card.neighbors


def _shown(card: AnyCard) -> tuple[int, int, int]:
    """The same for the strip."""
    return 1, _read(card)[1], min(max(query_params.integer("read", *_read(card)), 5), 10)


def _explained(model: Model, encoded: Encoded, parts: Parts) -> swap.Outcome:
    card = model.card
    options: swap.Change = {"k": query_params.integer("k", *_shown(card))}
    if beam := card.data.task.writes and query_params.integer("beam", 1, 5, 0):
        options["beam"] = beam
    if read := card.neighbors and query_params.integer("read", *_read(card)[:2], 0):
        options["read"] = read
    if isinstance(card, ExternalCard):
        options.pop("beam", None)
        layers = model.explain(encoded, **options).layers
        if (layer := query_params.integer("layer", 0, layers - 1, -1)) >= 0:
            options["layer"] = layer
    before = model.explain(encoded, **options)
    changes = [*swap.requested(model, before), *parts.steering(model, before)]
    changes += filter(None, [prompting.options(model)])
    return swap.attempt(model, before, changes, **options)


def _neighbors(model: Model, result: swap.Outcome) -> None:
    """A row of controls, and the strip."""
    card, (before, after, _) = model.card, result
    with show.row("center"):
        st.markdown("**Neighbors**", help=swap.what_it_reads(model, before), width="content")
        if before.given:
            swap.controls(model, before)
        else:
            st.caption("This model does not read them. Choose a retrieval model to swap one in.")
        with st.popover("How many"):
            if before.given:
                query_params.slider("Neighbors to read", "read", *_read(card), ["swap"], width=260)
            query_params.slider("Neighbors to show", "k", *_shown(card), width=260)
        choosing.control(card.data)
        pictures.offer(card.data)
    swap.details(model, result)
    several = after.given and 1 < len(after.given.neighbors) <= _MOST_EFFECTS
    gallery.cards(
        model,
        after.neighbors[: len(before.neighbors) + _MOST_EFFECTS],
        "nearest",
        partial(swap.card_actions, result) if before.given else None,
        after.output if model.labels else None,
        strip=True,
        effects={one.id: one.effect for one in model.neighbor_effects(after)} if several else {},
    )

"""The controls that give a model other neighbors, or force something on it."""

import math
from functools import partial
from typing import Any

import streamlit as st

from retaug.explanation import Explanation
from retaug.model import Model
from retaug.retrieval.retriever import Neighbor
from retaug.ui import changes, gallery, query_params, show, widgets
from retaug.ui.memory import choosing
from retaug.ui.views import VIEWS

_KINDS = {
    "nearest": "Nearest",
    "chosen": "Any example",
    "random": "Random",
    "none": "None",
    "typed": "My own",
}


def draw(model: Model, outcome: changes.Outcome) -> None:
    before, after, _ = outcome
    with show.row():
        kind = _neighbors(model, before) if before.given else ""
        choosing.control(model.card.data)
    if kind == "none" and "cut" in model.options:
        st.caption("The neighbors' place is left empty. Attention can still go to this empty slot.")
    if kind == "chosen" and (query := query_params.get("find").strip()):
        gallery.found(model, query, "found", partial(_read_button, outcome))
    left, middle, right = st.columns(3, gap="large")
    with left:
        if "prefix" in model.options:
            label, hint = f"Begin the {model.task.output_noun} with", VIEWS[model.task].prefix_hint
            query_params.text(label, "prefix", placeholder=hint)
        elif model.labels:
            words, hint = changes.strikable(before), "Words, most attended first"
            query_params.several(
                "Strike", "strike", [*words], format_func=words.get, placeholder=hint
            )
        share_control(model)
    with middle:
        if before.given:
            query_params.slider("Neighbors to read", "read", *changes.read_range(model), ["swap"])
        if after.layers > 1:
            layers = {"all": "The mean of all"} | {str(n): str(n) for n in range(after.layers)}
            query_params.choice(st.selectbox, "Layer", "layer", [*layers], format_func=layers.get)
    with right:
        if "beam" in model.options:
            _beams(model, after)


def share_control(model: Model) -> None:
    if "share" not in model.options:
        return
    share = query_params.integer("share", 0, 100, -1)
    forced = share >= 0
    switch = widgets.following("force", forced, lambda on: query_params.put(share=50 if on else ""))
    st.toggle("Force the attention on the neighbors", forced, **switch)
    if forced:
        look: dict[str, Any] = {"format": "%d%%", "label_visibility": "collapsed", "width": 260}
        slider = widgets.following("share", share, lambda moved: query_params.put(share=moved))
        st.slider("Attention on the neighbors", 0, 100, share, **slider, **look)


def _neighbors(model: Model, before: Explanation) -> str:
    """For a row. Gives the kind that is chosen."""
    label, noun = "Neighbors that it reads", model.task.output_noun
    kind = query_params.choice(
        st.segmented_control, label, "swap", [*_KINDS], format_func=_KINDS.get
    )
    if kind == "random":
        seed = query_params.integer("seed", 0, 10**7, 0) + 1
        query_params.button("Draw again", "draw", values={"seed": seed}, icon=":material/casino:")
    elif kind == "typed" and model.labels:
        usual = changes.typed_label(model, before)
        query_params.choice(st.selectbox, "Label", "target", model.labels, usual, width=220)
    elif kind == "typed":
        query_params.text(noun.capitalize(), "target", placeholder=VIEWS[model.task].target_hint)
    elif kind == "chosen":
        gallery.search_box()
    return kind


def _read_button(outcome: changes.Outcome, neighbor: Neighbor, key: str) -> None:
    read = [one.id for one in outcome.after.given.neighbors] if outcome.after.given else []
    with show.row(gap="xsmall"):
        for label, ids in {"Add": [*read, neighbor.id], "Only this": [neighbor.id]}.items():
            done, arguments = {*ids} == {*read}, (ids, outcome.before, outcome.after)
            st.button(label, f"{label}-{key}", on_click=changes.read, args=arguments, disabled=done)


def _beams(model: Model, explanation: Explanation) -> None:
    noun, search = model.task.output_noun, model.trained_card.variant.search
    query_params.slider(f"Beam width: how many {noun}s it tries at once", "beam", 1, 5, search.beam)
    if len(explanation.probabilities) == 1:
        return
    allowance = ", adjusted for length" if search.length_power else ""
    st.caption(f"The highest score wins. It is the log probability{allowance}.")
    for text, probability in explanation.probabilities.items():
        score = math.log(max(probability, 1e-300)) / (len(text.split()) + 1) ** search.length_power
        show.quiet(f"{score:.2f}: {text}")

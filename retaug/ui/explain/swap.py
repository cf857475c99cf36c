"""Swapping the neighbor and forcing its share: what Photos, Reviews and Code have in common."""

import math
from collections.abc import Callable
from html import escape
from itertools import islice
from typing import Any, NamedTuple

import streamlit as st

from retaug import Explanation, Model, RetaugError
from retaug._model import card_of, predictor_of
from retaug.memory.catalog import matching
from retaug.plots.markup import differences
from retaug.tasks.explanation import Neighbor, task_of
from retaug.ui import address, gallery, show
from retaug.ui.views import VIEWS

_KINDS = {
    "nearest": "Nearest",
    "chosen": "Any example",
    "random": "Random",
    "none": "None",
    "typed": "My own",
}


def requested(model: Model, before: Explanation) -> dict[str, Any]:
    """The options of `explain` that the address asks for, as far as this model has them."""
    variant, kind = card_of(model).variant, address.get("swap")
    options: dict[str, Any] = {}
    if variant.multi_level and (share := address.integer("share", 0, 100, -1)) >= 0:
        options["share"] = share / 100
    if not variant.retrieval:
        return options
    if kind in ("random", "none"):
        options |= {"neighbor": kind, "seed": address.integer("seed", 0, 10**7, 0)}
    elif kind == "chosen" and address.get("neighbor"):
        options["neighbor"] = address.get("neighbor")
    elif kind == "typed" and model.labels:
        options["target"] = _label(model, before)
    elif kind == "typed" and address.get("target").strip():
        options["target"] = address.get("target").strip()
    return options


class Outcome(NamedTuple):
    before: Explanation
    after: Explanation  # `before` itself if nothing was changed, or the change was refused
    refusal: str = ""


def attempt(before: Explanation, change: Callable[[], Explanation], wanted: bool) -> Outcome:
    try:
        return Outcome(before, change() if wanted else before)
    except RetaugError as error:
        return Outcome(before, before, str(error))


def outcome(result: Outcome, place: str) -> None:
    if result.refusal:
        show.notice(result.refusal, "error")
    elif result.after is not result.before:
        before_and_after(result.before, result.after)
    else:
        return
    undo = {"type": "tertiary", "icon": ":material/undo:"}
    address.button("Undo my changes", f"reset-{place}", *address.PER_ANSWER, values={}, **undo)


def _label(model: Model, before: Explanation) -> str:
    """The one in the address; else another than most of its neighbors have."""
    others = (label for label in model.labels if not before.given or label != before.given.target)
    return address.get("target") if address.get("target") in model.labels else next(others)


def neighbors(model: Model, result: Outcome) -> None:
    """The swap's controls, its outcome, and the nearest examples."""
    before, after, _ = result
    if before.given:
        show.section("Change the neighbor", _what_it_reads(model, len(before.given.neighbors)))
        _controls(model, before)
    else:
        show.section(
            "Nearest training examples",
            "This model does not read them. Choose a retrieval model in Settings to swap one in.",
        )
    outcome(result, "swap")
    answer = after.output if model.labels else None
    gallery.cards(
        predictor_of(model),
        after.neighbors,
        "nearest",
        use_button if before.given else None,
        answer,
    )
    gallery.offer_photos(card_of(model).data)


def _what_it_reads(model: Model, count: int) -> str:
    task = card_of(model).data.task
    if count > 1:
        what = "labels" if model.labels else "most telling caption words"
        return (
            f"The model reads the {what} of its {count} nearest examples, whose cards are orange. "
            "Give it a single one in their place, and watch the answer."
        )
    return (
        f"The neighbor's {'first ' * task.has_regions}{task.output_noun} is an input of the "
        "model. The orange card is the one it got: give it another, and watch the answer."
    )


def use_button(neighbor: Neighbor, key: str) -> None:
    alone = neighbor.used and neighbor.share is None
    label = "In use" if alone else "Use only this" if neighbor.used else "Use this one"
    values: dict[str, object] = {"swap": "chosen", "neighbor": neighbor.id}
    address.button(label, f"use-{key}", values=values, disabled=alone, width="stretch")


def _controls(model: Model, before: Explanation) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = address.choice(
            st.segmented_control,
            "Neighbor",
            "swap",
            list(_KINDS),
            format_func=_KINDS.get,
            label_visibility="collapsed",
        )
        if kind == "random":
            seed = address.integer("seed", 0, 10**7, 0) + 1
            address.button("Draw again", "draw", values={"seed": seed}, icon=":material/casino:")
        elif kind == "typed" and model.labels:
            hidden = {"label_visibility": "collapsed", "width": 220}
            address.choice(
                st.selectbox, "Label", "target", model.labels, _label(model, before), (), **hidden
            )
        elif kind == "typed":
            like = VIEWS[task_of(before)].target_hint
            hint, label = (
                f"Type a {task_of(before).output_noun}: {like}",
                task_of(before).output_noun.capitalize(),
            )
            address.text(label, "target", placeholder=hint, label_visibility="collapsed")
        elif kind == "chosen":
            hint = "Search all training examples by words or id"
            address.text("Search", "find", placeholder=hint, label_visibility="collapsed")
    if kind == "none":
        empty = predictor_of(model).target_kind == "words"
        held = "no word" if empty else "the average of all targets, which describes no example"
        st.caption(f"The slot now holds {held}.")
    if kind == "chosen" and (query := address.get("find").strip()):
        gallery.cards(predictor_of(model), found(model, query), "found", use_button)


def found(model: Model, query: str) -> list[Neighbor]:
    memory = predictor_of(model).memory
    ids = list(islice(matching(memory.entries(memory.ids), query), 5))
    if not ids:
        show.notice("No training example has all of those words; try fewer.")
    return [Neighbor(name, math.nan, memory.label(memory.row(name))) for name in ids]


def before_and_after(before: Explanation, after: Explanation) -> None:
    def side(title: str, seen: Explanation, other: Explanation) -> str:
        facts = [f"{seen.probabilities[seen.output]:.1%}"] if not task_of(seen).writes else []
        if seen.given and seen.given.target:
            mixed = len({neighbor.label for neighbor in seen.given.neighbors}) > 1
            facts.append(f"given {'mostly ' * mixed}“{seen.given.target}”")
        if seen.retrieved_share is not None:
            facts.append(f"retrieved share {seen.retrieved_share:.0%}")
        return (
            f'<div><div class="quiet">{title}</div><div class="answer small">'
            f"{differences(seen.output, other.output)}</div>"
            f'<div class="quiet">{escape(" · ".join(facts))}</div></div>'
        )

    title = "After" if after.output != before.output else "After: the same answer"
    st.html(f'<div class="pair">{side("Before", before, after)}{side(title, after, before)}</div>')


def share_control(model: Model) -> None:
    if not card_of(model).variant.multi_level:
        return
    forced = address.integer("share", 0, 100, -1) >= 0
    st.session_state["force-share"] = forced
    st.toggle(
        "Force the retrieved share",
        key="force-share",
        on_change=lambda: address.put(share="" if forced else 50),
    )
    if forced:
        address.slider("Retrieved share", "share", 0, 100, 50, format="%d%%")

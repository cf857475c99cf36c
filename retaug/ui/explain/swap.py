"""Swapping the neighbor and forcing its share: what Photos, Reviews and Code have in common."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import streamlit as st

from retaug import Explanation, Model, RetaugError
from retaug.plots import markup
from retaug.retrieval.retriever import Neighbor
from retaug.ui import gallery, query_params, show
from retaug.ui.views import VIEWS

_KINDS = {
    "nearest": "Nearest",
    "chosen": "Any example",
    "random": "Random",
    "none": "None",
    "typed": "My own",
}
Change = dict[str, Any]  # arguments of `explain` that stand or fall together


class Outcome(NamedTuple):
    before: Explanation
    after: Explanation  # `before` itself if nothing was changed, or every change was refused
    refusals: Sequence[str] = ()


def requested(model: Model, before: Explanation) -> list[Change]:
    """The changes that the address asks for, as far as this model has them."""
    changes = list[Change]()
    kind = query_params.get("swap") if model.card.neighbors else ""
    if kind in ("random", "none"):
        changes.append({"neighbor": kind, "seed": query_params.integer("seed", 0, 10**7, 0)})
    elif kind == "chosen" and query_params.get("neighbor"):
        changes.append({"neighbor": query_params.get("neighbor").split("\n")})
    elif kind == "typed" and model.labels:
        changes.append({"target": _label(model, before)})
    elif kind == "typed" and query_params.get("target").strip():
        changes.append({"target": query_params.get("target").strip()})
    if "share" in model.options and (share := query_params.integer("share", 0, 100, -1)) >= 0:
        changes.append({"share": share / 100})
    return changes


def attempt(model: Model, before: Explanation, changes: Sequence[Change], **usual: Any) -> Outcome:
    """A change that is refused costs only itself."""
    after, options, refusals = before, {"source": before, **usual}, []
    for change in changes:
        try:
            after = model.explain(**options | change)
            options |= change
        except RetaugError as error:
            refusals.append(str(error))
    return Outcome(before, after, refusals)


def outcome(result: Outcome, place: str) -> None:
    for refusal in result.refusals:
        show.problem(refusal)
    if unknown := result.after.unknown_words:
        show.notice(f"The model does not know, and so leaves out: {', '.join(unknown)}.", "warning")
    if result.refusals or result.after is not result.before:
        with show.row("center"):
            if result.after is not result.before:
                before_and_after(result.before, result.after)
            undo = {"type": "tertiary", "icon": ":material/undo:"}
            dropped = [name for name in query_params.PER_ANSWER if name != "word"]
            query_params.button("Undo my changes", f"reset-{place}", *dropped, values={}, **undo)


def _label(model: Model, before: Explanation) -> str:
    """The one in the address; else another than most of its neighbors have."""
    others = (label for label in model.labels if not before.given or label != before.given.target)
    return (
        query_params.get("target") if query_params.get("target") in model.labels else next(others)
    )


def what_it_reads(model: Model, before: Explanation) -> str:
    task = model.task
    if not before.given:
        return "The training examples that are most like the input."
    if (count := len(before.given.neighbors)) > 1:
        what = "labels" if model.labels else "most telling caption words"
        if model.card.family == "external":
            what = "labelled texts" if model.labels else "captions, or else the words,"
        return (
            f"The model reads the {what} of its {count} nearest examples, whose cards are orange. "
            "Untick some, or give it a single one, and watch the answer. A neighbor's share is its "
            "part of the attention, and its effect is what the answer loses without it."
        )
    return (
        f"The neighbor's {'first ' * task.has_regions}{task.output_noun} is an input of the "
        "model. The orange card is the one it got: give it another, and watch the answer."
    )


def use_button(neighbor: Neighbor, key: str) -> None:
    alone = neighbor.used and neighbor.share is None
    label = "In use" if alone else "Only this" if neighbor.used else "Use this"
    values: dict[str, object] = {"swap": "chosen", "neighbor": neighbor.id}
    query_params.button(label, f"use-{key}", values=values, disabled=alone, width="stretch")


def card_actions(result: Outcome, neighbor: Neighbor, key: str) -> None:
    """A tick that adds the neighbor to those that are read or takes it away, and the button."""
    usual, read = (
        explanation.given.neighbors if explanation.given else () for explanation in result[:2]
    )
    others = [one for one in read if one.id != neighbor.id]
    ticked = st.session_state[f"tick-{key}"] = len(others) < len(read)
    # The model also sees their order. One that was searched for has no distance, and goes last.
    toggled = others if ticked else [*others, neighbor]
    ids = [
        one.id
        for one in sorted(toggled, key=lambda one: one.distance if one.distance >= 0 else math.inf)
    ]
    kind = "nearest" if ids == [one.id for one in usual] else "chosen" if ids else "none"
    values = {"swap": kind, "neighbor": "\n".join(ids) * (kind == "chosen")}
    with show.row("center", gap="xsmall", wrap=False):
        st.checkbox(
            "Read this neighbor", key=f"tick-{key}", on_change=query_params.put, kwargs=values,
            label_visibility="collapsed",
        )  # fmt: skip
        use_button(neighbor, key)


def controls(model: Model, before: Explanation) -> None:
    """For a row."""
    hidden: dict[str, Any] = {"label_visibility": "collapsed"}
    kind = query_params.choice(
        st.segmented_control, "Neighbor", "swap", list(_KINDS), format_func=_KINDS.get, **hidden
    )
    if kind == "random":
        seed = query_params.integer("seed", 0, 10**7, 0) + 1
        query_params.button("Draw again", "draw", values={"seed": seed}, icon=":material/casino:")
    elif kind == "typed" and model.labels:
        label = _label(model, before)
        query_params.choice(
            st.selectbox, "Label", "target", model.labels, label, width=220, **hidden
        )
    elif kind == "typed":
        task = before.task
        hint = f"Type a {task.output_noun}: {VIEWS[task].target_hint}"
        query_params.text(task.output_noun.capitalize(), "target", placeholder=hint, **hidden)
    elif kind == "chosen":
        gallery.search_box(**hidden)


def details(model: Model, result: Outcome) -> None:
    """What some of the controls need below their row."""
    kind = query_params.get("swap") if result.before.given else ""
    if kind == "none" and "cut" in model.options:
        empty = "words" in model.memory.targets
        held = "no word" if empty else "the average of all targets, which describes no example"
        st.caption(f"The neighbor's slot now holds {held}. Attention can still go to that slot.")
    if kind == "chosen" and (query := query_params.get("find").strip()):
        gallery.found(model, query, "found", partial(card_actions, result))


def before_and_after(before: Explanation, after: Explanation) -> None:
    st.html(markup.before_and_after(before, after))


def share_control(model: Model) -> None:
    if "share" not in model.options:
        return
    forced = query_params.integer("share", 0, 100, -1) >= 0
    st.session_state["force-share"] = forced
    st.toggle(
        "Force the retrieved share",
        key="force-share",
        on_change=lambda: query_params.put(share="" if forced else 50),
    )
    if forced:
        query_params.slider("Retrieved share", "share", 0, 100, 50, format="%d%%")

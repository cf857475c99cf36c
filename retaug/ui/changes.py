"""The changes to an answer that the address asks for: other neighbors, and steering.

`applied` reads the address and asks the model. The live view and the Steer tab write the address,
and Undo takes it back a step.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import streamlit as st

from retaug import Explanation, Model, RetaugError
from retaug.plots.shares import numbered
from retaug.tasks.task import Encoded
from retaug.ui import query_params, session, user_state

Change = dict[str, Any]  # arguments of `explain` that stand or fall together
WIDEST_BEAM = 5
_UNDOABLE = (  # the address's parameters that change an answer
    *("swap", "neighbor", "listed", "target", "seed", "read"),
    *("beam", "share", "prefix", "strike", "add"),
)
_FEWEST_LISTED = 5
_MOST_READ = 32
_MOST_STRIKABLE = 400


class Outcome(NamedTuple):
    before: Explanation
    after: Explanation  # `before` itself if nothing was changed, or every change was refused
    refusals: Sequence[str] = ()


# From the address to an answer


def applied(model: Model, encoded: Encoded, **usual: Any) -> Outcome:
    """The answer without the changes and with them. A change that is refused costs only itself.

    `usual` are options of `explain` that hold for both.
    """
    count = model.card.neighbors and query_params.integer("read", *read_range(model))
    # All that it reads are listed before the change too, so that each keeps its number.
    options: dict[str, Any] = {"k": max(count, _FEWEST_LISTED)} | usual
    before = model.explain(encoded, **options)
    layer = query_params.integer("layer", 0, before.layers - 1, -1)
    if layer >= 0:
        options["layer"] = layer
        before = model.explain(encoded, **options)
    options["source"] = before
    asked = [*_settings(model, count), *_neighbors(model, before), *_steering(model, before)]
    after, refusals = _changed(model, before, options, asked)
    return Outcome(before, _with_dropped(model, before, after), refusals)


def _changed(
    model: Model, before: Explanation, options: Change, asked: Sequence[Change]
) -> tuple[Explanation, list[str]]:
    """The answer with all changes that the model takes, and why it refuses the others."""
    if len(asked) > 1:
        with suppress(RetaugError):
            return model.explain(**reduce(or_, asked, options)), []
    after = before
    refusals = []
    for change in asked:
        try:
            after = model.explain(**options | change)
            options = options | change
        except RetaugError as error:
            refusals.append(str(error))
    return after, refusals


def _settings(model: Model, count: int) -> Iterator[Change]:
    if count != model.card.neighbors:
        yield {"read": count}
    if "beam" in model.options and (beam := query_params.integer("beam", 1, WIDEST_BEAM, 0)):
        yield {"beam": beam}


def _neighbors(model: Model, before: Explanation) -> Iterator[Change]:
    swap = query_params.get("swap") if before.given else ""
    if swap in ("random", "none"):
        yield {"neighbor": swap, "seed": seed()}
    elif swap == "chosen" and query_params.get("neighbor"):
        yield {"neighbor": query_params.get("neighbor").split("\n")}
    elif swap == "typed" and model.labels:
        yield {"target": typed_label(model, before)}
    elif swap == "typed" and query_params.get("target").strip():
        yield {"target": query_params.get("target").strip()}


def _steering(model: Model, before: Explanation) -> Iterator[Change]:
    share = forced_share()
    if "share" in model.options and share is not None:
        yield {"share": share / 100}
    prefix = query_params.get("prefix").strip()
    if "prefix" in model.options and prefix:
        yield {"prefix": prefix}
    struck = _listed("strike")
    attributes = dict.fromkeys(struck, 0) | dict.fromkeys(_listed("add"), 1)
    if "attributes" in model.options and attributes:
        yield {"attributes": attributes}
    prompt = user_state.mine().get(prompt_key(model), model.reader.prompt)
    if prompt != model.reader.prompt:
        yield {"prompt": prompt}
    if model.labels and struck:
        words = {word for place, word in strikable(before).items() if place in struck}
        places = [place for place, token in enumerate(before.tokens) if token.text in words]
        if places:
            yield {"source": _encoded(model, before.without(places))}


def _listed(name: str) -> list[str]:
    return [value for value in query_params.get(name).split(",") if value]


def _encoded(model: Model, text: str) -> Encoded | str:
    try:
        return session.encoded(model.card.data, text)
    except RetaugError:  # no word is left, which `explain` will say
        return text


def _with_dropped(model: Model, before: Explanation, after: Explanation) -> Explanation:
    """The answer, with a card also for each neighbor that was brought in and then dropped."""
    is_picked = after.given is not None and after.given.kind in ("chosen", "none")
    if not (is_picked and query_params.get("listed")):
        return after
    ids = [name for name in query_params.get("listed").split("\n") if name in model.memory.rows]
    present = {neighbor.id: neighbor for _, neighbor in numbered(after).values()}
    dropped = {}
    if missing := [name for name in ids if name not in present]:
        with suppress(RetaugError):  # an address may list more than a model can read
            as_read = numbered(model.explain(after, neighbor=missing))
            dropped = {name: replace(as_read[name][1], used=False, share=None) for name in missing}
    known = present | dropped
    order = dict.fromkeys([*numbered(unswapped(model, before, after)), *ids, *present])
    return replace(after, neighbors=tuple(known[name] for name in order if name in known))


# What the controls need to know


def unswapped(model: Model, before: Explanation, after: Explanation) -> Explanation:
    """The answer whose neighbors are the usual ones for the input of `after`.

    That is `before`, unless words were struck, which gives the text other neighbors.
    """
    if after.encoded is before.encoded:
        return before
    return model.explain(after, k=max(len(before.neighbors), 1))


def read_range(model: Model) -> tuple[int, int, int]:
    """How many neighbors the model may read at least and at most, and how many it usually does."""
    return 1, max(model.card.neighbors, _MOST_READ), model.card.neighbors


def seed() -> int:
    """The number of the random draw."""
    return query_params.integer("seed", 0, 10**7, 0)


def forced_share() -> int | None:
    """The percentage of the attention that is forced onto the neighbors, if any is."""
    share = query_params.integer("share", 0, 100, -1)
    return share if share >= 0 else None


def typed_label(model: Model, before: Explanation) -> str:
    """The label in the address, or else another than most of the neighbors have."""
    if query_params.get("target") in model.labels:
        return query_params.get("target")
    usual = before.given.target if before.given else None
    return next(label for label in model.labels if label != usual)


def set_aside(model: Model) -> str:
    """The caption that the user typed as a neighbor, while the model reads others in its place."""
    is_read = query_params.get("swap") == "typed"
    return "" if is_read or model.labels else query_params.get("target").strip()


def strikable(explanation: Explanation) -> dict[str, str]:
    """A text's distinct words, most attended first. The address names each by its first place."""
    first_places: dict[str, int] = {}
    for place, token in enumerate(explanation.tokens):
        first_places.setdefault(token.text, place)
    ranked = sorted(explanation.tokens, key=lambda token: -(token.attention or 0))
    words = list(dict.fromkeys(token.text for token in ranked))[:_MOST_STRIKABLE]
    return {str(first_places[word]): word for word in words}


def prompt_key(model: Model) -> str:
    """Where an edited prompt is kept: in the user's state, like all long text that they type."""
    return f"prompt-{model.name}"


# From a click to the address


def read(ids: Sequence[str], usual: Explanation, shown: Explanation) -> None:
    """Gives the model these neighbors. Its usual ones stay in their order, which it may heed.

    The address also lists what was brought into the view that is `shown`, such as a random draw,
    so that each keeps its card and its number when it is dropped.
    """
    usual_ids = usual.context.ids
    kept = [name for name in usual_ids if name in ids]
    ids = [*kept, *(name for name in ids if name not in usual_ids)]
    if tuple(ids) == usual_ids:
        query_params.put("swap", "neighbor", "listed", "read")
        return
    on_cards = numbered(usual, shown)
    is_replaced = bool(ids) and on_cards.keys().isdisjoint(ids)
    candidates = ids if is_replaced else [*on_cards, *ids]
    nearest = numbered(usual)
    brought_in = dict.fromkeys(name for name in candidates if name not in nearest)
    query_params.put(
        swap="chosen" if ids else "none", neighbor="\n".join(ids), listed="\n".join(brought_in)
    )


def undoable(usual: Explanation) -> int:
    """Notes the present changes, and gives how many steps have led to them."""
    now = {name: query_params.get(name) for name in _UNDOABLE if query_params.get(name)}
    about = (usual.model, usual.encoded.content_id)
    if st.session_state.get("steps-about") != about:
        st.session_state["steps-about"] = about
        st.session_state["steps"] = [{}]
    steps = st.session_state["steps"]
    if now in ({}, {"swap": "nearest"}):
        del steps[1:]
    elif now != steps[-1]:
        steps.append(now)
    return len(steps) - 1


def undo(count: int) -> None:
    """Takes the address back by so many of the steps that `undoable` has noted."""
    steps = st.session_state["steps"]
    del steps[max(len(steps) - count, 1) :]
    query_params.put(*_UNDOABLE, "word", **steps[-1])

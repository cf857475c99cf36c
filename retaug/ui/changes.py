"""The changes to an answer that the address asks for: other neighbors, and steering."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import streamlit as st

from retaug.common.errors import RetaugError
from retaug.explanation import Explanation
from retaug.model import Model
from retaug.plots.shares import numbered
from retaug.tasks.task import Encoded
from retaug.ui import query_params, session, user_state

Change = dict[str, Any]  # arguments of `explain` that stand or fall together
_NAMES = (
    *("swap", "neighbor", "listed", "target", "seed", "read"),
    *("beam", "share", "prefix", "strike", "add"),
)
_FEWEST_LISTED, _MOST_READ, _STRIKABLE = 5, 32, 400


class Outcome(NamedTuple):
    before: Explanation
    after: Explanation  # `before` itself if nothing was changed, or every change was refused
    refusals: Sequence[str] = ()


def applied(model: Model, encoded: Encoded, **usual: Any) -> Outcome:
    """A change that is refused costs only itself."""
    count = model.card.neighbors and query_params.integer("read", *read_range(model))
    # All that it usually reads are listed, so that each keeps its number when it is dropped.
    options = {"k": max(count, model.card.neighbors, _FEWEST_LISTED)} | usual
    before = model.explain(encoded, **options)
    if (layer := query_params.integer("layer", 0, before.layers - 1, -1)) >= 0:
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


def set_aside(model: Model) -> str:
    """The caption that the user typed as a neighbor, while the model reads others in its place."""
    is_read = query_params.get("swap") == "typed"
    return "" if is_read or model.labels else query_params.get("target").strip()


def undoable(usual: Explanation) -> int:
    """Notes the present changes, and gives how many steps have led to them."""
    now = {name: query_params.get(name) for name in _NAMES if query_params.get(name)}
    about = usual.model, usual.encoded.content_id
    if st.session_state.get("steps-about") != about:
        st.session_state["steps-about"], st.session_state["steps"] = about, [{}]
    steps = st.session_state["steps"]
    if now in ({}, {"swap": "nearest"}):
        del steps[1:]
    elif now != steps[-1]:
        steps.append(now)
    return len(steps) - 1


def undo(count: int) -> None:
    steps = st.session_state["steps"]
    del steps[max(len(steps) - count, 1) :]
    query_params.put(*_NAMES, "word", **steps[-1])


def read_range(model: Model) -> tuple[int, int, int]:
    """How many neighbors the model may read at least and at most, and how many it usually does."""
    return 1, max(model.card.neighbors, _MOST_READ), model.card.neighbors


def typed_label(model: Model, before: Explanation) -> str:
    """The one in the address; else another than most of its neighbors have."""
    if (label := query_params.get("target")) in model.labels:
        return label
    return next(one for one in model.labels if not before.given or one != before.given.target)


def strikable(explanation: Explanation) -> dict[str, str]:
    """A text's distinct words, most attended first. The address names each by its first place."""
    first: dict[str, int] = {}
    for position, token in enumerate(explanation.tokens):
        first.setdefault(token.text, position)
    ranked = sorted(explanation.tokens, key=lambda token: -(token.attention or 0))
    words = list(dict.fromkeys(token.text for token in ranked))[:_STRIKABLE]
    return {str(first[word]): word for word in words}


def prompt_key(model: Model) -> str:
    """An edited prompt is kept in the user's state, like all long text that they type."""
    return f"prompt-{model.name}"


def _with_dropped(model: Model, before: Explanation, after: Explanation) -> Explanation:
    """The answer, with a card also for each neighbor that was brought in and then dropped."""
    picks = after.given is not None and after.given.kind in ("chosen", "none")
    if not (picks and query_params.get("listed")):
        return after
    ids = [name for name in query_params.get("listed").split("\n") if name in model.memory.rows]
    present = {neighbor.id: neighbor for _, neighbor in numbered(after).values()}
    dropped = {}
    if missing := [name for name in ids if name not in present]:
        with suppress(RetaugError):  # an address may list more than a model can read
            found = numbered(model.explain(after, neighbor=missing))
            dropped = {name: replace(found[name][1], used=False, share=None) for name in missing}
    known = present | dropped
    order = dict.fromkeys([*numbered(before), *ids, *present])
    return replace(after, neighbors=tuple(known[name] for name in order if name in known))


def _settings(model: Model, count: int) -> Iterator[Change]:
    if count != model.card.neighbors:
        yield {"read": count}
    if "beam" in model.options and (beam := query_params.integer("beam", 1, 5, 0)):
        yield {"beam": beam}


def _neighbors(model: Model, before: Explanation) -> Iterator[Change]:
    kind = query_params.get("swap") if before.given else ""
    if kind in ("random", "none"):
        yield {"neighbor": kind, "seed": query_params.integer("seed", 0, 10**7, 0)}
    elif kind == "chosen" and query_params.get("neighbor"):
        yield {"neighbor": query_params.get("neighbor").split("\n")}
    elif kind == "typed" and model.labels:
        yield {"target": typed_label(model, before)}
    elif kind == "typed" and query_params.get("target").strip():
        yield {"target": query_params.get("target").strip()}


def _steering(model: Model, before: Explanation) -> Iterator[Change]:
    struck, added = (query_params.get(name).split(",") for name in ("strike", "add"))
    if "share" in model.options and (share := query_params.integer("share", 0, 100, -1)) >= 0:
        yield {"share": share / 100}
    if "prefix" in model.options and (prefix := query_params.get("prefix").strip()):
        yield {"prefix": prefix}
    if "attributes" in model.options and any(struck + added):
        yield {"attributes": {w: p for p, words in enumerate((struck, added)) for w in words if w}}
    if (
        prompt := user_state.mine().get(prompt_key(model), model.reader.prompt)
    ) != model.reader.prompt:
        yield {"prompt": prompt}
    if model.labels and any(struck):
        words = {word for place, word in strikable(before).items() if place in struck}
        if positions := [n for n, token in enumerate(before.tokens) if token.text in words]:
            yield {"source": _encoded(model, before.without(positions))}


def _encoded(model: Model, text: str) -> Encoded | str:
    try:
        return session.encoded(model.card.data, text)
    except RetaugError:  # no word is left, which `explain` will say
        return text

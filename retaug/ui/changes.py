"""The changes to an answer that the address asks for: other neighbors, and steering."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import streamlit as st

from retaug.errors import RetaugError
from retaug.explanation import Explanation
from retaug.model import Model
from retaug.tasks.inputs import Encoded
from retaug.ui import query_params, session, user_state

Change = dict[str, Any]  # arguments of `explain` that stand or fall together
_NAMES = ("swap", "neighbor", "target", "seed", "share", "prefix", "strike", "add")
_FEWEST_LISTED, _MOST_READ, _STRIKABLE = 5, 32, 400


class Outcome(NamedTuple):
    before: Explanation
    after: Explanation  # `before` itself if nothing was changed, or every change was refused
    refusals: Sequence[str] = ()


def applied(model: Model, encoded: Encoded, **usual: Any) -> Outcome:
    """A change that is refused costs only itself."""
    options = _settings(model) | usual
    before = model.explain(encoded, **options)
    if (layer := query_params.integer("layer", 0, before.layers - 1, -1)) >= 0:
        options["layer"] = layer
        before = model.explain(encoded, **options)
    after, options, refusals = before, options | {"source": before}, []
    for change in (*_neighbors(model, before), *_steering(model, before)):
        try:
            after = model.explain(**options | change)
            options |= change
        except RetaugError as error:
            refusals.append(str(error))
    return Outcome(before, _with_dropped(before, after), refusals)


def read(ids: Sequence[str], usual: Explanation) -> None:
    """Gives the model these neighbors. Its usual ones stay in their order, which it may heed."""
    own = usual.context.ids
    ids = [*(name for name in own if name in ids), *(name for name in ids if name not in own)]
    if tuple(ids) == own:
        query_params.put("swap", "neighbor", "target")
    else:
        query_params.put("target", swap="chosen" if ids else "none", neighbor="\n".join(ids))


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


def _with_dropped(before: Explanation, after: Explanation) -> Explanation:
    """A neighbor that was brought in, such as a random one, stays listed once it is dropped, so
    that it can be restored and the others keep their numbers; but not once it is replaced."""
    about = before.model, before.encoded.content_id, before.neighbors, before.memory_edits
    last, earlier = st.session_state.get("listed", (None, ()))
    picks = after.given is not None and after.given.kind in ("chosen", "none")
    same_input = after.encoded is before.encoded
    replaced = after.context.ids and {*after.context.ids}.isdisjoint(one.id for one in earlier)
    if last == about and picks and same_input and not replaced:
        listed = {one.id: replace(one, used=False, share=None) for one in earlier}
        listed |= {one.id: one for one in after.neighbors}
        after = replace(after, neighbors=tuple(listed.values()))
    st.session_state["listed"] = about, after.neighbors if same_input else ()
    return after


def _settings(model: Model) -> Change:
    """All that it usually reads are listed, so that each keeps its number when it is dropped."""
    count = model.card.neighbors and query_params.integer("read", *read_range(model))
    options: Change = {"k": max(count, _FEWEST_LISTED)}
    if count != model.card.neighbors:
        options["read"] = count
    if "beam" in model.options and (beam := query_params.integer("beam", 1, 5, 0)):
        options["beam"] = beam
    return options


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
    if (prompt := user_state.mine().get(prompt_key(model), model.prompt)) != model.prompt:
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

"""What a user types, uploads and chooses. It outlives a widget, a page and a reload.

The address holds what is shown and may be shared (`query_params`). Everything else is kept here,
for one browser, under a key that names what it is about (an input's digest, a model), and never a
page or a widget. Newer work goes beside it, not in its place. It lies in the server's memory, under
a random name that only the browser holds, so no link leads to it. `st.session_state` is only for
what may be lost.

Streamlit's own two mechanisms do not do these jobs. `persist_state` lasts for a session, which ends
at a reload. With `bind="query-params"` the address holds an option's title rather than its name,
and nothing but the widget may write to it, so neither Undo nor a click in the live view could.
"""

import secrets
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any, NamedTuple

import streamlit as st

from retaug.ui import browser

_MOST_KEPT = 10  # of one kind; those that were used last stay
_DAY = 24 * 3600


def mine() -> dict[str, Any]:
    """All that is kept for this browser."""
    name = browser.name()
    if st.session_state.get("user-state-of") != name:
        st.session_state["user-state-of"] = name
        st.session_state["user-state"] = _state(name)  # so that an open tab's never expires
    state: dict[str, Any] = st.session_state["user-state"]
    return state


@st.cache_resource(max_entries=200, ttl=_DAY, show_spinner=False)
def _state(name: str) -> dict[str, Any]:
    return {}


# Widgets that show a kept value


@dataclass
class Drawn:
    """The widget that now stands for a name in this tab."""

    key: str
    number: int  # of the widgets that stood for the name before it
    choices: object
    value: Any


def following(
    name: str, value: object, on_edit: Callable[[Any], None], choices: object = None
) -> dict[str, Any]:
    """The `key` and `on_change` of a widget whose default is `value`, which is kept elsewhere.

    `on_edit` gets each value that the user gives it. When the value changes by any other hand, or
    the `choices` do, a new widget takes its place. Setting it through `st.session_state` would fail
    twice: a browser that has not yet drawn the new value sends the old one back, which passes for
    the user's choice, and a box in a closed popover never hears of it.
    """
    widgets: dict[str, Drawn] = st.session_state.setdefault("widgets", {})
    earlier = widgets.get(name)
    if earlier is None or earlier.value != value or earlier.choices != choices:
        number = earlier.number + 1 if earlier else 0
        widgets[name] = Drawn(f"{name}-{number}", number, choices, value)
    widget = widgets[name]

    def on_change() -> None:
        sent = st.session_state.get(widget.key, widget.value)
        if sent != widget.value:  # a widget that was replaced still reports its last value
            widget.value = sent
            on_edit(sent)

    return {"key": widget.key, "on_change": on_change}


def drawn(name: str) -> Drawn | None:
    """The widget of this name, if one was drawn in this tab."""
    widgets: dict[str, Drawn] = st.session_state.get("widgets", {})
    return widgets.get(name)


def bound(key: str, value: object, choices: object = None) -> dict[str, Any]:
    """The arguments that make a widget, whose default is `value`, keep its edits in `mine()`."""
    return following(key, value, lambda edited: mine().update({key: edited}), choices)


def text(
    label: str, key: str, default: str = "", widget: Callable[..., Any] | None = None, **more: Any
) -> str:
    """A `st.text_input`, or another `widget`, that keeps what is typed into it."""
    value: str = mine().get(key, default)
    (widget or st.text_input)(label, value, **bound(key, value), **more)
    return value


# Uploads and typed inputs, of which each tab has its own


class Kept(NamedTuple):
    value: Any
    tag: str  # random; an address names the value by it, and gives nothing away


def keep(kind: str, value: object, tag: str = "") -> Kept:
    """Makes an upload or a typed input this tab's. Other tabs keep theirs."""
    kept = Kept(value, tag or secrets.token_hex(4))
    st.session_state[f"kept-{kind}"] = kept
    _note_use(kind, kept)
    return kept


def current(kind: str, tag: str = "") -> Kept | None:
    """The value of this kind that this tab works with.

    A new tab begins with the one that its address names by `tag`, or else with the last used.
    """
    by_tag = _by_tag(kind)
    last_used = next(reversed([*by_tag.values()]), None)
    kept: Kept | None = st.session_state.setdefault(f"kept-{kind}", by_tag.get(tag, last_used))
    if kept:
        _note_use(kind, kept)
    return kept


def discard(kind: str) -> None:
    """Forgets this tab's value of a kind, at the user's own wish."""
    if kept := current(kind):
        _by_tag(kind).pop(kept.tag, None)
    st.session_state[f"kept-{kind}"] = None


def _by_tag(kind: str) -> dict[str, Kept]:
    """The browser's values of one kind, the last used last."""
    by_tag: dict[str, Kept] = mine().setdefault(f"kept-{kind}", {})
    return by_tag


def _note_use(kind: str, kept: Kept) -> None:
    by_tag = _by_tag(kind)
    by_tag[kept.tag] = by_tag.pop(kept.tag, kept)
    for tag in list(by_tag)[:-_MOST_KEPT]:
        by_tag.pop(tag, None)


# Choices that follow the user from page to page


def note_choice(kind: str, value: str) -> None:
    """Makes a value the last choice of its kind, in this tab and for tabs that open later."""
    for choices in (_choices(kind), mine().setdefault(f"chosen-{kind}", {})):
        choices[value] = choices.pop(value, None)


def last_choice(kind: str, offered: Container[str]) -> str | None:
    """The value that was chosen last, of those on offer."""
    return next((value for value in reversed(_choices(kind)) if value in offered), None)


def _choices(kind: str) -> dict[str, None]:
    """This tab's choices. They begin as the browser's, and another tab's clicks leave them be."""
    key = f"chosen-{kind}"
    choices: dict[str, None] = st.session_state.setdefault(key, dict(mine().get(key, {})))
    return choices

"""What a user types, uploads and chooses. It outlives a widget, a page and a reload.

The address holds what is shown and may be shared. Everything else is kept here, for one browser,
under a key that names what it is about (an input's digest, a model), and never a page or a widget.
Newer work goes beside it, not in its place. `st.session_state` is only for what may be lost.

It lies in the server's memory, under a random name that only the browser holds, so no
link leads to it.

Makes a widget show a value that is kept elsewhere: in the address, or in the user's state.

Writing the value into `st.session_state` would be the usual way, and it fails twice. A browser that
has not yet drawn the new value sends the old one back, which passes for the user's choice. And a
box in a closed popover never hears of it. So no widget is ever set: when its value changes by any
other hand than the user's, a new widget takes its place, with that value as its default.

Streamlit's own two mechanisms do not do this job. With `bind="query-params"` the address holds an
option's title rather than its name, and nothing but the widget may write to it. `persist_state`
lasts for a session, which ends at a reload.
"""

import secrets
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any, NamedTuple

import streamlit as st

from retaug.ui import browser


@dataclass
class Drawn:
    """The widget that now stands for a name."""

    key: str
    number: int
    choices: object
    value: Any


def following(
    name: str, value: object, on_edit: Callable[[Any], None], choices: object = None
) -> dict[str, Any]:
    """The `key` and `on_change` of a widget whose default is `value`.

    `on_edit` gets each value that the user gives it. Other `choices` make a new widget too.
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


def renew(name: str) -> None:
    """Has the widget of this name drawn anew, whatever it shows."""
    if widget := drawn(name):
        widget.choices = object()


_MOST_KEPT = 10  # of one kind; those that were used last stay
_DAY = 24 * 3600


class Kept(NamedTuple):
    value: Any
    tag: str  # random; an address names the value by it, and gives nothing away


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


def bound(key: str, default: object) -> dict[str, Any]:
    """The arguments that make a widget keep its value here."""
    st.session_state[key] = mine().get(key, default)
    return {"key": key, "on_change": lambda: mine().update({key: st.session_state[key]})}


def text(
    label: str, key: str, default: str = "", widget: Callable[..., Any] | None = None, **more: Any
) -> str:
    """A `st.text_input`, or another `widget`, that keeps what is typed into it."""
    value: str = mine().get(key, default)
    kept = following(key, value, lambda typed: mine().update({key: typed}))
    (widget or st.text_input)(label, value, **kept, **more)
    return value


def keep(kind: str, value: object) -> Kept:
    """Makes an upload or a typed input this tab's. Other tabs keep theirs."""
    st.session_state[f"kept-{kind}"] = kept = Kept(value, secrets.token_hex(4))
    current(kind)
    return kept


def current(kind: str, tag: str = "") -> Kept | None:
    """This tab's. A tab begins with the one that its address names by `tag`, or the last used."""
    by_tag: dict[str, Kept] = mine().setdefault(f"kept-{kind}", {})
    first = by_tag.get(tag) or next(reversed([*by_tag.values()]), None)
    kept: Kept | None = st.session_state.setdefault(f"kept-{kind}", first)
    if kept:
        by_tag[kept.tag] = by_tag.pop(kept.tag, kept)
        for old in list(by_tag)[:-_MOST_KEPT]:
            by_tag.pop(old, None)
    return kept


def discard(kind: str) -> None:
    """This tab's, at the user's own wish."""
    if kept := current(kind):
        mine()[f"kept-{kind}"].pop(kept.tag, None)
    st.session_state[f"kept-{kind}"] = None


def note_choice(kind: str, value: str) -> None:
    for choices in (_choices(kind), mine().setdefault(f"chosen-{kind}", {})):
        choices[value] = choices.pop(value, None)


def last_choice(kind: str, offered: Container[str]) -> str | None:
    """The one that was chosen last, of those on offer."""
    return next((value for value in reversed(_choices(kind)) if value in offered), None)


def _choices(kind: str) -> dict[str, None]:
    """A tab begins with the browser's, and does not then change under another tab's clicks."""
    key = f"chosen-{kind}"
    choices: dict[str, None] = st.session_state.setdefault(key, dict(mine().get(key, {})))
    return choices

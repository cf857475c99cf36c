"""Makes a widget show a value that is kept elsewhere: in the address, or in the user's state.

Writing the value into `st.session_state` would be the usual way, and it fails twice. A browser that
has not yet drawn the new value sends the old one back, which passes for the user's choice. And a
box in a closed popover never hears of it. So no widget is ever set: when its value changes by any
other hand than the user's, a new widget takes its place, with that value as its default.

Streamlit's own two mechanisms do not do this job. With `bind="query-params"` the address holds an
option's title rather than its name, and nothing but the widget may write to it. `persist_state`
lasts for a session, which ends at a reload.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import streamlit as st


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

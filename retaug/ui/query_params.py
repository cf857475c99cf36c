"""Widgets whose state lives in the address, so that a link opens the same view.

Anything in it may have been typed by hand: a value that is not on offer falls back to the default.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug.ui import user_state

Widget = Callable[..., Any]
# What is about one input and one model, and so is dropped when either changes.
PER_ANSWER = (
    "word",
    "prefix",
    "strike",
    "add",
    "swap",
    "neighbor",
    "target",
    "share",
    "example",
    "find",
    "page",
    "seed",
    "listed",
)


def get(name: str, default: str = "") -> str:
    return st.query_params.get(name, default)


def integer(name: str, low: int, high: int, default: int) -> int:
    text = get(name)
    return int(text) if text.isdecimal() and len(text) < 9 and low <= int(text) <= high else default


def put(*dropped: str, **values: object) -> None:
    kept = {name: value for name, value in st.query_params.items() if name not in dropped}
    merged = kept | {name: str(value) for name, value in values.items()}
    st.query_params.from_dict({name: value for name, value in merged.items() if value})


def hold(name: str, value: str) -> None:
    """Sees to it that the address says so."""
    if get(name) != value:
        put(**{name: value})


def carried(name: str, offered: Container[str], default: str, kind: str = "") -> str:
    """A choice that follows the user from page to page, and so fills in where the address is
    silent. `kind` tells apart choices that share a name."""
    kind, value = kind or name, get(name)
    if not value and any(map(get, PER_ANSWER)):  # such a link was made with the default
        value = default if user_state.last_choice(kind, offered) else ""
    if value in offered:
        user_state.note_choice(kind, value)
        return value
    if value or (last := user_state.last_choice(kind, offered)) in (None, default):
        return default
    put(**{name: last})
    return get(name)


def choice(
    widget: Widget,
    label: str,
    name: str,
    options: Sequence[str],
    default: str | None = None,
    drops: Sequence[str] = (),
    **more: Any,
) -> str:
    fallback = default if default is not None and default in options else options[0]
    value = get(name) if get(name) in options else fallback
    if widget in (st.pills, st.segmented_control):
        more |= {"required": True, "wrap": True}
        more["default"] = value
    elif widget == st.select_slider:
        more["value"] = value
    else:
        more["index"] = options.index(value)
    titles = [*map(more.get("format_func", str), options)]
    bound = _bound(name, value, drops, choices=titles, key=more.pop("key", ""))
    widget(label, options, **bound, **more)
    return value


def several(
    label: str, name: str, options: Sequence[str], default: Sequence[str] = (), **more: Any
) -> list[str]:
    asked = dict.fromkeys(get(name).split(",") if get(name) else default)
    values = [value for value in asked if value in options][: more.get("max_selections")]
    # A lone comma says "none", where an empty value would bring the default back.
    nothing = "," if default else ""
    titles = [*map(more.get("format_func", str), options)]
    bound = _bound(name, values, (), lambda chosen: ",".join(chosen) or nothing, choices=titles)
    st.multiselect(label, options, values, **bound, **more)
    return values


def slider(
    label: str, name: str, low: int, high: int, default: int, drops: Sequence[str] = (), **more: Any
) -> int:
    """Back at its default it leaves the address, where it would steer the next model."""
    value = integer(name, low, high, default)
    bound = _bound(name, value, drops, lambda n: "" if n == default else str(n), (low, high))
    st.slider(label, low, high, value, **bound, **more)
    return value


def number(label: str, name: str, high: int, **more: Any) -> int:
    """Of an input, from 1."""
    value = integer(name, 1, high, 1)
    st.number_input(label, 1, high, value, **_bound(name, value, PER_ANSWER, choices=high), **more)
    return value


def tabs(name: str, titles: Mapping[str, str]) -> tuple[str, DeltaGenerator]:
    """The open tab's name, and its panel."""
    names = {title: tab for tab, title in titles.items()}
    opened = get(name) if get(name) in titles else next(iter(titles))
    earlier = user_state.drawn(f"at-{name}")
    if earlier and earlier.key not in st.session_state:  # it left the page, and lost its place
        user_state.renew(f"at-{name}")
    bound = _bound(name, titles[opened], (), names.__getitem__, choices=list(names))
    # Tabs with another default are other tabs, and the keyboard would lose its place in them.
    first = st.session_state.setdefault(f"first-{bound['key']}", titles[opened])
    panels = st.tabs(list(names), default=first, **bound)
    return opened, panels[list(titles).index(opened)]


def text(label: str, name: str, default: str = "", drops: Sequence[str] = (), **more: Any) -> str:
    value = get(name, default)
    st.text_input(label, value, **_bound(name, value, drops), **more)
    return value.strip()


def button(label: str, key: str, *dropped: str, values: dict[str, Any], **more: Any) -> None:
    st.button(label, key, on_click=put, args=dropped, kwargs=values, **more)


def _bound(
    name: str,
    value: object,
    drops: Sequence[str],
    written: Callable[[Any], str] = str,
    choices: object = None,
    key: str = "",
) -> dict[str, Any]:
    def write(chosen: Any) -> None:
        put(*drops, **{name: written(chosen)})

    return user_state.following(key or f"at-{name}", value, write, choices)

"""The page's address, and widgets whose state lives in it, so that a link opens the same view.

Anything in an address may have been typed by hand: a value that is not on offer falls back to the
default. Each widget takes a `name`, which is its parameter there, and `drops`, the parameters that
lose their meaning when it changes.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug.ui import user_state

Widget = Callable[..., Any]
# What is about one input and one model, and so is dropped when either changes.
PER_ANSWER = (
    *("swap", "neighbor", "listed", "target", "seed"),
    *("word", "prefix", "strike", "add", "share"),
    *("example", "find", "page"),
)
_MOST_DIGITS = 8


def get(name: str, default: str = "") -> str:
    return st.query_params.get(name, default)


def integer(name: str, low: int, high: int, default: int) -> int:
    """The address's number, if it lies from `low` to `high`."""
    digits = get(name)
    is_number = digits.isdecimal() and len(digits) <= _MOST_DIGITS
    return int(digits) if is_number and low <= int(digits) <= high else default


def put(*dropped: str, **values: object) -> None:
    """Changes the address. An empty value drops its parameter too."""
    kept = {name: value for name, value in st.query_params.items() if name not in dropped}
    merged = kept | {name: str(value) for name, value in values.items()}
    st.query_params.from_dict({name: value for name, value in merged.items() if value})


def hold(name: str, value: str) -> None:
    """Puts a value into the address, unless it is there already."""
    if get(name) != value:
        put(**{name: value})


def is_about_one_answer() -> bool:
    """Whether the address changes an answer, and so was made with one model and one input."""
    return any(get(name) for name in PER_ANSWER)


def carried(name: str, offered: Container[str], default: str, kind: str = "") -> str:
    """A choice that follows the user from page to page, and so fills in a silent address.

    `kind` tells apart choices that share a name.
    """
    kind = kind or name
    value = get(name)
    last = user_state.last_choice(kind, offered)
    if not value and last and is_about_one_answer():  # such a link was made with the default
        value = default
    if value in offered:
        user_state.note_choice(kind, value)
        return value
    if value or last is None or last == default:
        return default
    put(**{name: last})
    return last


def choice(
    widget: Widget,
    label: str,
    name: str,
    options: Sequence[str],
    default: str | None = None,
    drops: Sequence[str] = (),
    **more: Any,
) -> str:
    """One of the options, in a selectbox, pills, a segmented control or a select slider."""
    fallback = default if default is not None and default in options else options[0]
    value = get(name) if get(name) in options else fallback
    if widget in (st.pills, st.segmented_control):
        more |= {"default": value, "required": True, "wrap": True}
    elif widget == st.select_slider:
        more["value"] = value
    else:
        more["index"] = options.index(value)
    bound = _bound(name, value, drops, choices=_titles(options, more), key=more.pop("key", ""))
    widget(label, options, **bound, **more)
    return value


def several(
    label: str, name: str, options: Sequence[str], default: Sequence[str] = (), **more: Any
) -> list[str]:
    """Any of the options. The address has them with commas between."""
    asked = dict.fromkeys(get(name).split(",") if get(name) else default)
    values = [value for value in asked if value in options][: more.get("max_selections")]

    def written(chosen: list[str]) -> str:
        # A lone comma says "none", where an empty value would bring the default back.
        return ",".join(chosen) or ("," if default else "")

    bound = _bound(name, values, (), written, _titles(options, more))
    st.multiselect(label, options, values, **bound, **more)
    return values


def slider(
    label: str, name: str, low: int, high: int, default: int, drops: Sequence[str] = (), **more: Any
) -> int:
    """A whole number. At its default it leaves the address, where it would steer the next model."""
    value = integer(name, low, high, default)
    bound = _bound(name, value, drops, lambda n: "" if n == default else str(n), (low, high))
    st.slider(label, low, high, value, **bound, **more)
    return value


def number(label: str, name: str, high: int, **more: Any) -> int:
    """The number of an input, from 1."""
    value = integer(name, 1, high, 1)
    st.number_input(label, 1, high, value, **_bound(name, value, PER_ANSWER, choices=high), **more)
    return value


def tabs(name: str, titles: Mapping[str, str]) -> tuple[str, DeltaGenerator]:
    """The open tab's name, and its panel."""
    names = {title: tab for tab, title in titles.items()}
    opened = get(name) if get(name) in titles else next(iter(titles))
    earlier = user_state.drawn(f"at-{name}")
    if earlier and earlier.key not in st.session_state:  # they left the page and lost their place
        earlier.choices = None
    bound = _bound(name, titles[opened], (), names.__getitem__, choices=list(names))
    # Tabs with another default are other tabs, and the keyboard would lose its place in them.
    first = st.session_state.setdefault(f"first-{bound['key']}", titles[opened])
    panels = st.tabs(list(names), default=first, **bound)
    return opened, panels[list(titles).index(opened)]


def text(label: str, name: str, default: str = "", drops: Sequence[str] = (), **more: Any) -> str:
    """A line of text that may be shared. What must not be belongs in `user_state.text`."""
    value = get(name, default)
    st.text_input(label, value, **_bound(name, value, drops), **more)
    return value.strip()


def button(label: str, key: str, *dropped: str, values: dict[str, Any], **more: Any) -> None:
    """A button that changes the address, as `put` does."""
    st.button(label, key, on_click=put, args=dropped, kwargs=values, **more)


def _titles(options: Sequence[str], more: Mapping[str, Any]) -> list[str]:
    """The options as the browser knows them."""
    title = more.get("format_func", str)
    return [title(option) for option in options]


def _bound(
    name: str,
    value: object,
    drops: Sequence[str],
    written: Callable[[Any], str] = str,
    choices: object = None,
    key: str = "",
) -> dict[str, Any]:
    """The arguments that make a widget put its edits into the address, as `written`."""

    def write(chosen: Any) -> None:
        put(*drops, **{name: written(chosen)})

    return user_state.following(key or f"at-{name}", value, write, choices)

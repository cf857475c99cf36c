"""The live view as a Streamlit component, and the example on Start, which needs nothing more.

Its answers were stored by `retaug.site.opening`. This module is light: it reads the view's files
itself, since importing `retaug.plots` would load the library.
"""

from pathlib import Path
from typing import Any

import streamlit as st

from retaug.common.files import OPENING_EXAMPLE

_VIEW = Path(__file__).parents[1] / "plots" / "live"
_SCRIPT = "".join((_VIEW / name).read_text("utf-8") for name in ("view.js", "answers.js"))
_STYLE = (_VIEW / "view.css").read_text("utf-8")
_MESSAGES = ("poll", "word", "read", "force", "undo")  # that view.js sends


def mounted_view(key: str, data: dict[str, Any]) -> Any:
    """Draws the view. Gives what the user has just asked of it, by the message's name."""
    component = st.components.v2.component("live_view", js=_SCRIPT, css=_STYLE)
    listeners: dict[str, Any] = {f"on_{name}_change": lambda: None for name in _MESSAGES}
    return component(key=key, data=data, **listeners)


def example() -> None:
    # As text: to see whether a dict is a table, Streamlit would import pandas.
    mounted_view("view", {"json": OPENING_EXAMPLE.read_text("utf-8")})

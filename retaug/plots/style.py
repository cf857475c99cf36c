"""Colors and layout that all figures share. Each color reads on light and on dark."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

# Plotly takes pandas from sys.modules as it is, even while another thread is still importing it.
import pandas  # noqa: F401
import plotly.graph_objects as go

INPUT = "#3a86d4"
RETRIEVED = "#f08c28"
COPIED = "#8a6fd6"
FORCED = INPUT
FREE = "#e0464b"
NEUTRAL = "#8b93a1"
ACCENT = "#1a9e96"
FOR, AGAINST = "#2f9e63", "#c2489b"
# For classes and models: no blue or orange, which are taken.
CATEGORIES = ("#c2489b", "#2f9e63", "#8a6fd6", "#b59a14", ACCENT, FREE, "#96705b", NEUTRAL)
_LAYOUT: dict[str, dict[str, Any]] = {
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
    "margin": {"l": 8, "r": 8, "t": 32, "b": 8},
    "xaxis": {"automargin": True},
    "yaxis": {"automargin": True},
}


def figure(traces: Sequence[Any], height: int = 300, **layout: Any) -> go.Figure:
    """Made in one go: Plotly's update methods take longer than all the rest."""
    layout |= {part: usual | layout.get(part, {}) for part, usual in _LAYOUT.items()}
    return go.Figure(list(traces), go.Layout(height=height, **layout))


def plain(text: str) -> str:
    """Plotly reads text as HTML, and $ as LaTeX; Streamlit swaps #000001 for a theme's color."""
    return html.escape(text, quote=False).replace("#", "&#35;").replace("$", "&#36;")


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def wrapped(text: str, most: int = 160, width: int = 50) -> str:
    """For hover boxes, which never wrap by themselves."""
    return "<br>".join(plain(line) for line in textwrap.wrap(clipped(text, most), width))


def word_axis(words: Sequence[str], **more: Any) -> dict[str, Any]:
    """Numeric, because a category axis would merge a repeated word into one bar."""
    ticks = {"tickvals": list(range(len(words))), "ticktext": [plain(word) for word in words]}
    return {**ticks, "showgrid": False, "zeroline": False, **more}


def category(number: int) -> str:
    return CATEGORIES[number % len(CATEGORIES)]


def faded(color: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(color[1:])
    return f"rgba({red},{green},{blue},{opacity:.2f})"

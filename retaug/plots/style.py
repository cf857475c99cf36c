"""What all figures share: colors, layout, safe text, pictures, and their numbers as CSV.

Each color reads on light and on dark. Blue always means the input, and orange what was retrieved.
"""

import base64
import io
import textwrap
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from html import escape, unescape
from typing import Any

# Plotly takes pandas from sys.modules as it is, even while another thread is still importing it.
import pandas  # noqa: F401
import plotly.graph_objects as go
from PIL import Image

from retaug.data.formats.delimited import to_csv
from retaug.retrieval.catalog import Catalog

INPUT = "#3a86d4"
RETRIEVED = "#f08c28"
COPIED = "#8a6fd6"
FORCED = INPUT
FREE = "#e0464b"
NEUTRAL = "#8b93a1"
ACCENT = "#1a9e96"
FOR = "#2f9e63"
AGAINST = "#c2489b"
# For classes and models: no blue or orange, which are taken.
CATEGORIES = ("#c2489b", "#2f9e63", "#8a6fd6", "#b59a14", ACCENT, FREE, "#96705b", NEUTRAL)
_LAYOUT: dict[str, dict[str, Any]] = {
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
    "margin": {"l": 8, "r": 8, "t": 32, "b": 8},
    "xaxis": {"automargin": True},
    "yaxis": {"automargin": True},
}


def figure(traces: Sequence[Any], height: int = 300, **layout: Any) -> go.Figure:
    """A figure in the usual layout. It is made in one go, as Plotly's update methods are slow."""
    layout |= {part: usual | layout.get(part, {}) for part, usual in _LAYOUT.items()}
    return go.Figure(list(traces), go.Layout(height=height, **layout))


def plain(text: str) -> str:
    """A text that a figure shows as typed.

    Plotly would read it as HTML, and $ as LaTeX; Streamlit would swap #000001 for a theme's color.
    """
    return escape(text, quote=False).replace("#", "&#35;").replace("$", "&#36;")


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def wrapped(text: str, most: int = 160, width: int = 50) -> str:
    """A text in lines, for a hover box, which never wraps by itself."""
    return "<br>".join(plain(line) for line in textwrap.wrap(clipped(text, most), width))


def word_axis(words: Sequence[str], **more: Any) -> dict[str, Any]:
    """An axis with a word at 0, 1, 2 and so on. A category axis would merge repeated words."""
    ticks = {"tickvals": list(range(len(words))), "ticktext": [plain(word) for word in words]}
    return {**ticks, "showgrid": False, "zeroline": False, **more}


def category(number: int) -> str:
    return CATEGORIES[number % len(CATEGORIES)]


def faded(color: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(color[1:])
    return f"rgba({red},{green},{blue},{opacity:.2f})"


def shrunk(photo: Image.Image, side: int) -> Image.Image:
    copy = photo.copy()
    copy.thumbnail((side, side))
    return copy


def data_uri(photo: Image.Image, form: str = "JPEG") -> str:
    saved = io.BytesIO()
    photo.save(saved, form, quality=85)
    return f"data:image/{form.lower()};base64,{base64.b64encode(saved.getvalue()).decode()}"


def thumbnail(catalog: Catalog, example_id: str) -> str:
    """An example's photo as a data URI; empty if it is not at hand."""
    photo = catalog.is_photo(example_id) and catalog.photo(example_id)
    return data_uri(shrunk(photo, 320)) if photo else ""


def differing(words: Sequence[str], other: Sequence[str]) -> set[int]:
    """The positions of the words that `other` does not have in that place."""
    first, second = sorted(([*words], [*other]))  # so that both sides align alike
    same: set[int] = set()
    for block in SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks():
        start = block.a if first == [*words] else block.b
        same.update(range(start, start + block.size))
    return set(range(len(words))) - same


def differences(text: str, other: str) -> str:
    """`text` as HTML, with the words marked that differ from `other`."""
    changed = differing(text.split(), other.split())
    style = f"background:{faded(ACCENT, 0.3)};color:inherit;border-radius:4px;padding:0 2px"
    return " ".join(
        f'<mark style="{style}">{escape(word)}</mark>' if n in changed else escape(word)
        for n, word in enumerate(text.split())
    )


def numbers_csv(figure: go.Figure) -> bytes:
    """A row for each mark, under the names that the figure gives to its axes."""
    # Pictures, and traces that the pointer skips, are decoration.
    traces = [trace for trace in figure.data if trace.type != "image" and trace.hoverinfo != "skip"]
    rows: list[dict[str, object]] = []
    for trace in traces:
        series = {"Series": unescape(trace.name or "")} if len(traces) > 1 else {}
        rows += ({**series, **row} for row in _rows(trace, figure.layout))
    names = list(dict.fromkeys(name for row in rows for name in row))
    return to_csv(names, ([row.get(name, "") for name in names] for row in rows))


def _rows(trace: Any, layout: Any) -> Iterator[dict[str, object]]:
    name = unescape(trace.name or "Value")
    across, up = layout.xaxis, layout.yaxis
    if trace.type == "heatmap":
        for y, values in enumerate(trace.z):
            for x, value in enumerate(values):
                down = trace.y[y] if trace.y else y
                along = trace.x[x] if trace.x else x
                yield _cell(up, "Row", down) | _cell(across, "Column", along) | {name: value}
        return
    for n, (x, y) in enumerate(zip(trace.x, trace.y, strict=True)):
        horizontal = getattr(trace, "orientation", None) == "h"
        row = _cell(across, name if horizontal else "x", x) | _cell(up, "y", y)
        label = trace.hovertext and unescape(trace.hovertext[n].replace("<br>", " "))
        if label and label not in row.values():
            row["Label"] = label
        for middle, error in ((x, trace.error_x), (y, trace.error_y)):
            if error.array is not None:
                row |= {"Low": middle - error.arrayminus[n], "High": middle + error.array[n]}
        yield row


def _cell(axis: Any, untitled: str, value: Any) -> dict[str, object]:
    """An axis of words gives the word, not the number that stands for it."""
    title = axis.title.text and unescape(axis.title.text)
    if axis.ticktext and isinstance(axis.ticktext[0], str) and value in axis.tickvals:
        named = title or {"x": "Word", "y": "Name"}.get(untitled, untitled)
        return {named: unescape(axis.ticktext[axis.tickvals.index(value)])}
    return {title or untitled: value}

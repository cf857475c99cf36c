"""A figure's numbers as CSV."""

from collections.abc import Iterator
from html import unescape
from typing import Any

import plotly.graph_objects as go

from retaug.data.formats.exports import to_csv


def numbers_csv(figure: go.Figure) -> bytes:
    """A row for each mark, under the names that the figure gives to its axes."""
    marks = [t for t in figure.data if t.type != "image" and t.hoverinfo != "skip"]  # no decoration
    rows = [
        ({"Series": unescape(trace.name or "")} if len(marks) > 1 else {}) | row
        for trace in marks
        for row in _rows(trace, figure.layout)
    ]
    names = list(dict.fromkeys(name for row in rows for name in row))
    return to_csv(names, ([row.get(name, "") for name in names] for row in rows))


def _rows(trace: Any, layout: Any) -> Iterator[dict[str, object]]:
    name, across, up = unescape(trace.name or "Value"), layout.xaxis, layout.yaxis
    if trace.type == "heatmap":
        for y, values in enumerate(trace.z):
            for x, value in enumerate(values):
                down = trace.y[y] if trace.y else y
                along = trace.x[x] if trace.x else x
                yield _cell(up, "Row", down) | _cell(across, "Column", along) | {name: value}
        return
    for n, (x, y) in enumerate(zip(trace.x, trace.y, strict=True)):
        lying = getattr(trace, "orientation", None) == "h"
        row = _cell(across, name if lying else "x", x) | _cell(up, "y", y)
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

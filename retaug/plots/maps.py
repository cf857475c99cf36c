"""Maps of a memory and of hidden states."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from retaug.analysis.projections import Points, pca, turned
from retaug.plots.style import (
    ACCENT,
    FORCED,
    FREE,
    INPUT,
    NEUTRAL,
    RETRIEVED,
    category,
    faded,
    figure,
    plain,
    wrapped,
)

if TYPE_CHECKING:
    from retaug.analysis.discrepancy import Paths
    from retaug.studies.exposure import Exposure, Gap

_HIDDEN = {"visible": False}
_FORCED_MARKER = {"color": FORCED, "size": 7}
_FREE_MARKER = {"color": FREE, "size": 7, "symbol": "circle-open", "line_width": 1.5}


def memory_map(
    points: Points,
    groups: Mapping[str, NDArray[np.int64]],
    hover: Mapping[int, str],
    marked: Mapping[str, tuple[Points, Sequence[int]]],
    outline: Points | None = None,
) -> go.Figure:
    """`groups` are the rows to draw, by label. `outline` is that of a lasso.

    `marked` are the places and rows of neighbors, then of the one they are of.
    """
    drawn = sum(map(len, groups.values()))
    # In a crowd, faint dots keep the last label from painting over the others.
    size, opacity = (7, 0.7) if drawn < 1500 else (4, 0.6) if drawn < 10_000 else (3, 0.3)
    traces = [
        go.Scattergl(
            **_xy(points[rows]),
            name=plain(name),
            mode="markers",
            marker={"size": size, "opacity": opacity, "color": category(n) if name else ACCENT},
            showlegend=bool(name),
            customdata=rows.tolist(),
            hovertext=[plain(hover[row]) for row in rows.tolist()],
            hoverinfo="text",
        )
        for n, (name, rows) in enumerate(groups.items())
    ]
    styles = ((RETRIEVED, "circle", 10), (INPUT, "star", 20))
    for (name, (places, own)), (color, symbol, size) in zip(marked.items(), styles, strict=False):
        edge = {"color": "white", "width": 1.5}
        marker = {"color": color, "symbol": symbol, "size": size, "line": edge}
        style = {"mode": "markers", "marker": marker, "hoverinfo": "name", "customdata": own}
        traces.append(go.Scattergl(**_xy(places), name=name, **style, unselected_marker_opacity=1))
    if outline is not None:
        ring, line = np.concatenate([outline, outline[:1]]), {"color": NEUTRAL, "dash": "dot"}
        traces.append(
            go.Scattergl(**_xy(ring), name="Lasso", mode="lines", line=line, hoverinfo="skip")
        )
    return figure(traces, 480, xaxis=_HIDDEN, yaxis=_HIDDEN, legend_itemsizing="constant")


def state_map(
    exposure: "Exposure",
    like: "Exposure | None" = None,
    *,
    published: bool = False,
    pairs: int = 150,
    references: Sequence[str] = (),
) -> go.Figure:
    """The end states of the first test examples, turned and framed as in the map of `like`."""
    points, other = (
        _to_scale(one.published_gap if published else one.gap)
        for one in (exposure, like or exposure)
    )
    forced, free = (half[:pairs] for half in np.split(turned(points, other), 2))
    hover = [f"Wrote: {wrapped(output)}" for output in exposure.outputs[:pairs]]
    for n, reference in enumerate(references[: len(hover)]):
        hover[n] = f"Fed: {wrapped(reference)}<br>{hover[n]}"
    shared = {"mode": "markers", "hovertext": hover, "hoverinfo": "text"}
    traces = [
        _links(forced, free),
        go.Scatter(**_xy(forced), name="Teacher forcing", marker=_FORCED_MARKER, **shared),
        go.Scatter(**_xy(free), name="Free running", marker=_FREE_MARKER, **shared),
    ]
    x, y = (
        {**_HIDDEN, "range": [low - 0.1 * (high - low), high + 0.1 * (high - low)]}
        for low, high in zip(other.min(0).tolist(), other.max(0).tolist(), strict=True)
    )
    return figure(traces, 340, xaxis=x, yaxis=y)


def path_map(paths: "Paths") -> go.Figure:
    """Both runs in the PCA of their own states; each point is named by the word it emits."""
    points = pca(np.concatenate([paths.forced, paths.free]))
    forced, free = np.split(points, [len(paths.forced)])
    runs = (
        ("Teacher forcing", forced, paths.forced_words, _FORCED_MARKER, "top center"),
        ("Free running", free, paths.free_words, _FREE_MARKER, "bottom center"),
    )
    traces = [
        go.Scatter(
            **_xy(places),
            name=name,
            mode="lines+markers+text",
            marker=marker | {"size": 9},
            line={"color": faded(str(marker["color"]), 0.4), "width": 1.5},
            text=[plain(word) for word in words],
            textposition=position,
            textfont_color=marker["color"],
            hovertext=[plain(" ".join(words[: n + 1])) for n in range(len(words))],
            hoverinfo="text",
            cliponaxis=False,
        )
        for name, places, words, marker, position in runs
    ]
    return figure(traces, 380, xaxis=_HIDDEN, yaxis=_HIDDEN, margin={"l": 24, "r": 24, "b": 20})


def _to_scale(gap: "Gap") -> Points:
    """Two dimensions keep a different part of each model's gap, so the mean line is made d_pw."""
    forced, free = np.split(points := np.array(gap.points, np.float32), 2)
    length = float(np.linalg.norm(forced - free, axis=1).mean())
    return points * np.float32(gap.d_pw.value / length if length else 1)


def _links(starts: Points, ends: Points) -> go.Scatter:
    pieces = np.stack([starts, ends, np.full_like(starts, np.nan)], axis=1).reshape(-1, 2)
    line = {"color": faded(NEUTRAL, 0.35), "width": 1}
    return go.Scatter(**_xy(pieces), mode="lines", line=line, hoverinfo="skip", showlegend=False)


def _xy(points: Points) -> dict[str, Any]:
    x, y = points.astype(float).round(3).T.tolist() if len(points) else ([], [])
    return {"x": x, "y": y}

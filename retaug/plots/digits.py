"""Figures of one digit, as it is read a pixel at a time. Steps count from 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from retaug.analysis.projections import pca
from retaug.explanation import Explanation
from retaug.plots.style import ACCENT, NEUTRAL, category, faded, figure, plain

_SMOOTHING = 25  # steps; a single one moves as its pixel is light or dark


def belief_map(beliefs: NDArray[np.float32], step: int) -> go.Figure:
    """Each label's probability after each step so far."""
    cells = go.Heatmap(
        z=_rounded(beliefs[:step].T),
        x0=1,
        zmin=0,
        zmax=1,
        name="Probability",
        colorscale=[[0, faded(ACCENT, 0.04)], [1, ACCENT]],
        showscale=False,
        hovertemplate="Step %{x}: %{y} at %{z:.0%}<extra></extra>",
    )
    return figure(
        [cells],
        220,
        margin={"t": 4},
        xaxis={"title": "Step", "range": [0.5, len(beliefs) + 0.5], "showgrid": False},
        yaxis={"dtick": 1, "autorange": "reversed", "showgrid": False, "zeroline": False},
    )


def state_path(hidden: NDArray[np.float32], step: int, color: str) -> go.Figure:
    """On equal axes that fit the whole path, so that they stand still while it grows."""
    points = pca(hidden)
    x, y = _rounded(points[:step].T)
    smooth = _rounded(_smoothed(points[:step]).T)
    faint, dot = {"color": faded(color, 0.2), "width": 1}, {"color": color, "size": 10}
    steps = [f"Step {n + 1}" for n in range(step)]
    traces = [
        go.Scatter(x=x, y=y, name="Path", line=faint, hovertext=steps, hoverinfo="text"),
        go.Scatter(x=smooth[0], y=smooth[1], line_color=color, hoverinfo="skip"),
        go.Scatter(x=x[-1:], y=y[-1:], mode="markers", marker=dot, hoverinfo="skip"),
    ]
    across, up = (
        {"visible": False, "range": [1.08 * float(axis.min()), 1.08 * float(axis.max())]}
        for axis in points.T
    )
    up |= {"scaleanchor": "x"}
    return figure(traces, 200, margin={"t": 4}, xaxis=across, yaxis=up, showlegend=False)


def moves(hidden: NDArray[np.float32]) -> NDArray[np.float32]:
    """The Euclidean distance from each state to the one before. Reading starts from zero."""
    return np.asarray(np.linalg.norm(np.diff(hidden, axis=0, prepend=0), axis=1), np.float32)


def movement_curves(explanation: Sequence[Explanation], step: int) -> go.Figure:
    traces = [
        go.Scatter(
            x=list(range(1, len(one.hidden) + 1)),
            y=_rounded(_smoothed(moves(one.hidden))),
            name=plain(one.model),
            mode="lines",
            line={"color": category(n), "width": 1.5},
        )
        for n, one in enumerate(explanation)
    ]
    now = {"type": "line", "x0": step, "x1": step, "y0": 0, "y1": 1, "yref": "paper"}
    return figure(
        traces,
        xaxis={"title": "Step"},
        yaxis={"title": "Distance moved", "rangemode": "tozero"},
        shapes=[now | {"line": {"color": NEUTRAL, "dash": "dot"}}],
        hovermode="x",
        showlegend=True,
    )


def _smoothed(values: NDArray[np.float32]) -> NDArray[np.float32]:
    from scipy.ndimage import uniform_filter1d

    return np.asarray(uniform_filter1d(values, _SMOOTHING, axis=0))


def _rounded(values: NDArray[np.float32]) -> Any:
    return values.astype(float).round(3).tolist()

"""Figures of one classified input: a text word by word, or a digit pixel by pixel.

A digit's steps count from 1.
"""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from retaug.analysis.projections import pca
from retaug.explanation import Explanation
from retaug.plots.live.cards import pieces
from retaug.plots.style import (
    ACCENT,
    AGAINST,
    FOR,
    INPUT,
    NEUTRAL,
    category,
    faded,
    figure,
    plain,
    word_axis,
)

if TYPE_CHECKING:
    from retaug.analysis.attribution import Attribution

_ALL_NAMED = 40  # words; in a longer text only the tallest bars are named
_NAMED = 10


def word_bars(explanation: Explanation) -> go.Figure:
    """The attention on each word of a text."""
    attention = [token.attention for token in explanation.tokens]
    bars = _bars(explanation, attention, "Attention", INPUT, INPUT)
    return bars.update_yaxes(tickformat=".2~%", hoverformat=".2%")


def attribution_bars(explanation: Explanation, attribution: "Attribution") -> go.Figure:
    """What each word of a text adds to the answer, or takes from it."""
    bars = _bars(explanation, attribution.scores, "Log-odds for the answer", FOR, AGAINST)
    return bars.update_yaxes(hoverformat="+.3f")


def shaded_text(explanation: Explanation, attribution: "Attribution") -> str:
    """The words that were read, as HTML: green for the answer, and pink against it."""
    top = max((abs(score) for score in attribution.scores if score), default=1)
    parts = []
    for piece in pieces(explanation):
        text = escape(f" [{piece['folded']}] " if "folded" in piece else piece["text"])
        score = attribution.scores[piece["token"]] if "token" in piece else None
        if score:
            color = faded(FOR if score > 0 else AGAINST, 0.7 * (abs(score) / top) ** 0.75)
            text = f'<span title="{score:+.3f}" style="background:{color}">{text}</span>'
        parts.append(text)
    return f'<div class="shaded" dir="auto">{"".join(parts)}</div>'


def deletion_curves(attribution: "Attribution") -> go.Figure:
    """The sooner a curve falls, the better its order found the words that carry the answer."""
    styles = {"attribution": (FOR, "solid"), "attention": (INPUT, "solid")}
    traces = []
    for name, curve in attribution.curves.items():
        color, dash = styles.get(name, (NEUTRAL, "dot"))
        line = {"color": color, "dash": dash}
        title = f"By {name}" if name in styles else "At random"
        traces.append(go.Scatter(x=attribution.deleted, y=curve, name=title, line=line))
    return figure(
        traces,
        xaxis={"title": "Words deleted", "tickformat": ".0%"},
        yaxis={"title": "Probability of the answer", "tickformat": ".0%", "range": [-0.03, 1.03]},
    )


def _bars(
    explanation: Explanation, values: Sequence[float | None], title: str, above: str, below: str
) -> go.Figure:
    """A bar for each word read. The part that was not read shrinks to a labelled band."""
    read = np.array([position for position, value in enumerate(values) if value is not None])
    heights = np.array([values[position] for position in read], float)
    words = [explanation.tokens[position].text for position in read]
    unread = len(values) - len(read)
    before = int((read == np.arange(len(read))).sum())  # words that precede the unread part
    band = max(len(read) // 12, 2) if unread else 0
    places = np.arange(len(read)) + band * (np.arange(len(read)) >= before)
    bars = go.Bar(
        x=places.tolist(),
        y=heights.tolist(),
        name=title,
        marker={"color": np.where(heights >= 0, above, below).tolist(), "line_width": 0},
        hovertext=[plain(word) for word in words],
        customdata=(read + 1).tolist(),
        hovertemplate="%{hovertext} (word %{customdata}): %{y}<extra></extra>",
    )
    drawing = figure([bars], yaxis_title=title, margin={"t": 12}, hovermode="x")
    if len(values) <= _ALL_NAMED and not unread:
        return drawing.update_xaxes(word_axis(words))
    ticks = sorted({*np.linspace(0, len(read) - 1, 5).astype(int).tolist()})
    drawing.update_layout(bargap=0.1 if len(read) < 150 else 0).update_xaxes(
        title="Word number", tickvals=places[ticks].tolist(), ticktext=(read[ticks] + 1).tolist()
    )
    for n in _tallest_apart(places, heights, words):
        anchor = "bottom" if heights[n] >= 0 else "top"
        label = {"text": plain(words[n]), "showarrow": False, "yanchor": anchor}
        drawing.add_annotation(x=places[n], y=heights[n], **label)
    if unread:
        start = before - 0.5
        drawing.add_vrect(start, start + band, fillcolor=faded(NEUTRAL, 0.18), line_width=0)
        note = {"text": f"{unread:,} words not read", "textangle": -90, "showarrow": False}
        drawing.add_annotation(x=start + band / 2, y=0.5, yref="paper", **note)
    return drawing


def _tallest_apart(places: np.ndarray, heights: np.ndarray, words: list[str]) -> list[int]:
    """The tallest bars whose labels will not print over each other, even in a narrow figure."""
    across = places / max(places.max(), 1)
    up = heights / max(np.abs(heights).max(), 1e-12)
    chosen: list[int] = []
    for n in np.argsort(-np.abs(heights))[: 2 * _NAMED].tolist():
        level = (m for m in chosen if abs(up[n] - up[m]) < 0.14)
        if all(abs(across[n] - across[m]) > (len(words[n] + words[m]) + 1) / 80 for m in level):
            chosen.append(n)
    return chosen[:_NAMED]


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
    """The state's path so far. The axes fit the whole path, and so stand still while it grows."""
    points = pca(hidden)
    x, y = _rounded(points[:step].T)
    smooth = _rounded(_smoothed(points[:step]).T)
    faint = {"color": faded(color, 0.2), "width": 1}
    dot = {"color": color, "size": 10}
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


def movement_curves(explanations: Sequence[Explanation], step: int) -> go.Figure:
    """How far each model's state moves at each step, with a line at `step`."""
    traces = [
        go.Scatter(
            x=list(range(1, len(explanation.hidden) + 1)),
            y=_rounded(_smoothed(moves(explanation.hidden))),
            name=plain(explanation.model),
            mode="lines",
            line={"color": category(n), "width": 1.5},
        )
        for n, explanation in enumerate(explanations)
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

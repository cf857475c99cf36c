"""How the retrieved share divides: among the neighbors, and among their words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from retaug.errors import RetaugError
from retaug.explanation import Explanation
from retaug.plots.shares import numbered
from retaug.plots.style import INPUT, RETRIEVED, category, faded, figure, plain, word_axis

if TYPE_CHECKING:
    from retaug.analysis.effects import NeighborEffect

_WORDS_SHOWN = 16


def neighbor_bars(explanation: Explanation, effects: Sequence["NeighborEffect"] = ()) -> go.Figure:
    """A bar for each neighbor that the model read, nearest first, with any effects as marks."""
    if not (explanation.given and explanation.given.neighbors):
        raise RetaugError(
            f"{explanation.model} read no neighbor here; use a retrieval model's own."
        )
    numbers = numbered(explanation)
    read = [(numbers[one.id][0], one) for one in explanation.given.neighbors]
    last = max(number for number, _ in read)
    labels = sorted({neighbor.label or "" for _, neighbor in read})
    traces = []
    for n, label in enumerate(labels):
        own = {rank: neighbor for rank, neighbor in read if (neighbor.label or "") == label}
        traces.append(
            go.Bar(
                x=list(own),
                width=0.8,  # else a rare label's bars would spread to fill their gaps
                y=[one.share or float(len(read) == 1) for one in own.values()],
                name=plain(f"{label} ({len(own)})" if label else "Neighbors"),
                marker_color=category(n) if label else RETRIEVED,
                showlegend=bool(label),
                hovertext=[plain(f"{one.id}, at {one.distance:.2f}") for one in own.values()],
                hovertemplate="%{hovertext}: %{y:.1%}<extra></extra>",
            )
        )
    if effects:
        marker = {"symbol": "diamond", "color": INPUT, "size": 9}
        x, y = [rank for rank, _ in read], [one.effect for one in effects]
        traces.append(go.Scatter(x=x, y=y, name="Effect", mode="markers", marker=marker))
    ticks = {"tick0": 1, "dtick": 1 + last // 12}
    return figure(
        traces,
        xaxis={"title": "Neighbor, nearest first", "range": [0.4, last + 0.6], **ticks},
        yaxis={"title": "Share and effect" if effects else "Share", "tickformat": ".1~%"},
        barmode="overlay",
    )


def word_map(explanation: Explanation) -> go.Figure:
    """Each written word's attention over the neighbors' words, of which it shows the main ones."""
    if explanation.word_map is None:
        raise RetaugError(f"{explanation.model} attended to no retrieved words; use flickr8k/best.")
    words, weights = explanation.word_map.words, explanation.word_map.weights
    written = [token.text for token in explanation.tokens]
    shown = np.sort(np.lexsort((-weights.max(0), ~np.isin(words, written)))[:_WORDS_SHOWN])
    return word_grid(
        explanation, [words[n] for n in shown], weights[:, shown], "Retrieved", RETRIEVED
    )


def word_grid(
    explanation: Explanation,
    names: Sequence[str],
    weights: NDArray[np.float32],
    title: str,
    color: str,
) -> go.Figure:
    """`weights` is (written words, names)."""
    written = [token.text for token in explanation.tokens]
    cells = go.Heatmap(
        z=weights.T.astype(float).round(4).tolist(),
        text=[[plain(f"{word} ← {name}") for word in written] for name in names],
        zmin=0,
        zmax=float(weights.max(initial=0)),  # Plotly ignores a zmin alone
        name="Attention",
        colorscale=[[0, faded(color, 0.05)], [1, color]],
        showscale=False,
        hovertemplate="%{text}: %{z:.1%}<extra></extra>",
        xgap=2,
        ygap=2,
    )
    return figure(
        [cells],
        max(300, 90 + 19 * len(names)),
        margin={"t": 8},
        xaxis=word_axis(written, title="Written"),
        yaxis=word_axis(names, title=title, autorange="reversed"),
    )

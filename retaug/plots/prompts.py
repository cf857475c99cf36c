"""Figures of how a transformer's attention divides over its prompt, and what each example did."""

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from retaug.explanation import Explanation
from retaug.plots.style import AGAINST, INPUT, NEUTRAL, RETRIEVED, faded, figure, plain, word_axis

OTHERS = {"rest": ("Rest of the prompt", NEUTRAL), "sink": ("First token (sink)", "#c3c8d0")}


def share_grid(explanation: Explanation) -> go.Figure:
    rows = {explanation.task.input_noun.capitalize(): explanation.attention["input"]}
    rows |= _numbered(explanation.attention["examples"].T)
    rows |= {
        title: explanation.attention[n]
        for n, (title, _) in OTHERS.items()
        if n in explanation.attention
    }
    colors = [[0, faded(INPUT, 0.05)], [1, INPUT]]
    most = max(float(row.max(initial=0)) for row in rows.values())  # Plotly ignores a zmin alone
    return _grid(explanation, rows, "Share", ".0%", colorscale=colors, zmin=0, zmax=most)


def effect_grid(explanation: Explanation, drops: NDArray[np.float32]) -> go.Figure:
    """`drops` is (examples, words)."""
    reach = max(0.1, float(np.abs(drops).max()))  # so that no effect looks like no effect
    colors = [[0, AGAINST], [0.5, faded(NEUTRAL, 0.08)], [1, RETRIEVED]]
    return _grid(
        explanation, _numbered(drops), "Effect", "+.0%", colorscale=colors, zmin=-reach, zmax=reach
    )


def label_shares(explanation: Explanation) -> dict[str, float]:
    shares = {"Text": explanation.attention["input"], "Examples": explanation.attention["examples"]}
    shares |= {
        title: explanation.attention[n]
        for n, (title, _) in OTHERS.items()
        if n in explanation.attention
    }
    return {title: float(share.sum()) for title, share in shares.items()}


def _numbered(rows: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    return {f"Example {n}": row for n, row in enumerate(rows, 1)}


def _grid(
    explanation: Explanation,
    rows: dict[str, NDArray[np.float32]],
    name: str,
    form: str,
    **scale: object,
) -> go.Figure:
    words = (
        [token.text for token in explanation.tokens]
        if explanation.task.writes
        else [explanation.output]
    )
    cells = go.Heatmap(
        z=np.array([*rows.values()], float).round(4).tolist(),
        text=[[plain(f"{word} ← {title}") for word in words] for title in rows],
        name=name,
        showscale=False,
        texttemplate=f"%{{z:{form}}}" if len(words) <= 20 else None,
        hovertemplate="%{text}: %{z:.1%}<extra></extra>",
        xgap=2,
        ygap=2,
        **scale,
    )
    down = word_axis(list(rows), autorange="reversed")
    return figure([cells], 70 + 28 * len(rows), margin={"t": 8}, xaxis=word_axis(words), yaxis=down)

"""Figures of a guest: how its attention divides over its prompt, and what each example did."""

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from retaug.plots.style import AGAINST, INPUT, NEUTRAL, RETRIEVED, faded, figure, plain, word_axis
from retaug.tasks.explanation import Explanation, task_of

OTHERS = {"rest": ("Rest of the prompt", NEUTRAL), "sink": ("First token (sink)", "#c3c8d0")}


def share_grid(seen: Explanation) -> go.Figure:
    rows = {task_of(seen).input_noun.capitalize(): seen.attention["input"]}
    rows |= _numbered(seen.attention["examples"].T)
    rows |= {title: seen.attention[n] for n, (title, _) in OTHERS.items() if n in seen.attention}
    colors = [[0, faded(INPUT, 0.05)], [1, INPUT]]
    most = max(float(row.max(initial=0)) for row in rows.values())  # Plotly ignores a zmin alone
    return _grid(seen, rows, "Share", ".0%", colorscale=colors, zmin=0, zmax=most)


def effect_grid(seen: Explanation, drops: NDArray[np.float32]) -> go.Figure:
    """`drops` is (examples, words)."""
    reach = max(0.1, float(np.abs(drops).max()))  # so that no effect looks like no effect
    colors = [[0, AGAINST], [0.5, faded(NEUTRAL, 0.08)], [1, RETRIEVED]]
    return _grid(
        seen, _numbered(drops), "Effect", "+.0%", colorscale=colors, zmin=-reach, zmax=reach
    )


def label_shares(seen: Explanation) -> dict[str, float]:
    shares = {"Text": seen.attention["input"], "Examples": seen.attention["examples"]}
    shares |= {title: seen.attention[n] for n, (title, _) in OTHERS.items() if n in seen.attention}
    return {title: float(share.sum()) for title, share in shares.items()}


def _numbered(rows: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    return {f"Example {n}": row for n, row in enumerate(rows, 1)}


def _grid(
    seen: Explanation, rows: dict[str, NDArray[np.float32]], name: str, form: str, **scale: object
) -> go.Figure:
    words = [token.text for token in seen.tokens] if task_of(seen).writes else [seen.output]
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

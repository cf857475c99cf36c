"""Figures of one caption or comment."""

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from retaug.errors import RetaugError
from retaug.plots.markup import data_uri, shrunk
from retaug.plots.style import INPUT, RETRIEVED, figure, plain, word_axis
from retaug.tasks.explanation import Explanation, task_of

_CONFIDENCE = "#5b6472"


def share_bars(seen: Explanation) -> go.Figure:
    words = [token.text for token in seen.tokens]
    retrieved = np.array([token.retrieved_share or 0 for token in seen.tokens])
    shared = {
        "x": list(range(len(words))),
        "hovertext": [plain(word) for word in words],
        "hovertemplate": "%{hovertext}: %{y:.1%}",
    }
    name = task_of(seen).input_noun.capitalize()
    traces = [go.Bar(y=(1 - retrieved).tolist(), name=name, marker_color=INPUT, **shared)]
    if seen.retrieved_share is not None:
        name = f"Retrieved {task_of(seen).output_noun}"
        traces.append(go.Bar(y=retrieved.tolist(), name=name, marker_color=RETRIEVED, **shared))
    marker = {"color": "white", "size": 8, "line": {"color": _CONFIDENCE, "width": 2}}
    sure = [token.probability for token in seen.tokens]
    traces.append(go.Scatter(y=sure, name="Confidence", mode="markers", marker=marker, **shared))
    return figure(
        traces,
        barmode="group",
        xaxis=word_axis(words),
        yaxis={"title": "Share of attention", "tickformat": ".0%", "range": [0, 1.04]},
    )


def attention_map(seen: Explanation, word: int) -> go.Figure:
    """The photo, lit where the model looked for the word at this position (from 0)."""
    if isinstance(seen.input, str) or seen.regions is None:
        raise RetaugError(f"{seen.model} attends to no photo; use an attentive captioner.")
    if not 0 <= word < len(seen.tokens):
        raise RetaugError(f"There is no word {word}; use 0 to {len(seen.tokens) - 1}.")
    photo, weights = shrunk(seen.input, 640), seen.regions[word]
    light = Image.fromarray(weights / weights.max()).resize(photo.size, Image.Resampling.BICUBIC)
    mask = Image.fromarray((np.asarray(light).clip(0, 1) ** 0.6 * 255).astype(np.uint8))
    dimmed = Image.blend(photo, Image.new("RGB", photo.size, "#0b1626"), 0.62)
    across, down = photo.width / weights.shape[1], photo.height / weights.shape[0]
    values = go.Heatmap(
        z=weights.tolist(),
        x0=(across - 1) / 2,
        dx=across,
        y0=(down - 1) / 2,
        dy=down,
        name="Attention",
        opacity=0,
        showscale=False,
        hovertemplate="%{z:.1%} of the attention<extra></extra>",
    )
    lit = go.Image(source=data_uri(Image.composite(photo, dimmed, mask)), hoverinfo="skip")
    hidden = {"visible": False, "fixedrange": True}
    margin = dict.fromkeys("lrtb", 0)
    return figure([lit, values], height=340, margin=margin, xaxis=hidden, yaxis=hidden)

"""Figures of one caption or comment."""

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from PIL import Image

from retaug.errors import RetaugError
from retaug.explanation import Explanation
from retaug.plots.markup import data_uri, shrunk
from retaug.plots.shares import attention_parts
from retaug.plots.style import COPIED, INPUT, figure, plain, word_axis

_CONFIDENCE = "#5b6472"


def share_bars(explanation: Explanation) -> go.Figure:
    words = [token.text for token in explanation.tokens]
    shared = {
        "x": list(range(len(words))),
        "hovertext": [plain(word) for word in words],
        "hovertemplate": "%{hovertext}: %{y:.1%}",
    }
    parts = attention_parts(explanation)
    traces = [go.Bar(y=p.shares, name=p.name, marker_color=p.color, **shared) for p in parts]
    title = "Share of attention" if parts else "Confidence"
    if any(token.copied is not None for token in explanation.tokens):
        copied, title = [token.copied for token in explanation.tokens], "Share"
        traces.append(
            go.Bar(y=copied, name="Probability by copying", marker_color=COPIED, **shared)
        )
    marker = {"color": "white", "size": 8, "line": {"color": _CONFIDENCE, "width": 2}}
    sure = [token.probability for token in explanation.tokens]
    traces.append(go.Scatter(y=sure, name="Confidence", mode="markers", marker=marker, **shared))
    return figure(
        traces,
        barmode="group",
        xaxis=word_axis(words),
        yaxis={"title": title, "tickformat": ".0%", "range": [0, 1.04]},
    )


def tinted(photo: Image.Image, weights: NDArray[np.float32]) -> Image.Image:
    """Blue where the attention went, which shows on dark parts as on light ones."""
    light = Image.fromarray(weights / weights.max()).resize(photo.size, Image.Resampling.BICUBIC)
    mask = Image.fromarray((np.asarray(light).clip(0, 1) * 170).astype(np.uint8))
    return Image.composite(Image.new("RGB", photo.size, INPUT), photo, mask)


def attention_map(explanation: Explanation, word: int) -> go.Figure:
    """The photo, tinted where the model looked for the word at this position (from 0)."""
    if isinstance(explanation.input, str) or explanation.regions is None:
        raise RetaugError(f"{explanation.model} attends to no photo; use an attentive captioner.")
    if not 0 <= word < len(explanation.tokens):
        raise RetaugError(f"There is no word {word}; use 0 to {len(explanation.tokens) - 1}.")
    weights = explanation.regions[word]
    photo = tinted(shrunk(explanation.input, 640), weights)
    kind = "Attention" if explanation.tokens[word].doubtful is None else "Evidence"
    name = plain(f"{kind} for “{explanation.tokens[word].text}”, word {word + 1}")
    across, down = photo.width / weights.shape[1], photo.height / weights.shape[0]
    values = go.Heatmap(
        z=weights.tolist(),
        x0=(across - 1) / 2,
        dx=across,
        y0=(down - 1) / 2,
        dy=down,
        name=name,
        opacity=0,
        showscale=False,
        hovertemplate=f"%{{z:.1%}} of the {kind.lower()}<extra></extra>",
    )
    lit = go.Image(source=data_uri(photo), hoverinfo="skip")
    hidden = {"visible": False, "fixedrange": True}
    margin, title = (
        dict.fromkeys("lrb", 0),
        {"text": name, "x": 0.5, "xanchor": "center", "font_size": 14},
    )
    return figure([lit, values], 360, title=title, margin=margin, xaxis=hidden, yaxis=hidden)

"""Figures of where one answer's attention went: to neighbors, their words, or a photo's regions."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from PIL import Image

from retaug.common.errors import RetaugError
from retaug.explanation import Explanation
from retaug.plots.shares import attention_parts, numbered
from retaug.plots.style import (
    COPIED,
    INPUT,
    RETRIEVED,
    category,
    data_uri,
    faded,
    figure,
    plain,
    shrunk,
    word_axis,
)

if TYPE_CHECKING:
    from retaug.analysis.sources import NeighborEffect

_WORDS_SHOWN = 16


def neighbor_bars(explanation: Explanation, effects: Sequence["NeighborEffect"] = ()) -> go.Figure:
    """A bar for each neighbor that the model read, nearest first, with any effects as marks."""
    if not (explanation.given and explanation.given.neighbors):
        raise RetaugError(
            f"{explanation.model} read no neighbor here; use a retrieval model's own."
        )
    read = explanation.given.neighbors
    ranks = {name: number for name, (number, _) in numbered(explanation).items()}
    traces = []
    for n, label in enumerate(sorted({neighbor.label or "" for neighbor in read})):
        group = [neighbor for neighbor in read if (neighbor.label or "") == label]
        traces.append(
            go.Bar(
                x=[ranks[neighbor.id] for neighbor in group],
                width=0.8,  # else a rare label's bars would spread to fill their gaps
                y=[neighbor.share or float(len(read) == 1) for neighbor in group],
                name=plain(f"{label} ({len(group)})" if label else "Neighbors"),
                marker_color=category(n) if label else RETRIEVED,
                showlegend=bool(label),
                hovertext=[
                    plain(f"{neighbor.id}, at {neighbor.distance:.2f}") for neighbor in group
                ],
                hovertemplate="%{hovertext}: %{y:.1%}<extra></extra>",
            )
        )
    if effects:
        traces.append(
            go.Scatter(
                x=[ranks[neighbor.id] for neighbor in read],
                y=[neighbor.effect for neighbor in effects],
                name="Effect",
                mode="markers",
                marker={"symbol": "diamond", "color": INPUT, "size": 9},
            )
        )
    last = max(ranks[neighbor.id] for neighbor in read)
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
    words = explanation.word_map.words
    weights = explanation.word_map.weights
    written = [token.text for token in explanation.tokens]
    # First those that were written, and then those with the most attention.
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
    """A heat map of `weights`, which is (written words, names)."""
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


_CONFIDENCE = "#5b6472"


def share_bars(explanation: Explanation) -> go.Figure:
    """For each written word, how the attention divided, and how sure the model was."""
    words = [token.text for token in explanation.tokens]
    shared = {
        "x": list(range(len(words))),
        "hovertext": [plain(word) for word in words],
        "hovertemplate": "%{hovertext}: %{y:.1%}",
    }
    parts = attention_parts(explanation)
    traces = [
        go.Bar(y=part.shares, name=part.name, marker_color=part.color, **shared) for part in parts
    ]
    title = "Share of attention" if parts else "Probability"
    if any(token.copied is not None for token in explanation.tokens):
        title = "Share"
        copied = [(token.copied or 0) * (token.probability or 0) for token in explanation.tokens]
        traces.append(
            go.Bar(y=copied, name="Probability that came by copying", marker_color=COPIED, **shared)
        )
    marker = {"color": "white", "size": 8, "line": {"color": _CONFIDENCE, "width": 2}}
    confidence = [token.probability for token in explanation.tokens]
    traces.append(
        go.Scatter(
            y=confidence, name="Probability of the word", mode="markers", marker=marker, **shared
        )
    )
    return figure(
        traces,
        barmode="group",
        xaxis=word_axis(words),
        yaxis={"title": title, "tickformat": ".0%", "range": [0, 1.04]},
    )


def tinted(photo: Image.Image, weights: NDArray[np.float32]) -> Image.Image:
    """The photo, blue where the attention went. That shows on dark parts as on light ones."""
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
    across = photo.width / weights.shape[1]  # pixels for each region
    down = photo.height / weights.shape[0]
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
    margin = {"l": 0, "r": 0, "b": 0}
    title = {"text": name, "x": 0.5, "xanchor": "center", "font_size": 14}
    return figure([lit, values], 360, title=title, margin=margin, xaxis=hidden, yaxis=hidden)


_CODE_WORDS = 4


def attribute_weights(explanation: Explanation) -> go.Figure:
    """Each word's attention over the attributes that were detected in the photo."""
    weights = explanation.attention["attributes"]
    return word_grid(
        explanation, list(explanation.attributes)[: weights.shape[1]], weights, "Attribute", INPUT
    )


def review_weights(explanation: Explanation) -> go.Figure:
    """Each word's attention over ReviewNet's review steps."""
    weights = explanation.attention["reviews"]
    return word_grid(
        explanation, [str(n + 1) for n in range(weights.shape[1])], weights, "Review", INPUT
    )


def reviews(explanation: Explanation) -> str:
    """Where each of ReviewNet's review steps looked, as HTML."""
    cells = []
    for number, weights in enumerate(explanation.attention["looked"][0], 1):
        if isinstance(explanation.input, str):
            most = weights.argsort()[::-1][:_CODE_WORDS]
            shown = "".join(
                f"{escape(explanation.source[n].text)} {weights[n]:.0%}<br>" for n in most
            )
        else:
            lit = tinted(
                shrunk(explanation.input, 240), weights.reshape(round(len(weights) ** 0.5), -1)
            )
            shown = f'<img class="photo" alt="Where it looked" src="{data_uri(lit)}">'
        cells.append(f'<div><div class="quiet">Review {number}</div>{shown}</div>')
    return f'<div class="reviews">{"".join(cells)}</div>'

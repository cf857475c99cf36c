"""Figures of one caption or comment."""

from html import escape
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from PIL import Image

from retaug.errors import RetaugError
from retaug.explanation import Explanation
from retaug.plots.markup import data_uri, retrieved_name, shrunk
from retaug.plots.prompts import OTHERS
from retaug.plots.style import COPIED, INPUT, NEUTRAL, RETRIEVED, figure, plain, word_axis
from retaug.readers.base import Token

_CONFIDENCE = "#5b6472"
_TOLD_FROM = 0.2


class Part(NamedTuple):
    """One source that the words drew on."""

    name: str
    color: str
    shares: list[float]  # for each word


def parts(explanation: Explanation) -> list[Part]:
    """What every drawing of a word's bar is made of. A model without attention has none."""
    if "gate" in explanation.attention:
        return [Part("Gate on the photo", INPUT, explanation.attention["gate"].tolist())]
    if "examples" in explanation.attention:
        own = [(explanation.task.input_noun.capitalize(), INPUT, explanation.attention["input"])]
        own += [("Examples", RETRIEVED, explanation.attention["examples"].sum(1))]
        own += [
            (*OTHERS[name], explanation.attention[name])
            for name in OTHERS
            if name in explanation.attention
        ]
        return [Part(name, color, shares.tolist()) for name, color, shares in own]
    copied = np.array([token.copied or 0 for token in explanation.tokens])
    retrieved = (1 - copied) * [token.retrieved_share or 0 for token in explanation.tokens]
    found = [
        Part(explanation.task.input_noun.capitalize(), INPUT, (1 - copied - retrieved).tolist()),
        Part(retrieved_name(explanation), RETRIEVED, retrieved.tolist()),
        Part("Copied", COPIED, copied.tolist()),
    ]
    has = explanation.regions, explanation.retrieved_share, explanation.tokens[0].copied
    return [part for part, value in zip(found, has, strict=True) if value is not None]


def origin(explanation: Explanation, token: Token) -> str:
    """Where a word was copied from, if that is worth telling."""
    if (token.copied or 0) < _TOLD_FROM:
        return ""
    listed = [
        *dict.fromkeys(
            n.id
            for n in (
                *explanation.neighbors,
                *(explanation.given.neighbors if explanation.given else ()),
            )
        )
    ]
    if token.copied_from in listed:
        return f"neighbor {listed.index(token.copied_from) + 1}"
    return "the code" if token.copied_from == "input" else "typed text"


def words_over_bars(explanation: Explanation, chosen: int) -> str:
    """The answer as HTML: each word is a button, with its bars under it."""
    sure = Part("Confidence", NEUTRAL, [token.probability or 0 for token in explanation.tokens])
    drawn, words = parts(explanation) or [sure], []
    for n, token in enumerate(explanation.tokens):
        bars = "".join(
            f'<i style="height:{p.shares[n]:.1%};background:{p.color}"></i>' for p in drawn
        )
        title = ", ".join(f"{p.name} {p.shares[n]:.0%}" for p in (*parts(explanation), sure))
        short = (
            origin(explanation, token)
            .replace("neighbor ", "#")
            .removeprefix("the ")
            .removesuffix(" text")
        )
        words.append(
            f'<button data-word="{n}" aria-pressed="{str(n == chosen).lower()}" title="{title}">'
            f'{escape(token.text)}<span class="bars" data-from="{short}">{bars}</span></button>'
        )
    legend = "".join(
        f'<span><i style="background:{p.color}"></i>{p.name} {p.shares[chosen]:.0%}</span>'
        for p in drawn
    )
    if source := origin(explanation, explanation.tokens[chosen]):
        legend = f"{legend.removesuffix('</span>')}, from {source}</span>"
    lacks = (
        f"This model has no attention{' on regions' * bool(explanation.attributes)}. Its confidence"
    )
    lead = "Sources" if parts(explanation) else lacks
    hint = "Click a word to see where the model looked." * (explanation.regions is not None)
    return (
        f'<div class="answer words">{" ".join(words)}</div><div class="quiet legend">'
        f"<span>{lead} for “{escape(explanation.tokens[chosen].text)}”:</span>{legend}{hint}</div>"
    )


def share_bars(explanation: Explanation) -> go.Figure:
    words = [token.text for token in explanation.tokens]
    shared = {
        "x": list(range(len(words))),
        "hovertext": [plain(word) for word in words],
        "hovertemplate": "%{hovertext}: %{y:.1%}",
    }
    traces = [
        go.Bar(y=p.shares, name=p.name, marker_color=p.color, **shared) for p in parts(explanation)
    ]
    if explanation.tokens[0].copied is not None:
        told = [origin(explanation, token) for token in explanation.tokens]
        traces[2].update(text=told, textposition="inside", textangle=-90, textfont_color="white")
    title = ("Confidence", "Share of attention", "Share of attention", "Share")[min(len(traces), 3)]
    marker = {"color": "white", "size": 8, "line": {"color": _CONFIDENCE, "width": 2}}
    sure = [token.probability for token in explanation.tokens]
    traces.append(go.Scatter(y=sure, name="Confidence", mode="markers", marker=marker, **shared))
    return figure(
        traces,
        barmode="group",
        xaxis=word_axis(words),
        yaxis={"title": title, "tickformat": ".0%", "range": [0, 1.04]},
    )


def lit_photo(explanation: Explanation, word: int, side: int = 480) -> Image.Image:
    assert not isinstance(explanation.input, str)
    photo = shrunk(explanation.input, side)
    return photo if explanation.regions is None else lit_by(photo, explanation.regions[word])


def lit_by(photo: Image.Image, weights: NDArray[np.float32]) -> Image.Image:
    light = Image.fromarray(weights / weights.max()).resize(photo.size, Image.Resampling.BICUBIC)
    mask = Image.fromarray((np.asarray(light).clip(0, 1) ** 0.6 * 255).astype(np.uint8))
    return Image.composite(
        photo, Image.blend(photo, Image.new("RGB", photo.size, "#0b1626"), 0.62), mask
    )


def attention_map(explanation: Explanation, word: int) -> go.Figure:
    """The photo, lit where the model looked for the word at this position (from 0)."""
    if isinstance(explanation.input, str) or explanation.regions is None:
        raise RetaugError(f"{explanation.model} attends to no photo; use an attentive captioner.")
    if not 0 <= word < len(explanation.tokens):
        raise RetaugError(f"There is no word {word}; use 0 to {len(explanation.tokens) - 1}.")
    photo, weights = lit_photo(explanation, word, 640), explanation.regions[word]
    name = plain(f"Attention for “{explanation.tokens[word].text}”, word {word + 1}")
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
        hovertemplate="%{z:.1%} of the attention<extra></extra>",
    )
    lit = go.Image(source=data_uri(photo), hoverinfo="skip")
    hidden = {"visible": False, "fixedrange": True}
    margin, title = (
        dict.fromkeys("lrb", 0),
        {"text": name, "x": 0.5, "xanchor": "center", "font_size": 14},
    )
    return figure([lit, values], 360, title=title, margin=margin, xaxis=hidden, yaxis=hidden)

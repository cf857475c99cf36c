"""Figures of one classified text."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go

from retaug.explanation import Explanation
from retaug.plots.live.pieces import pieces
from retaug.plots.style import AGAINST, FOR, INPUT, NEUTRAL, faded, figure, plain, word_axis

if TYPE_CHECKING:
    from retaug.analysis.attribution import Attribution

_ALL_NAMED = 40  # words; in a longer text only the tallest bars are named
_NAMED = 10


def word_bars(explanation: Explanation) -> go.Figure:
    result = _bars(
        explanation, [token.attention for token in explanation.tokens], "Attention", INPUT, INPUT
    )
    return result.update_yaxes(tickformat=".2~%", hoverformat=".2%")


def attribution_bars(explanation: Explanation, attribution: "Attribution") -> go.Figure:
    result = _bars(explanation, attribution.scores, "Log-odds for the answer", FOR, AGAINST)
    return result.update_yaxes(hoverformat="+.3f")


def shaded_text(explanation: Explanation, attribution: "Attribution") -> str:
    """As HTML: the words that were read, green for the answer and pink against it."""
    top, parts = max((abs(score) for score in attribution.scores if score), default=1), []
    for piece in pieces(explanation):
        text = escape(f" [{piece['folded']}] " if "folded" in piece else piece["text"])
        if "token" in piece and (score := attribution.scores[piece["token"]]):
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
    unread, before = len(values) - len(read), int((read == np.arange(len(read))).sum())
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
    result = figure([bars], yaxis_title=title, margin={"t": 12}, hovermode="x")
    if len(values) <= _ALL_NAMED and not unread:
        return result.update_xaxes(word_axis(words))
    ticks = sorted({*np.linspace(0, len(read) - 1, 5).astype(int).tolist()})
    result.update_layout(bargap=0.1 if len(read) < 150 else 0).update_xaxes(
        title="Word number", tickvals=places[ticks].tolist(), ticktext=(read[ticks] + 1).tolist()
    )
    for n in _tallest_apart(places, heights, words):
        anchor = "bottom" if heights[n] >= 0 else "top"
        label = {"text": plain(words[n]), "showarrow": False, "yanchor": anchor}
        result.add_annotation(x=places[n], y=heights[n], **label)
    if unread:
        start, fill = before - 0.5, faded(NEUTRAL, 0.18)
        result.add_vrect(start, start + band, fillcolor=fill, line_width=0)
        note = {"text": f"{unread:,} words not read", "textangle": -90, "showarrow": False}
        result.add_annotation(x=start + band / 2, y=0.5, yref="paper", **note)
    return result


def _tallest_apart(places: np.ndarray, heights: np.ndarray, words: list[str]) -> list[int]:
    """The tallest bars whose labels will not print over each other, even in a narrow figure."""
    across, up = places / max(places.max(), 1), heights / max(np.abs(heights).max(), 1e-12)
    chosen: list[int] = []
    for n in np.argsort(-np.abs(heights))[: 2 * _NAMED].tolist():
        level = (m for m in chosen if abs(up[n] - up[m]) < 0.14)
        if all(abs(across[n] - across[m]) > (len(words[n] + words[m]) + 1) / 80 for m in level):
            chosen.append(n)
    return chosen[:_NAMED]

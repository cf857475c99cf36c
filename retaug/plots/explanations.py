"""Figures that suit a caption and a label alike."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import plotly.graph_objects as go

from retaug.errors import RetaugError
from retaug.explanation import Explanation
from retaug.plots.captions import share_bars
from retaug.plots.shares import attention_parts
from retaug.plots.style import (
    AGAINST,
    CATEGORIES,
    NEUTRAL,
    RETRIEVED,
    figure,
    plain,
    word_axis,
)
from retaug.plots.texts import word_bars

if TYPE_CHECKING:
    from retaug.analysis.effects import Effect


def attention_bars(explanation: Explanation) -> go.Figure:
    """A caption's input and retrieved share for each word, or a text's attention on each word."""
    if explanation.beliefs is not None:
        raise RetaugError(f"{explanation.model} has no attention; read its explanation's beliefs.")
    if explanation.task.writes:
        return share_bars(explanation)
    if not has_attention(explanation):
        raise RetaugError(
            f"{explanation.model} has no attention; read its effects or its attribution."
        )
    if len(explanation.hidden):
        return word_bars(explanation)
    shares = {part.name: part.shares[0] for part in attention_parts(explanation)}
    return probability_bars(shares, "Neighbors", RETRIEVED).update_traces(name="Share")


def has_attention(explanation: Explanation) -> bool:
    return bool(len(explanation.hidden) or explanation.attention)


def effect_bars(effects: Sequence["Effect"]) -> go.Figure:
    """How much of each probability is lost without the neighbor: in all, and by each path."""
    words, places = [effect.text for effect in effects], list(range(len(effects)))
    both = [e.probability - e.without_neighbor for e in effects]
    paths = {
        "By initial memory": [e.probability - e.without_initial_memory for e in effects],
        "By attention": [e.probability - e.without_attention for e in effects],
    }
    paths = {
        name: drops for name, drops in paths.items() if not math.isnan(drops[0])
    }  # a wrapped model has no paths
    shared = {
        "x": places,
        "hovertext": [plain(word) for word in words],
        "hovertemplate": "%{hovertext}: %{y:+.1%}",
    }
    traces = [
        go.Bar(
            y=both,
            name="Both paths" if paths else "All neighbors",
            marker_color=RETRIEVED,
            **shared,
        )
    ]
    styles = zip(("diamond", "circle"), (CATEGORIES[2], AGAINST), strict=True)
    for (name, values), (symbol, color) in zip(paths.items(), styles, strict=False):
        marker = {"symbol": symbol, "color": color, "size": 8}
        traces.append(go.Scatter(y=values, name=name, mode="markers", marker=marker, **shared))
    # A floor on the scale, so that no effect looks like no effect.
    reach = 1.1 * max(0.15, *(abs(v) for values in (both, *paths.values()) for v in values))
    return figure(
        traces,
        xaxis=word_axis(words),
        yaxis={
            "title": "Probability owed to the neighbor",
            "tickformat": "+.0%",
            "range": [-reach, reach],
            "zerolinecolor": NEUTRAL,
        },
    )


def probability_bars(
    probabilities: Mapping[str, float], chosen: str, color: str, most: int = 8
) -> go.Figure:
    shown = list(probabilities.items())[:most]
    names = [name for name, _ in shown]
    bars = go.Bar(
        x=[probability for _, probability in shown],
        y=list(range(len(shown))),
        orientation="h",
        name="Probability",
        marker_color=[color if name == chosen else NEUTRAL for name in names],
        hovertext=[plain(name) for name in names],
        hoverinfo="text+x",
        texttemplate="%{x:.1%}",
        textposition="outside",
        cliponaxis=False,
    )
    return figure(
        [bars],
        height=16 + 27 * len(shown),
        margin={"t": 4, "r": 48},
        xaxis={"visible": False, "range": [0, 1]},
        yaxis=word_axis(names, autorange="reversed"),
    )

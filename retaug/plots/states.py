"""Figures of exposure bias: its price in quality, and how a decoder gets over a wrong word."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import plotly.graph_objects as go

from retaug.evaluation.metrics import TITLES
from retaug.plots.scores import error_bars, gap_curves
from retaug.plots.style import NEUTRAL, category, faded, figure, plain, word_axis

if TYPE_CHECKING:
    from retaug.analysis.recovery import Mistake
    from retaug.studies.exposure import Exposure

Measure = Literal["distances", "losses"]
_AXES = {"distances": "Distance from the clean run", "losses": "Log-probability lost (nats)"}
_BELOW = {"y": -0.25, "yanchor": "top"}


def gap_against_quality(
    exposures: Sequence["Exposure"],
    ladder: Mapping[float, "Exposure"] | None = None,
    *,
    measure: str = "d_pw",
    published: bool = False,
) -> go.Figure:
    """A point for each model, and a line through `ladder`. `measure` is a field of their gaps."""

    def trace(group: Sequence["Exposure"], **style: object) -> go.Scatter:
        gaps = (one.published_gap if published else one.gap for one in group)
        return go.Scatter(
            x=[getattr(gap, measure).value for gap in gaps],
            y=[one.quality.value for one in group],
            hovertext=[plain(one.title) for one in group],
            hovertemplate="%{hovertext}: %{x:.3f}, %{y:.3f}<extra></extra>",
            **style,
        )

    traces = [
        trace(
            [one],
            name=plain(one.title),
            mode="markers",
            marker={"color": category(n), "size": 12},
            error_y=error_bars([one.quality]) | {"color": faded(category(n), 0.4)},
        )
        for n, one in enumerate(exposures)
    ]
    if ladder:
        labels = {"text": [f"{strength:g}" for strength in ladder], "textposition": "top left"}
        style = {"mode": "lines+markers+text", "line_color": NEUTRAL, "cliponaxis": False}
        traces.insert(0, trace(list(ladder.values()), name="The ladder, by λ", **labels, **style))
    axes = {"xaxis_title": TITLES[measure], "yaxis_title": TITLES[exposures[0].metric]}
    return figure(traces, 420, **axes, legend=_BELOW, showlegend=True)


def recovery_curves(exposures: Sequence["Exposure"], measure: Measure = "distances") -> go.Figure:
    """Means over the test split at each step after one wrong word, with 95% intervals."""
    curves = {one.title: getattr(one.recovery, measure) for one in exposures}
    return gap_curves(curves, "Steps after the wrong word", _AXES[measure])


def mistake_curves(mistakes: Mapping[str, "Mistake"], measure: Measure = "distances") -> go.Figure:
    """The same for one mistake, which each of the named models was fed."""
    words = next(iter(mistakes.values())).later_words
    traces = [
        go.Scatter(
            x=list(range(len(words))),
            y=getattr(mistake, measure).tolist(),
            name=plain(name),
            mode="lines+markers",
            line_color=category(n),
            hovertext=[plain(word) for word in words],
            hovertemplate="%{hovertext}: %{y:.2f}<extra></extra>",
        )
        for n, (name, mistake) in enumerate(mistakes.items())
    ]
    yaxis = {"title": _AXES[measure], "rangemode": "tozero"}
    return figure(traces, xaxis=word_axis(words), yaxis=yaxis, showlegend=True)

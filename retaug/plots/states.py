"""Figures of exposure bias: the gap, its price, and how a decoder gets over a wrong word."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from retaug.evaluation.metrics import TITLES
from retaug.plots.scores import error_bars, gap_curves
from retaug.plots.style import ACCENT, NEUTRAL, category, faded, figure, plain, word_axis

if TYPE_CHECKING:
    from retaug.exposure.discrepancy import Paths
    from retaug.exposure.measuring import Exposure
    from retaug.exposure.recovery import Mistake

Measure = Literal["distances", "losses"]
_AXES = {"distances": "Distance from the clean run", "losses": "Log-probability lost (nats)"}
_BIN = 0.04
_BELOW = {"y": -0.25, "yanchor": "top"}


def gap_distributions(exposures: Sequence["Exposure"], noun: str = "example") -> go.Figure:
    """How the test examples' distances are spread for each model, with a line at their mean."""
    largest = max(
        max(exposure.distances, default=exposure.gap.d_pw.value) for exposure in exposures
    )
    edges = np.arange(0, largest + 2 * _BIN, _BIN)
    traces = []
    means = []
    for n, exposure in enumerate(exposures):
        mean = exposure.gap.d_pw.value
        counts, _ = np.histogram(exposure.distances, edges)
        shares = [*(counts / max(counts.sum(), 1)).tolist(), 0] if exposure.distances else [None]
        traces.append(
            go.Scatter(
                x=edges[: len(shares)].round(3).tolist(),
                y=shares,
                name=plain(f"{exposure.title}: mean {mean:.3f}"),
                mode="lines",
                line={"color": category(n), "shape": "hv"},
                fill="tozeroy",
                fillcolor=faded(category(n), 0.16),
                hovertemplate="From %{x}: %{y:.1%}<extra></extra>",
            )
        )
        upright = {"type": "line", "x0": mean, "x1": mean, "y0": 0, "y1": 1, "yref": "paper"}
        means.append(upright | {"line": {"color": category(n), "dash": "dot", "width": 2}})
    return figure(
        traces,
        340,
        xaxis={"title": f"Distance between a {noun}'s two states", "range": [0, float(edges[-1])]},
        yaxis={"title": "Share of the test split", "tickformat": ".0%", "rangemode": "tozero"},
        shapes=means,
        showlegend=True,
    )


def path_gaps(by_model: Mapping[str, "Paths"]) -> go.Figure:
    """For one input, the distance between each model's two runs at each word of the reference."""
    words = next(iter(by_model.values())).forced_words
    return _word_curves({name: paths.gaps for name, paths in by_model.items()}, words, "Distance")


def gap_against_quality(
    exposures: Sequence["Exposure"],
    ladder: Mapping[float, "Exposure"] | None = None,
    *,
    measure: str = "d_pw",
    published: bool = False,
) -> go.Figure:
    """A point for each model, and a line through `ladder`. `measure` is a field of their gaps."""

    def trace(group: Sequence["Exposure"], **style: object) -> go.Scatter:
        gaps = (exposure.published_gap if published else exposure.gap for exposure in group)
        return go.Scatter(
            x=[getattr(gap, measure).value for gap in gaps],
            y=[exposure.quality.value for exposure in group],
            hovertext=[plain(exposure.title) for exposure in group],
            hovertemplate="%{hovertext}: %{x:.3f}, %{y:.3f}<extra></extra>",
            **style,
        )

    traces = [
        trace(
            [exposure],
            name=plain(exposure.title),
            mode="markers",
            marker={"color": category(n), "size": 12},
            error_y=error_bars([exposure.quality]) | {"color": faded(category(n), 0.4)},
        )
        for n, exposure in enumerate(exposures)
    ]
    if ladder:
        labels = {"text": [f"{strength:g}" for strength in ladder], "textposition": "top left"}
        style = {"mode": "lines+markers+text", "line_color": NEUTRAL, "cliponaxis": False}
        traces.insert(0, trace(list(ladder.values()), name="ARNet, by λ", **labels, **style))
    axes = {
        "xaxis": {"title": TITLES[measure], "rangemode": "tozero"},  # so a small gain looks small
        "yaxis": {"title": TITLES[exposures[0].metric]},
    }
    return figure(traces, 420, **axes, legend=_BELOW, showlegend=True)


def sweep_curve(
    sweep: Mapping[float, "Exposure"], metric: str, marked: float | None = None
) -> go.Figure:
    """One of the exposures' `scores` against lambda, with 95% intervals. The lambdas stand at
    equal steps, since they grow by factors from 0."""
    intervals = [exposure.scores[metric] for exposure in sweep.values()]
    title = TITLES[metric]
    curve = go.Scatter(
        x=list(range(len(sweep))),
        y=[interval.value for interval in intervals],
        error_y=error_bars(intervals),
        name=title,
        mode="lines+markers",
        line_color=ACCENT,
        marker_size=[13 if strength == marked else 7 for strength in sweep],
        hovertemplate="λ = %{x}: %{y:.3f}<extra></extra>",
    )
    across = word_axis([f"{strength:g}" for strength in sweep], title="λ")
    up = {"title": title, "rangemode": "tozero"}
    return figure([curve], 260, xaxis=across, yaxis=up, margin={"t": 8})


def recovery_curves(exposures: Sequence["Exposure"], measure: Measure = "distances") -> go.Figure:
    """Means over the test split at each step after one wrong word, with 95% intervals."""
    curves = {exposure.title: getattr(exposure.recovery, measure) for exposure in exposures}
    return gap_curves(curves, "Words after the wrong one", _AXES[measure])


def mistake_curves(mistakes: Mapping[str, "Mistake"], measure: Measure = "distances") -> go.Figure:
    """The course of one mistake, which each of the named models was fed."""
    words = next(iter(mistakes.values())).later_words
    curves = {name: getattr(mistake, measure) for name, mistake in mistakes.items()}
    return _word_curves(curves, words, _AXES[measure])


def _word_curves(
    curves: Mapping[str, NDArray[np.float32]], words: Sequence[str], title: str
) -> go.Figure:
    traces = [
        go.Scatter(
            x=list(range(len(values))),
            y=values.tolist(),
            name=plain(name),
            mode="lines+markers",
            line_color=category(n),
            hovertext=[plain(word) for word in words],
            hovertemplate="%{hovertext}: %{y:.2f}<extra></extra>",
        )
        for n, (name, values) in enumerate(curves.items())
    ]
    yaxis = {"title": title, "rangemode": "tozero"}
    return figure(traces, xaxis=word_axis(words), yaxis=yaxis, showlegend=True)

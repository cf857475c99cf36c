"""Figures of scores: on the test split, in an experiment, and during training."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go

from retaug.common.errors import RetaugError
from retaug.evaluation.metrics import TITLES
from retaug.plots.style import ACCENT, NEUTRAL, RETRIEVED, category, faded, figure, plain, word_axis

Bounds = Sequence[float]  # value, low, high
_MANY_ROWS = 12


def interval_plot(
    intervals: Mapping[str, Bounds],
    title: str,
    points: Mapping[str, Sequence[tuple[str, float]]] | None = None,
    name: str = "Measured, with its 95% interval",
) -> go.Figure:
    """A row for each value and its interval. `points` adds series of values, by their row."""
    names = list(intervals)
    traces = [
        go.Scatter(
            x=[bounds[0] for bounds in intervals.values()],
            y=list(range(len(names))),
            error_x=error_bars(list(intervals.values())),
            name=name,
            mode="markers",
            marker={"color": ACCENT, "size": 10},
            hovertext=[plain(row) for row in names],
            hovertemplate="%{hovertext}: %{x:.4f}<extra></extra>",
        )
    ]
    symbols = ("diamond-open", "line-ns-open")
    for (series, values), symbol in zip((points or {}).items(), symbols, strict=False):
        traces.append(
            go.Scatter(
                x=[value for _, value in values],
                y=[names.index(row) for row, _ in values],
                name=series,
                mode="markers",
                marker={"color": NEUTRAL, "size": 10, "symbol": symbol, "line_width": 2},
                hovertext=[plain(row) for row, _ in values],
                hovertemplate="%{hovertext}: %{x:.4f}",
            )
        )
    is_long = len(names) >= _MANY_ROWS  # then its foot is out of sight, so the scale goes on top
    scale = {"title": title, "side": "top" if is_long else "bottom", "showgrid": True}
    return figure(
        traces,
        110 + (22 if is_long else 32) * len(names),
        xaxis=scale | {"zeroline": True, "zerolinecolor": NEUTRAL},
        yaxis=word_axis(names, range=[len(names) - 0.5, -0.5]),
        legend={"yref": "container", "y": 1, "yanchor": "top"} if is_long else {},
    )


def gap_curves(
    curves: Mapping[str, Sequence[Bounds]],
    steps_title: str = "Step",
    title: str = "Cosine distance",
) -> go.Figure:
    """A curve for each model: a mean and its interval at each step."""
    traces = [
        go.Scatter(
            x=list(range(1, len(steps) + 1)),
            y=[bounds[0] for bounds in steps],
            error_y=error_bars(steps) | {"color": faded(category(n), 0.5)},
            name=plain(name),
            mode="lines+markers",
            line_color=category(n),
        )
        for n, (name, steps) in enumerate(curves.items())
    ]
    yaxis = {"title": title, "rangemode": "tozero", "hoverformat": ".3f"}
    return figure(traces, 340, xaxis_title=steps_title, showlegend=True, yaxis=yaxis)


def share_effect_curves(tenths: Mapping[str, Sequence[Sequence[float]]]) -> go.Figure:
    """For each model, the neighbors' mean effect in each tenth of the retrieved shares."""
    traces = [
        go.Scatter(
            x=[share for share, _ in points],
            y=[effect for _, effect in points],
            name=plain(name),
            mode="lines+markers",
            line_color=category(n + 1) if n else RETRIEVED,
        )
        for n, (name, points) in enumerate(tenths.items())
    ]
    percent = {"tickformat": ".1~%", "hoverformat": ".1%", "rangemode": "tozero"}
    return figure(
        traces,
        xaxis={"title": "Retrieved share", **percent},
        yaxis={"title": "Mean change in probability", **percent},
    )


def training_curves(
    histories: Mapping[str, Sequence[Mapping[str, float]]], field: str, title: str
) -> go.Figure:
    """One `field` of each model's history, epoch by epoch."""
    traces = [
        go.Scatter(
            x=[entry["epoch"] for entry in history],
            y=[entry[field] for entry in history],
            name=plain(name),
            mode="lines+markers",
            line={"color": category(n)},
        )
        for n, (name, history) in enumerate(histories.items())
    ]
    below = {"y": -0.25, "yanchor": "top"}
    xaxis = {"title": "Epoch", "tickformat": "d", "dtick": 1}
    height = 380 + 10 * len(traces)  # the legend grows with them
    return figure(traces, height, xaxis=xaxis, yaxis_title=title, legend=below, showlegend=True)


def error_bars(intervals: Sequence[Bounds]) -> dict[str, Any]:
    return {
        "array": [high - value for value, _, high in intervals],
        "arrayminus": [value - low for value, low, _ in intervals],
        "width": 0,
    }


if TYPE_CHECKING:
    from retaug.evaluation.experiment import Experiment


def score_by_neighbors(experiment: "Experiment", metric: str | None = None) -> go.Figure:
    """The score with each number of neighbors, and its 95% interval."""
    metric = metric or experiment.metric
    counts = list(experiment.by_neighbors)
    if not counts:
        raise RetaugError(f"{experiment.model} reads no neighbor; choose a retrieval model.")
    intervals = [experiment.interval(count, metric) for count in counts]
    line = go.Scatter(
        x=list(range(len(counts))),
        y=[interval.value for interval in intervals],
        error_y=error_bars(intervals),
        name=TITLES[metric],
        line_color=RETRIEVED,
    )
    across = word_axis(list(map(str, counts)), title="Neighbors read")
    up = {"title": f"{TITLES[metric]}, with its 95% interval", "rangemode": "tozero"}
    return figure([line], 280, margin={"t": 8}, xaxis=across, yaxis=up)

"""Figures of an experiment."""

from typing import TYPE_CHECKING

import plotly.graph_objects as go

from retaug.errors import RetaugError
from retaug.evaluation.metrics import TITLES
from retaug.plots.style import RETRIEVED, figure, word_axis

if TYPE_CHECKING:
    from retaug.evaluation.experiment import Experiment


def score_by_neighbors(experiment: "Experiment", metric: str | None = None) -> go.Figure:
    """The score with each number of neighbors, and its 95% interval."""
    counts, metric = list(experiment.by_neighbors), metric or experiment.metric
    if not counts:
        raise RetaugError(f"{experiment.model} reads no neighbor; choose a retrieval model.")
    found = [experiment.interval(count, metric) for count in counts]
    line = go.Scatter(
        x=list(range(len(counts))),
        y=[one.value for one in found],
        error_y={
            "array": [one.high - one.value for one in found],
            "arrayminus": [one.value - one.low for one in found],
        },
        name=TITLES[metric],
        line_color=RETRIEVED,
    )
    across = word_axis(list(map(str, counts)), title="Neighbors read")
    up = {"title": f"{TITLES[metric]}, with its 95% interval", "rangemode": "tozero"}
    return figure([line], 280, margin={"t": 8}, xaxis=across, yaxis=up)

"""Plotly figures from explanations. Only the names in `__all__` are public."""

from retaug.plots.captions import attention_map, neighbor_bars, word_map
from retaug.plots.explanations import attention_bars, effect_bars, overview, save
from retaug.plots.labels import deletion_curves
from retaug.plots.live.page import to_html
from retaug.plots.maps import path_map, state_map
from retaug.plots.scores import score_by_neighbors
from retaug.plots.states import (
    gap_against_quality,
    gap_distributions,
    mistake_curves,
    recovery_curves,
)

__all__ = [
    "attention_bars",
    "attention_map",
    "deletion_curves",
    "effect_bars",
    "gap_against_quality",
    "gap_distributions",
    "mistake_curves",
    "neighbor_bars",
    "overview",
    "path_map",
    "recovery_curves",
    "save",
    "score_by_neighbors",
    "state_map",
    "to_html",
    "word_map",
]

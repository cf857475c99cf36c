"""Plotly figures from explanations. Only the names in `__all__` are public."""

from retaug.plots.captions import attention_map
from retaug.plots.experiments import score_by_neighbors
from retaug.plots.explanations import attention_bars, effect_bars
from retaug.plots.live.page import to_html
from retaug.plots.maps import path_map, state_map
from retaug.plots.neighbors import neighbor_bars, word_map
from retaug.plots.papers import overview, save
from retaug.plots.states import (
    gap_against_quality,
    gap_distributions,
    mistake_curves,
    recovery_curves,
)
from retaug.plots.texts import deletion_curves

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

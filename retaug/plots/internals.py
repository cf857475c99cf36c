"""Figures of what only some captioners have: attributes, and review steps."""

from html import escape

import plotly.graph_objects as go

from retaug.explanation import Explanation
from retaug.plots.captions import tinted
from retaug.plots.markup import data_uri, shrunk
from retaug.plots.neighbors import word_grid
from retaug.plots.style import INPUT

_CODE_WORDS = 4


def attribute_weights(explanation: Explanation) -> go.Figure:
    weights = explanation.attention["attributes"]
    return word_grid(
        explanation, list(explanation.attributes)[: weights.shape[1]], weights, "Attribute", INPUT
    )


def review_weights(explanation: Explanation) -> go.Figure:
    weights = explanation.attention["reviews"]
    return word_grid(
        explanation, [str(n + 1) for n in range(weights.shape[1])], weights, "Review", INPUT
    )


def reviews(explanation: Explanation) -> str:
    """As HTML: where each review step looked."""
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

"""Figures that suit a caption and a label alike, the retrieval paper's figure, and saving them."""

import math
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go
from PIL import Image

from retaug.common.errors import RetaugError
from retaug.common.files import atomic
from retaug.explanation import Explanation
from retaug.plots.captions import share_bars
from retaug.plots.labels import word_bars
from retaug.plots.shares import attention_parts, numbered
from retaug.plots.style import (
    AGAINST,
    CATEGORIES,
    INPUT,
    NEUTRAL,
    RETRIEVED,
    data_uri,
    figure,
    plain,
    shrunk,
    word_axis,
    wrapped,
)

if TYPE_CHECKING:
    from retaug.analysis.sources import Effect


def attention_bars(explanation: Explanation) -> go.Figure:
    """A caption's input and retrieved share for each word, or a text's attention on each word."""
    if explanation.beliefs is not None:
        raise RetaugError(f"{explanation.model} has no attention; read its explanation's beliefs.")
    if not explanation.reader.labels:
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
    words = [effect.text for effect in effects]
    whole = [effect.probability - effect.without_neighbor for effect in effects]
    paths = {}
    if not math.isnan(effects[0].without_attention):  # only our LSTMs have the two paths
        paths = {
            "Only from the first cell state": [
                e.probability - e.without_initial_memory for e in effects
            ],
            "Only from the attention": [e.probability - e.without_attention for e in effects],
        }
    shared = {
        "x": list(range(len(effects))),
        "hovertext": [plain(word) for word in words],
        "hovertemplate": "%{hovertext}: %{y:+.1%}",
    }
    name = "Neighbors taken away"
    traces = [go.Bar(y=whole, name=name, marker_color=RETRIEVED, **shared)]
    styles = [("diamond", CATEGORIES[2]), ("circle", AGAINST)]
    for (name, drops), (symbol, color) in zip(paths.items(), styles, strict=False):
        marker = {"symbol": symbol, "color": color, "size": 8}
        traces.append(go.Scatter(y=drops, name=name, mode="markers", marker=marker, **shared))
    # A floor on the scale, so that no effect looks like no effect.
    reach = 1.1 * max(0.15, *(abs(drop) for drops in (whole, *paths.values()) for drop in drops))
    return figure(
        traces,
        xaxis=word_axis(words),
        yaxis={
            "title": "Probability lost",
            "tickformat": "+.0%",
            "range": [-reach, reach],
            "zerolinecolor": NEUTRAL,
        },
    )


def probability_bars(
    probabilities: Mapping[str, float], chosen: str, color: str, most: int = 8
) -> go.Figure:
    """The likeliest answers, with `chosen` in color."""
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


if TYPE_CHECKING:
    from retaug.model import Model

_NEIGHBORS = 4
_FORMATS = ("pdf", "svg", "png")


def overview(explanation: Explanation, model: "Model") -> go.Figure:
    """The photo and its nearest neighbors in a row, above the bars of each word."""
    if isinstance(explanation.input, str) or explanation.beliefs is not None:
        raise RetaugError(
            f"{explanation.model} captions no photo; use attention_bars for its answer."
        )
    figure = attention_bars(explanation)
    caption = f"<b>{wrapped(explanation.output, width=24)}</b>"
    _card(figure, 0, "Input", explanation.input, caption, INPUT)
    neighbors = explanation.given.neighbors if explanation.given else explanation.neighbors
    for place, neighbor in enumerate(neighbors[:_NEIGHBORS], 1):
        content = model.example(neighbor.id)
        words = ", ".join(content.keywords) or next(iter(content.captions), content.words)
        share = "" if neighbor.share is None else f", {neighbor.share:.0%}"
        photo = model.photo(neighbor.id)
        title = f"Neighbor {numbered(explanation)[neighbor.id][0]}{share}"
        _card(figure, place, title, photo, wrapped(words, width=24), RETRIEVED)
    return figure.update_layout(
        template="plotly_white",
        width=1000,
        height=620,
        yaxis_domain=[0, 0.4],
        legend={"y": 0.41},
        margin={"t": 28},
    )


def _card(
    figure: go.Figure, place: int, title: str, photo: Image.Image | None, text: str, color: str
) -> None:
    width = 1 / (_NEIGHBORS + 1)
    at: dict[str, Any] = {"x": (place + 0.5) * width, "xref": "paper", "yref": "paper"}
    at["xanchor"] = "center"
    figure.add_annotation(
        text=plain(title), y=1, yanchor="bottom", font_color=color, showarrow=False, **at
    )
    figure.add_annotation(
        text=text, y=0.69 if photo else 0.98, yanchor="top", showarrow=False, **at
    )
    if photo:
        source = data_uri(shrunk(photo, 480))
        figure.add_layout_image(source=source, y=0.99, sizex=0.92 * width, sizey=0.29, **at)


def save(figure: go.Figure, path: str | Path, *, width: int | None = None) -> None:
    """Saves a figure as PDF, SVG or PNG, by the path's ending. Chrome or Chromium draws it."""
    import kaleido
    from kaleido.errors import ChromeNotFoundError

    path = Path(path)
    form = path.suffix.lower().removeprefix(".")
    if form not in _FORMATS:
        raise RetaugError(f"Cannot save {path.name}; end its name in .pdf, .svg or .png.")
    size = {"width": width or figure.layout.width or 800, "height": figure.layout.height}
    options = {"format": form, "scale": 3 if form == "png" else 1, **size}
    browser = {"mathjax": False, "path": shutil.which("chromium")}
    try:
        content = kaleido.calc_fig_sync(figure, opts=options, kopts=browser)
    except ChromeNotFoundError as error:
        raise RetaugError(
            "Saving a figure needs Chrome or Chromium; install one, or run: kaleido_get_chrome"
        ) from error
    with atomic(path) as draft:
        draft.write_bytes(content)

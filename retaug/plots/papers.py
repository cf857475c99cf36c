"""The papers' figure, and saving any figure from a script."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go
from PIL import Image

from retaug.errors import RetaugError
from retaug.explanation import Explanation
from retaug.files import atomic
from retaug.plots.explanations import attention_bars
from retaug.plots.markup import data_uri, shrunk
from retaug.plots.shares import numbered
from retaug.plots.style import INPUT, RETRIEVED, plain, wrapped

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
    near = (explanation.given.neighbors if explanation.given else explanation.neighbors)[
        :_NEIGHBORS
    ]
    _card(
        figure,
        0,
        "Input",
        explanation.input,
        f"<b>{wrapped(explanation.output, width=24)}</b>",
        INPUT,
    )
    for place, neighbor in enumerate(near, 1):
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
    """As PDF, SVG or PNG, by the path's ending. Chrome or Chromium draws it, without a window."""
    import kaleido
    from kaleido.errors import ChromeNotFoundError

    path = Path(path)
    if (form := path.suffix.lower()[1:]) not in _FORMATS:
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

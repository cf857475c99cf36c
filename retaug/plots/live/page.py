"""The live view outside the app: as a page that needs no network, and in a notebook."""

import json
import secrets
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from retaug.analysis.sources import sources
from retaug.common.errors import RetaugError
from retaug.common.progress import progress_bar
from retaug.explanation import Explanation
from retaug.plots.live.data import Data, view_data
from retaug.plots.live.stored import Progress, neighbor_photos, stored_view

if TYPE_CHECKING:
    from retaug.model import Model

_HERE = Path(__file__).parent
SCRIPT = "".join((_HERE / name).read_text("utf-8") for name in ("view.js", "answers.js"))
STYLE = (_HERE / "view.css").read_text("utf-8")
_PAGE_STYLE = (_HERE / "page.css").read_text("utf-8")
GET_THE_APP = (
    "<p>Every number here is the model's own, stored when this page was made. To try your own "
    "inputs, force a word or edit the memory, install retaug as its README says and run "
    "<code>retaug app</code>.</p>"
)


def to_html(
    explanation: Explanation,
    model: "Model | None" = None,
    *,
    before: Explanation | None = None,
    drops: bool = True,
) -> str:
    """The live view as one page that needs no network.

    With `model` it has the measured sources, and neighbors can be dropped in it. That takes an
    answer for each subset of them, which `drops=False` spares. With `before`, the page shows the
    answer as it was before a change.
    """
    if not model:
        photos = neighbor_photos(explanation.memory.catalog, before or explanation, explanation)
        return _answer_page(explanation, view_data(explanation, None, before, photos=photos), "")
    if explanation.model != model.name:
        raise RetaugError(f"That is {explanation.model}'s explanation; pass one of {model.name}'s.")
    with progress_bar("Answering each drop") as progress:
        return stored_page(explanation, before, drops=drops, progress=progress)


def stored_page(
    explanation: Explanation, before: Explanation | None, *, drops: bool, progress: Progress
) -> str:
    """The page of `to_html`, for a caller that shows the progress itself."""
    data = stored_view(explanation, before, drops=drops, progress=progress)
    return _answer_page(explanation, data, f"<footer>{GET_THE_APP}</footer>")


def notebook_html(explanation: Explanation) -> str:
    measured = None if explanation.refusal else sources(explanation)
    photos = neighbor_photos(explanation.memory.catalog, explanation)
    return embedded(view_data(explanation, measured, photos=photos), _answer(explanation))


def embedded(data: Data, fallback: str) -> str:
    """The HTML that draws these data. Where no script runs, the text `fallback` stands alone."""
    literal = json.dumps([data, STYLE]).replace("<", r"\u003c")  # or a text could end the script
    host = f"retaug-{secrets.token_hex(6)}"
    return (
        f'<div id="{host}">{escape(fallback)}</div>'
        f'<script type="module">{SCRIPT}\nembed("{host}", ...{literal});</script>'
    )


def document(title: str, body: str) -> str:
    """A whole page in the app's look. `title` is text, and `body` is HTML."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">'
        f"<title>{escape(title)}</title><style>{_PAGE_STYLE}</style>"
        f"<body data-retaug>{body}</body></html>"
    )


def _answer_page(explanation: Explanation, data: Data, footer: str) -> str:
    view = embedded(data, _answer(explanation))
    return document(_answer(explanation), f"<h1>{escape(explanation.model)}</h1>{view}{footer}")


def _answer(explanation: Explanation) -> str:
    return explanation.refusal or explanation.output

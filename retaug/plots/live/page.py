"""The live view outside the app: as a page that needs no network, and in a notebook."""

import json
import secrets
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from retaug.analysis.sources import Sources, sources
from retaug.common.errors import RetaugError
from retaug.explanation import Explanation
from retaug.plots.live.data import view_data
from retaug.plots.shares import numbered
from retaug.plots.style import thumbnail

if TYPE_CHECKING:
    from retaug.model import Model

SCRIPT, STYLE = (
    Path(__file__).with_name(f"view.{kind}").read_text("utf-8") for kind in ("js", "css")
)
_PAGE_STYLE = (
    ":root{color-scheme:light dark}h1{font-size:1.25rem}"
    "body{font:16px system-ui,sans-serif;max-width:84rem;margin:2rem auto;padding:0 1rem}"
)


def to_html(
    explanation: Explanation, model: "Model | None" = None, *, before: Explanation | None = None
) -> str:
    """The live view as one page that needs no network.

    With `model` it has the measured sources, and with `before` the answer as it was before a
    change.
    """
    measured = model.sources(explanation) if model and not explanation.refusal else None
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" '
        f'content="width=device-width"><title>{escape(explanation.refusal or explanation.output)}'
        f"</title><style>{_PAGE_STYLE}</style><body><h1>{escape(explanation.model)}</h1>"
        f"{_embedded(explanation, measured, before)}</body></html>"
    )


def notebook_html(explanation: Explanation) -> str:
    return _embedded(explanation, None if explanation.refusal else sources(explanation), None)


def _embedded(
    explanation: Explanation, measured: Sources | None, before: Explanation | None
) -> str:
    """Where scripts do not run, the answer stands alone."""
    photos = {}
    with suppress(RetaugError):  # a card reads well without its photo
        for name in numbered(before or explanation, explanation):
            photos[name] = thumbnail(explanation.memory.catalog, name)
    data = view_data(explanation, measured, before, photos=photos)
    literal = json.dumps([data, STYLE]).replace("<", r"\u003c")  # or a text could end the script
    host = f"retaug-{secrets.token_hex(6)}"
    return (
        f'<div id="{host}">{escape(explanation.refusal or explanation.output)}</div>'
        f'<script type="module">{SCRIPT}\nembed("{host}", ...{literal});</script>'
    )

"""Cards of training examples, and the search among them."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import streamlit as st
from PIL import Image

from retaug.data.text import tokenize
from retaug.files import digest
from retaug.plots.markup import data_uri, shrunk
from retaug.retrieval.catalog import Content, matching
from retaug.retrieval.retriever import Neighbor
from retaug.ui import pictures, query_params, show

if TYPE_CHECKING:  # it imports torch, which Results does without
    from retaug import Model

_EXCERPT, _WHOLE = 170, 20_000  # characters
_MEANINGS = {
    "used": "Its part of the attention on all the neighbors",
    "effect": "How much less probable the answer is without this one neighbor",
}
Actions = Callable[[Neighbor, str], None]


def cards(
    model: "Model",
    neighbors: Sequence[Neighbor],
    name: str,
    actions: Actions | None = None,
    answer: str | None = None,
    strip: bool = False,
    effects: Mapping[str, float] = {},
) -> None:
    """`actions` draws a card's buttons, given a key of that example. A `strip` is one row.

    A label other than `answer` is flagged. A neighbor's distance is NaN where it is not known.
    """
    ids = [neighbor.id for neighbor in neighbors]
    grid = st.container(key=f"{'strip' if strip else 'gallery'}-{name}")
    photos = pictures.pictures(model.memory.catalog, ids, name)
    for number, (one, content) in enumerate(zip(neighbors, model.examples(ids), strict=True), 1):
        key, tags = f"{name}-{digest(one.id)}", _tags(one, answer, effects.get(one.id))
        rank = f'<span class="rank">{number}</span>' * strip
        with grid.container(border=True, key=f"card-{key}", height="stretch"):
            st.html(
                f'<div class="card">{photos.get(one.id, "")}<div class="tags">{rank}{tags}</div>'
                f'{_body(content)}<div class="id">{escape(one.id)}</div></div>'
            )
            if actions:
                actions(one, key)


def search_box(**more: Any) -> str:
    return query_params.text(
        "Search", "find", "", ["page"], placeholder="Whole words, or an id", **more
    )


def found(model: "Model", query: str, name: str, actions: Actions) -> None:
    memory = model.memory
    ids = matching(model.examples(memory.ids), query)
    if not ids:
        show.notice("No training example has all of those words; try fewer.")
        return
    shown = ids[pager(len(ids), 6, "found, best match first")]
    cards(model, [Neighbor(n, math.nan, memory.label(memory.row(n))) for n in shown], name, actions)


def pager(count: int, size: int, what: str, name: str = "page") -> slice:
    """Says how many there are, and gives the part to show."""
    pages = max(math.ceil(count / size), 1)
    page = query_params.integer(name, 1, pages, 1)
    with show.row("center"):
        st.markdown(f"**{count:,}** {what}", width="content")
        if pages > 1:
            query_params.button(
                "Previous", f"{name}-back", values={name: page - 1}, disabled=page == 1
            )
            query_params.button(
                "Next", f"{name}-next", values={name: page + 1}, disabled=page == pages
            )
            st.caption(f"Page {page:,} of {pages:,}", width="content")
    return slice((page - 1) * size, page * size)


def _tags(neighbor: Neighbor, answer: str | None, effect: float | None) -> str:
    tags = {}
    if neighbor.used:
        tags["used"] = "Used" if neighbor.share is None else f"Share {neighbor.share:.0%}"
    if effect is not None:
        tags["effect"] = f"Effect {effect:+z.1%}"
    if neighbor.distance >= 0:
        tags["distance"] = f"{neighbor.distance:.2f} away"
    if neighbor.label is not None:
        disagrees = answer not in (None, neighbor.label)
        tags["disagrees" if disagrees else "label"] = neighbor.label + disagrees * ", disagrees"
    return "".join(
        f'<span class="tag {kind}" title="{_MEANINGS.get(kind, "")}">{escape(text)}</span>'
        for kind, text in tags.items()
    )


def _body(content: Content) -> str:
    name = f"<b>{escape(content.name)}</b>" if content.name else ""
    words = escape(", ".join(content.keywords))
    keywords = f'<div class="handed"><span class="id">Its words:</span> {words}</div>'
    is_sentence = [*content.keywords] == tokenize(" ".join(content.captions), "caption")
    return name + _words(content) + keywords * (bool(words) and not is_sentence)


def _words(content: Content) -> str:
    if content.description:
        note = '<div class="id">Described by a model:</div>'
        return f"<div>{note}<p><i>{escape(content.description)}</i></p></div>"
    if content.captions:
        first, *others = (re.sub(r" ([.,])", r"\1", text) for text in content.captions)
        return _folded(first, f"{len(others)} more", "\n\n".join(others))
    if content.name or content.keywords:
        return ""
    text = content.text or "This text is not at hand."
    if len(text) <= _EXCERPT:
        return _folded(text, "", "")
    return _folded(f"{text[:_EXCERPT].rsplit(' ', 1)[0]}…", "Read it all", text[:_WHOLE])


def _folded(shown: str, summary: str, rest: str) -> str:
    more = f"<details><summary>{summary}</summary><div>{escape(rest)}</div></details>"
    return f'<div dir="auto"><p>{escape(shown)}</p>{more if rest else ""}</div>'


def input_card(content: Image.Image | str) -> None:
    if isinstance(content, str):
        st.html(f'<div class="card">{_words(Content("", text=content))}</div>')
    else:
        st.html(f'<img class="photo" alt="The input" src="{data_uri(shrunk(content, 480))}">')

"""Cards of training examples, and the way to Flickr8k's photos where they are missing."""

import math
import re
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import streamlit as st
from PIL import Image

from retaug.data.sets import flickr8k
from retaug.data.sets.downloads import fetch
from retaug.errors import RetaugError
from retaug.files import digest
from retaug.folders import data_folder
from retaug.memory.catalog import Content, matching
from retaug.memory.memory import Memory
from retaug.plots.markup import data_uri, shrunk
from retaug.store.catalogs import DatasetCatalog
from retaug.store.collections import Collection
from retaug.tasks.explanation import Neighbor
from retaug.tasks.predictor import Predictor
from retaug.ui import access, address, show

_EXCERPT, _WHOLE = 170, 20_000  # characters
Actions = Callable[[Neighbor, str], None]


def cards(
    source: Predictor | Memory,
    neighbors: Sequence[Neighbor],
    name: str,
    actions: Actions | None = None,
    answer: str | None = None,
    strip: bool = False,
) -> None:
    """`actions` draws a card's buttons, given a key of that example. A `strip` is one row.

    A label other than `answer` is flagged. A neighbor's distance is NaN where it is not known.
    """
    catalog = (source if isinstance(source, Memory) else source.memory).catalog
    problem, contents = "", source.entries([neighbor.id for neighbor in neighbors])
    with st.container(key=f"{'strip' if strip else 'gallery'}-{name}"):
        for neighbor in neighbors:
            key, photo = f"{name}-{digest(neighbor.id)}", None
            try:  # after one failure, waiting for each of the others would only waste time
                photo = None if problem else catalog.photo(neighbor.id)
            except RetaugError as error:
                problem = str(error)
            with st.container(border=True, key=f"card-{key}", height="stretch"):
                st.html(_card(neighbor, next(contents), photo, answer))
                if actions:
                    actions(neighbor, key)
    if problem:
        show.notice(show.worded(problem), "warning")


def search_box(**more: Any) -> str:
    return address.text("Search", "find", "", ["page"], placeholder="Whole words, or an id", **more)


def found(model: Predictor, query: str, name: str, actions: Actions) -> None:
    memory = model.memory
    ids = matching(memory.entries(memory.ids), query)
    if not ids:
        show.notice("No training example has all of those words; try fewer.")
        return
    shown = ids[pager(len(ids), 6, "found, best match first")]
    cards(model, [Neighbor(n, math.nan, memory.label(memory.row(n))) for n in shown], name, actions)


def pager(count: int, size: int, what: str, name: str = "page") -> slice:
    """Says how many there are, and gives the part to show."""
    pages = max(math.ceil(count / size), 1)
    page = address.integer(name, 1, pages, 1)
    with show.row("center"):
        st.markdown(f"**{count:,}** {what}", width="content")
        if pages > 1:
            address.button("Previous", f"{name}-back", values={name: page - 1}, disabled=page == 1)
            address.button("Next", f"{name}-next", values={name: page + 1}, disabled=page == pages)
            st.caption(f"Page {page:,} of {pages:,}", width="content")
    return slice((page - 1) * size, page * size)


def _card(
    neighbor: Neighbor, content: Content, photo: Image.Image | None, answer: str | None
) -> str:
    part = "" if neighbor.share is None else f" {neighbor.share:.0%}"
    tags = {"used": f"Used{part}"} if neighbor.used else {}
    if neighbor.distance >= 0:
        tags["distance"] = f"{neighbor.distance:.2f} away"
    if neighbor.label is not None:
        disagrees = answer not in (None, neighbor.label)
        tags["disagrees" if disagrees else "label"] = neighbor.label + disagrees * ", disagrees"
    spans = "".join(
        f'<span class="tag {kind}">{escape(text)}</span>' for kind, text in tags.items()
    )
    image = f'<img alt="" src="{data_uri(shrunk(photo, 320))}">' if photo else ""
    name = f"<b>{escape(content.name)}</b>" if content.name else ""
    handed = f'<div class="handed">{escape(", ".join(content.handed))}</div>' * bool(content.handed)
    return (
        f'<div class="card">{image}<div class="tags">{spans}</div>{name}{_words(content)}{handed}'
        f'<div class="id">{escape(neighbor.id)}</div></div>'
    )


def _words(content: Content) -> str:
    if content.description:
        note = '<div class="id">Described by a model:</div>'
        return f"<div>{note}<p><i>{escape(content.description)}</i></p></div>"
    if content.captions:
        first, *others = (re.sub(r" ([.,])", r"\1", text) for text in content.captions)
        return _folded(first, f"{len(others)} more", "\n\n".join(others))
    if content.name:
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


def offer_photos(collection: Collection) -> None:
    """One button, and only where Flickr8k is missing."""
    if not (describer := DatasetCatalog(collection).describer):
        return
    with st.popover("Get the photos", icon=":material/photo_library:"), show.problems():
        show.quiet(f"Flickr8k's photos are not here, so {describer} describes them.")
        st.markdown(flickr8k.TERMS)
        if st.button("Accept and fetch the captions (2.3 MB)", type="primary"):
            with st.spinner("Downloading"):
                fetch(flickr8k.CAPTIONS, data_folder() / "flickr8k")
            st.rerun()
        st.caption("Each photo is then fetched when it is first shown, and kept.")
        if access.is_allowed() and (folder := st.text_input("Use a copy I have (its folder)")):
            flickr8k.use_copy(access.typed_path(folder))
            st.rerun()

"""Cards of training examples: their words, their photos, and the search among them.

A photo may have to be downloaded, once its terms are accepted. The page never waits for one.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from html import escape
from typing import TYPE_CHECKING, Any, Protocol

import streamlit as st
from PIL import Image

from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.data.sets import downloads, flickr8k
from retaug.data.sets.public import PUBLIC
from retaug.explanation import Explanation
from retaug.plots.live.cards import wording
from retaug.plots.style import clipped, data_uri, differences, shrunk, thumbnail
from retaug.retrieval.catalog import Catalog, Content, matching
from retaug.retrieval.retriever import Neighbor
from retaug.store.collections import Collection
from retaug.ui import access, query_params, show

if TYPE_CHECKING:  # it imports torch, which Results does without
    from retaug.retrieval.memory import Memory

Actions = Callable[[Neighbor, str], None]  # draws a card's buttons, given a key of that example
Photos = Mapping[str, Future[str]]  # by id: a data URI, or nothing where the photo is not at hand
_PATIENCE = 0.6  # seconds; photos that are on disk take far less
_EXCERPT = 170  # characters
_LONGEST_TEXT = 20_000
_FOUND_ON_A_PAGE = 6


class Examples(Protocol):
    """A model, or a memory that has none yet."""

    @property
    def memory(self) -> "Memory": ...

    def examples(self, ids: Sequence[str]) -> Iterator[Content]: ...


# Cards


def cards(
    model: Examples, neighbors: Sequence[Neighbor], name: str, actions: Actions | None = None
) -> None:
    """A grid with a card for each neighbor. Its distance is NaN where that is not known."""
    ids = [neighbor.id for neighbor in neighbors]
    grid = st.container(key=f"gallery-{name}")
    photos = fetch_photos(model.memory.catalog, ids)
    pending = [photo for photo in photos.values() if not photo.done()]
    arrived = arrived_photos(photos)
    for neighbor, content in zip(neighbors, model.examples(ids), strict=True):
        key = f"{name}-{digest(neighbor.id)}"
        photo = f'<img alt="" src="{arrived[neighbor.id]}">' if arrived.get(neighbor.id) else ""
        with grid.container(border=True, key=f"card-{key}", height="stretch"):
            st.html(
                f'<div class="card">{photo}<div class="tags">{_tags(neighbor)}</div>'
                f'{_body(content)}<div class="id">{escape(neighbor.id)}</div></div>'
            )
            if actions:
                actions(neighbor, key)
    note_failed_photos(photos, name)
    await_photos(pending, name)


def input_card(content: Image.Image | str) -> None:
    """The user's input, in the manner of an example's card."""
    if isinstance(content, str):
        st.html(f'<div class="card">{_text(content)}</div>')
    else:
        st.html(f'<img class="photo" alt="The input" src="{data_uri(shrunk(content, 480))}">')


def before_and_after(before: Explanation, after: Explanation) -> None:
    """Two answers side by side, with the words marked that only one of them has."""
    title = "After" if after.output != before.output else "After: the same answer"
    sides = _answer("Before", before, after) + _answer(title, after, before)
    st.html(f'<div class="pair">{sides}</div>')


def _answer(title: str, explanation: Explanation, other: Explanation) -> str:
    if explanation.refusal:
        answer = escape(explanation.refusal)
    else:
        answer = differences(explanation.output, other.output)
        if explanation.reader.labels:
            title += f" · {explanation.probabilities[explanation.output]:.1%}"
    return f'<div><div class="quiet">{title}</div><div class="answer small">{answer}</div></div>'


def _tags(neighbor: Neighbor) -> str:
    tags = {
        "used": "Read" if neighbor.used else "",
        "distance": f"{neighbor.distance:.2f} away" if neighbor.distance >= 0 else "",
        "label": neighbor.label,
    }
    return "".join(
        f'<span class="tag {kind}">{escape(text)}</span>' for kind, text in tags.items() if text
    )


def _body(content: Content) -> str:
    said = wording(content)
    title = f"<b>{escape(said['title'])}</b>" if said["title"] else ""
    first, *others = said["texts"]
    if said["by_model"]:
        words = f'<div><p><i>{escape(first)}</i></p><div class="id">Model-written</div></div>'
    elif others:
        words = _folded(first, f"{len(others)} more", "\n\n".join(others))
    else:
        words = _text(first)
    chips = "".join(f'<span class="tag">{escape(word)}</span> ' for word in said["chips"])
    return f'{title}{words}<div class="tags">{chips}</div>'


def _text(text: str) -> str:
    if len(text) <= _EXCERPT:
        return _folded(text, "", "")
    opening = text[:_EXCERPT].rsplit(" ", 1)[0]
    return _folded(f"{opening}…", "Read on", clipped(text, _LONGEST_TEXT))


def _folded(shown: str, summary: str, rest: str) -> str:
    more = f"<details><summary>{summary}</summary><div>{escape(rest)}</div></details>"
    return f'<div dir="auto"><p>{escape(shown)}</p>{more if rest else ""}</div>'


# Searching


def search_box(**more: Any) -> str:
    return query_params.text(
        "Search", "find", "", ["page"], placeholder="Whole words, or an id", **more
    )


def found(model: Examples, query: str, name: str, actions: Actions) -> None:
    """The cards of the examples that a search finds, a page at a time."""
    memory = model.memory
    ids = matching(model.examples(memory.ids), query)
    if not ids:
        show.notice("No training example has all of those words; try fewer.")
        return
    shown = ids[pager(len(ids), _FOUND_ON_A_PAGE, "found, best match first")]
    matches = [Neighbor(match, math.nan, memory.label(memory.row(match))) for match in shown]
    cards(model, matches, name, actions)


def pager(count: int, size: int, what: str, name: str = "page") -> slice:
    """Says how many items there are, and gives the part of them to show."""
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


# Photos


def fetch_photos(catalog: Catalog, ids: Sequence[str]) -> Photos:
    """Starts to load these examples' photos. One that failed is not tried again at every click."""
    awaited: dict[str, Future[str]] = st.session_state.setdefault("awaited-photos", {})
    for name, photo in list(awaited.items()):
        if photo.done() and not photo.exception():
            del awaited[name]
    ids = [name for name in ids if catalog.is_photo(name)]
    pool = ThreadPoolExecutor(4)
    started = {
        name: pool.submit(copy_context().run, thumbnail, catalog, name)
        for name in ids
        if name not in awaited
    }
    pool.shutdown(wait=False)
    wait(started.values(), _PATIENCE)
    awaited |= started
    return {name: awaited[name] for name in ids}


def arrived_photos(photos: Photos) -> dict[str, str]:
    """The data URIs of the photos that are here by now."""
    return {
        name: photo.result()
        for name, photo in photos.items()
        if photo.done() and not isinstance(photo.exception(), RetaugError)
    }


def note_failed_photos(photos: Photos, name: str) -> None:
    """Says how many photos could not be had, and offers to try them again."""
    errors = [photo.exception() for photo in photos.values() if photo.done() and photo.exception()]
    if not errors:
        return
    with show.row("center"):
        cause = show.worded(str(errors[0]))
        show.notice(f"{len(errors)} of {len(photos)} photos did not arrive. {cause}", "warning")
        if st.button("Try again", f"again-{name}"):
            st.session_state["awaited-photos"].clear()
            st.rerun()


def await_photos(pending: Sequence[Future[str]], name: str) -> None:
    """Runs the page again whenever one of these photos arrives."""
    if pending:
        with st.container(key=f"hidden-{name}"):
            _rerun_on_arrival(pending)


@st.fragment(run_every=1)
def _rerun_on_arrival(pending: Sequence[Future[str]]) -> None:
    if any(photo.done() for photo in pending):
        st.rerun()


def await_terms(collection: Collection) -> bool:
    """Whether the collection has public photos, whose terms this browser has not accepted."""
    public = PUBLIC.get(collection.source)
    return bool(public and public.photo) and not downloads.accepted()


def offer_photos(collection: Collection) -> None:
    """One button, for as long as some photos wait for their terms to be accepted."""
    if not await_terms(collection):
        return
    public = PUBLIC[collection.source]
    if flickr8k.find() and not (public.parts or downloads.withheld()):
        return
    with st.popover("Show the photos", icon=":material/photo_library:", key="offer"):
        st.markdown("The dataset's photos do not come with retaug. These are their terms:")
        st.caption(PUBLIC["everyday"].terms)
        with show.problems():
            if st.button("Accept, and show the photos", type="primary"):
                access.accept_terms()
                st.rerun()
            st.caption(
                "Each photo is then downloaded when it is first shown, and kept. So are "
                "Flickr8k's captions (2.3 MB)."
            )
            if access.is_owner() and (folder := st.text_input("Or a folder with Flickr8k")):
                flickr8k.use_copy(access.typed_path(folder))
                if flickr8k.find() and not public.parts:
                    st.rerun()

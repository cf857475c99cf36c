"""Cards of training examples, and the search among them.

The neighbors' photos, which may have to be downloaded. The page never waits for one.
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

_PATIENCE = 0.6  # seconds; photos that are on disk take far less
Photos = Mapping[str, Future[str]]  # by id: a data URI, or nothing where the photo is not at hand


def fetch_photos(catalog: Catalog, ids: Sequence[str]) -> Photos:
    """One that failed is not tried again at every click."""
    awaited: dict[str, Future[str]] = st.session_state.setdefault("awaited-photos", {})
    for name in [name for name, one in awaited.items() if one.done() and not one.exception()]:
        del awaited[name]
    ids, pool = list(filter(catalog.is_photo, ids)), ThreadPoolExecutor(4)
    missing = (name for name in ids if name not in awaited)
    new = {name: pool.submit(copy_context().run, thumbnail, catalog, name) for name in missing}
    pool.shutdown(wait=False)
    wait(new.values(), _PATIENCE)
    awaited |= new
    return {name: awaited[name] for name in ids}


def arrived_photos(photos: Photos) -> dict[str, str]:
    done = {name: one for name, one in photos.items() if one.done()}
    return {
        n: one.result() for n, one in done.items() if not isinstance(one.exception(), RetaugError)
    }


def note_failed_photos(photos: Photos, name: str) -> None:
    if failed := [one.exception() for one in photos.values() if one.done() and one.exception()]:
        with show.row("center"):
            cause = show.worded(str(failed[0]))
            show.notice(f"{len(failed)} of {len(photos)} photos did not arrive. {cause}", "warning")
            if st.button("Try again", f"again-{name}"):
                st.session_state["awaited-photos"].clear()
                st.rerun()


@st.fragment(run_every=1)
def _watch(pending: Sequence[Future[str]]) -> None:
    """Draws the page again as they come."""
    if any(future.done() for future in pending):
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


if TYPE_CHECKING:  # it imports torch, which Results does without
    from retaug import Model
    from retaug.retrieval.memory import Memory

_EXCERPT = 170  # characters
Actions = Callable[[Neighbor, str], None]


class Examples(Protocol):
    """A model, or a memory that has none yet."""

    @property
    def memory(self) -> "Memory": ...

    def examples(self, ids: Sequence[str]) -> Iterator[Content]: ...


def cards(
    model: Examples, neighbors: Sequence[Neighbor], name: str, actions: Actions | None = None
) -> None:
    """`actions` draws a card's buttons, given a key of that example. A neighbor's distance is NaN
    where it is not known."""
    ids, grid = [neighbor.id for neighbor in neighbors], st.container(key=f"gallery-{name}")
    photos = fetch_photos(model.memory.catalog, ids)
    pending, arrived = [one for one in photos.values() if not one.done()], arrived_photos(photos)
    for one, content in zip(neighbors, model.examples(ids), strict=True):
        key = f"{name}-{digest(one.id)}"
        photo = f'<img alt="" src="{arrived[one.id]}">' if arrived.get(one.id) else ""
        with grid.container(border=True, key=f"card-{key}", height="stretch"):
            st.html(
                f'<div class="card">{photo}<div class="tags">{_tags(one)}</div>'
                f'{_body(content)}<div class="id">{escape(one.id)}</div></div>'
            )
            if actions:
                actions(one, key)
    note_failed_photos(photos, name)
    if pending:
        with st.container(key=f"hidden-{name}"):
            _watch(pending)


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


def _tags(neighbor: Neighbor) -> str:
    tags = {
        "used": "Read" if neighbor.used else "",
        "distance": f"{neighbor.distance:.2f} away" if neighbor.distance >= 0 else "",
        "label": neighbor.label,
    }
    return "".join(
        f'<span class="tag {k}">{escape(text)}</span>' for k, text in tags.items() if text
    )


def _body(content: Content) -> str:
    said = wording(content)
    title, (first, *others) = (
        f"<b>{escape(said['title'])}</b>" if said["title"] else "",
        said["texts"],
    )
    chips = "".join(f'<span class="tag">{escape(word)}</span> ' for word in said["chips"])
    if said["by_model"]:
        words = f'<div><p><i>{escape(first)}</i></p><div class="id">Model-written</div></div>'
    else:
        words = (
            _folded(first, f"{len(others)} more", "\n\n".join(others)) if others else _text(first)
        )
    return f'{title}{words}<div class="tags">{chips}</div>'


def _text(text: str) -> str:
    if len(text) <= _EXCERPT:
        return _folded(text, "", "")
    return _folded(f"{text[:_EXCERPT].rsplit(' ', 1)[0]}…", "Read on", clipped(text, 20_000))


def _folded(shown: str, summary: str, rest: str) -> str:
    more = f"<details><summary>{summary}</summary><div>{escape(rest)}</div></details>"
    return f'<div dir="auto"><p>{escape(shown)}</p>{more if rest else ""}</div>'


def input_card(content: Image.Image | str) -> None:
    if isinstance(content, str):
        st.html(f'<div class="card">{_text(content)}</div>')
    else:
        st.html(f'<img class="photo" alt="The input" src="{data_uri(shrunk(content, 480))}">')


def before_and_after(before: Explanation, after: Explanation) -> None:
    def side(title: str, one: Explanation, other: Explanation) -> str:
        sure = "" if one.task.writes or one.refusal else f" · {one.probabilities[one.output]:.1%}"
        answer = escape(one.refusal) if one.refusal else differences(one.output, other.output)
        heading = f'<div class="quiet">{title}{sure}</div>'
        return f'<div>{heading}<div class="answer small">{answer}</div></div>'

    title = "After" if after.output != before.output else "After: the same answer"
    st.html(f'<div class="pair">{side("Before", before, after)}{side(title, after, before)}</div>')

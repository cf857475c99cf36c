"""The neighbors' photos, which may have to be downloaded. The page never waits for one."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context

import streamlit as st

from retaug.common.errors import RetaugError
from retaug.data.sets import downloads, flickr8k
from retaug.data.sets.public import PUBLIC
from retaug.plots.style import thumbnail
from retaug.retrieval.catalog import Catalog
from retaug.store.collections import Collection
from retaug.ui import access, show

_PATIENCE = 0.6  # seconds; photos that are on disk take far less
Photos = Mapping[str, Future[str]]  # by id: a data URI, or nothing where the photo is not at hand


def fetch(catalog: Catalog, ids: Sequence[str]) -> Photos:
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


def arrived(photos: Photos) -> dict[str, str]:
    done = {name: one for name, one in photos.items() if one.done()}
    return {
        n: one.result() for n, one in done.items() if not isinstance(one.exception(), RetaugError)
    }


def note_failures(photos: Photos, name: str) -> None:
    if failed := [one.exception() for one in photos.values() if one.done() and one.exception()]:
        with show.row("center"):
            cause = show.worded(str(failed[0]))
            show.notice(f"{len(failed)} of {len(photos)} photos did not arrive. {cause}", "warning")
            if st.button("Try again", f"again-{name}"):
                st.session_state["awaited-photos"].clear()
                st.rerun()


@st.fragment(run_every=1)
def watch(pending: Sequence[Future[str]]) -> None:
    """Draws the page again as they come."""
    if any(future.done() for future in pending):
        st.rerun()


def await_terms(collection: Collection) -> bool:
    """Whether the collection has public photos, whose terms this browser has not accepted."""
    public = PUBLIC.get(collection.source)
    return bool(public and public.photo) and not downloads.accepted()


def offer(collection: Collection) -> None:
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

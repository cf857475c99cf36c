"""The neighbors' photos, which may have to be downloaded. The page never waits for one."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context

import streamlit as st

from retaug.data.sets import everyday, flickr8k, terms
from retaug.data.sets.public import PUBLIC
from retaug.errors import RetaugError
from retaug.plots.markup import data_uri, shrunk
from retaug.retrieval.catalog import Catalog
from retaug.store.collections import Collection
from retaug.ui import access, show

_PATIENCE = 0.6  # seconds; photos that are on disk take far less
_PLACE = '<div class="place">{}</div>'


def pictures(catalog: Catalog, ids: Sequence[str], name: str) -> dict[str, str]:
    """HTML for each entry that is a photo: the picture, or its place."""
    awaited: dict[str, Future[str]] = st.session_state.setdefault("awaited-photos", {})
    ids, pool = list(filter(catalog.is_photo, ids)), ThreadPoolExecutor(4)
    new = {
        one: pool.submit(copy_context().run, _picture, catalog, one)
        for one in ids
        if one not in awaited
    }
    pool.shutdown(wait=False)
    wait(new.values(), _PATIENCE)
    awaited |= new
    found, pending, failed = {}, [], {}
    for one in ids:
        try:
            found[one] = awaited[one].result(timeout=0)
            del awaited[one]
        except TimeoutError:
            found[one] = _PLACE.format("On its way…")
            pending.append(awaited[one])
        except RetaugError as error:  # it stays awaited, or every click would try it again
            found[one], failed[one] = _PLACE.format("Did not arrive"), str(error)
    if failed:
        with show.row("center"):
            cause = show.worded(next(iter(failed.values())))
            show.notice(f"{len(failed)} of {len(ids)} photos did not arrive. {cause}", "warning")
            st.button("Try again", f"again-{name}", on_click=awaited.clear)
    if pending:
        with st.container(key=f"hidden-{name}"):
            _watch(pending)
    return found


def _picture(catalog: Catalog, name: str) -> str:
    if photo := catalog.photo(name):
        return f'<img alt="" src="{data_uri(shrunk(photo, 320))}">'
    return _PLACE.format("Its photo is not here")


@st.fragment(run_every=1)
def _watch(pending: Sequence[Future[str]]) -> None:
    if any(future.done() for future in pending):
        st.rerun()


def offer(collection: Collection) -> None:
    """One button, for as long as some photos wait for their terms to be accepted."""
    public = PUBLIC.get(collection.source)
    if not (public and public.photo) or terms.accepted():
        return
    if flickr8k.find() and not (public.parts or terms.withheld()):
        return
    with st.popover("Show the photos", icon=":material/photo_library:", type="primary"):
        st.markdown("The neighbors' photos do not come with retaug. These are their terms:")
        st.caption(everyday.TERMS)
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

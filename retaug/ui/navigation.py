"""The menu, and what every page begins with. Light: the Start page must not wait for torch."""

import threading
from functools import partial
from pathlib import Path

import streamlit as st

from retaug.common.files import APP_ROOT, workspace
from retaug.common.progress import between_steps
from retaug.ui import access, background, browser, owner_link

_HERE = Path(__file__).parent
_MENU = {
    "": ("start", "papers", "tour"),
    "Explain": ("photos", "reviews", "questions", "code", "digits"),
    "Memory": ("neighbors", "edit_memory"),
    "Models": ("compare", "results", "hidden_states"),
    "Your data": ("your_data",),
}


def page(name: str) -> st.Page:
    return st.Page(
        APP_ROOT / "pages" / f"{name}.py",
        title=name.replace("_", " ").capitalize(),
        default=name == "start",
    )


def run() -> None:
    st.set_page_config(page_icon=_HERE / "icon.svg", layout="wide")
    menu = {group: [page(name) for name in names] for group, names in _MENU.items()}
    current = st.navigation(menu, position="top")
    st.html(_HERE / "style.css")
    st.html(_dom_element("style"))
    owner_link.announce()
    access.take_token()
    with st.container(key="script"):
        st.html(_dom_element("script"), unsafe_allow_javascript=True)
        connected = browser.connect()
    if not connected and current.url_path:  # Start is the same for everyone, and need not wait
        st.stop()
    admitted = access.admit(connected)
    between_steps.set(partial(_stop_if_left, threading.current_thread()))
    st.session_state["navigated"] = True
    background.warm_up()
    above = st.container()
    if not admitted:
        above.warning("That link's token is not this server's, so you are here as a visitor.")
    current.run()
    if current.url_path != "your_data" and access.is_owner():
        with above:
            _link_running_studies()


def _dom_element(tag: str) -> str:
    """The style or the script of streamlit_dom.html. A style sent alone takes no room on a page."""
    html = (_HERE / "streamlit_dom.html").read_text("utf-8")
    end = f"</{tag}>"
    return html[html.index(f"<{tag}>") : html.index(end)] + end


def _stop_if_left(page_thread: threading.Thread) -> None:
    """Streamlit ends a run whose tab has closed or moved on, when the run next uses its session."""
    if threading.current_thread() is page_thread:
        st.session_state.get("navigated")


def _link_running_studies() -> None:
    if not any(workspace().glob("runs/study-*.json")):
        return
    background.load_library()
    from retaug.own_data import jobs
    from retaug.store.collections import collections  # only now, because they import torch
    from retaug.ui import show

    for name, collection in collections().items():
        if jobs.is_running(collection):
            label = f"A study of {show.literal(name)} is running"
            link("your_data", label, view="studies", dataset=name)


def enter(title: str, lead: str, *, needs_library: bool = True) -> None:
    """Begins a page with its heading. The page may import from retaug only after this call."""
    _show_menu_if_skipped()
    with st.container(key="heading"):
        st.title(title, anchor=False, width="content")
        st.markdown(lead, width="content")
    if needs_library:
        prepare()


def prepare() -> None:
    """Waits until the library is imported. `enter` does this, for a page that knows its title."""
    _show_menu_if_skipped()
    with st.empty():  # it keeps its place in later runs, so that nothing below is drawn anew
        if not background.library_is_loaded():
            with st.spinner("Starting up"):
                background.load_library()


def _show_menu_if_skipped() -> None:
    """On a server that has just started, Streamlit runs a linked page without app.py."""
    if not st.session_state.get("navigated"):
        run()
        st.stop()


def link(name: str, label: str, **address: str) -> None:
    """`label` is Markdown: a user's text must go through `show.literal`."""
    arrow = ":material/arrow_forward:"
    st.page_link(page(name), label=label, icon=arrow, icon_position="right", query_params=address)

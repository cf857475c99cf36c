"""The menu, and what every page begins with. Light: the Start page must not wait for torch."""

import subprocess
import sys
import threading
from pathlib import Path

import streamlit as st

from retaug.folders import APP_ROOT

_HERE = Path(__file__).parent
_TITLES = {
    "start": "Start",
    "photos": "Photos",
    "reviews": "Reviews",
    "code": "Code",
    "digits": "Digits",
    "neighbors": "Neighbors",
    "edit_memory": "Edit memory",
    "hidden_states": "Hidden states",
    "compare": "Compare",
    "results": "Results",
    "your_data": "Your data",
    "tour": "Tour",
}


def page(name: str) -> st.Page:
    return st.Page(
        APP_ROOT / "pages" / f"{name}.py",
        title=_TITLES[name],
        default=name == "start",
        visibility="hidden" if name == "tour" else "visible",
    )


def run() -> None:
    st.set_page_config(page_icon=_HERE / "icon.svg", layout="wide")
    current = st.navigation([page(name) for name in _TITLES], position="top")
    st.html(_HERE / "style.css")
    with st.container(key="script"):
        script = (_HERE / "downloads.js").read_text("utf-8")
        st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    st.session_state["navigated"] = True
    _fetch_encoders()
    current.run()


@st.cache_resource(show_spinner=False)
def _fetch_encoders() -> None:
    """Once a server, and a moment after its first page: then one online run is enough, whichever
    pages it opened. A failure is left for the page that needs the encoder to report."""
    command = [sys.executable, "-m", "retaug", "data", "encoders"]
    later = threading.Timer(3, subprocess.run, [command], {"capture_output": True})
    later.daemon = True
    later.start()


def enter(title: str, lead: str) -> None:
    # On a server that has just started, Streamlit runs a linked page without app.py.
    if not st.session_state.get("navigated"):
        run()
        st.stop()
    st.title(title, anchor=False)
    st.markdown(lead)


def link(name: str, label: str, **address: str) -> None:
    """`label` is Markdown: never a user's text."""
    arrow = ":material/arrow_forward:"
    st.page_link(page(name), label=label, icon=arrow, icon_position="right", query_params=address)

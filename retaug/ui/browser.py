"""What a browser keeps for this server: its own random name, and what the server gives it to keep.

All of it lies in `localStorage`, which browsers keep apart by port. A cookie would also be sent to
every other server on the same host. Only a script can read that storage, so a tab's first run does
no more than ask for it.
"""

import secrets
from pathlib import Path

import streamlit as st

_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")
COMPONENT = "browser_storage"
REPORTED = "browser-reported"  # in the session: what the browser has said that it holds
_TO_STORE = "browser-to-store"


def connect() -> bool:
    """Sends the browser what it is to keep. Gives whether it has yet said what it holds."""
    mount = st.components.v2.component(COMPONENT, js=_SCRIPT)
    # Pairs: to see whether a dict is a table, Streamlit would import pandas before the first page.
    to_store = tuple(st.session_state.get(_TO_STORE, {}).items())
    data = {"store": to_store, "heard": REPORTED in st.session_state}
    report = mount(key="browser", data=data, on_held_change=lambda: None).get("held")
    if isinstance(report, dict):
        st.session_state[REPORTED] = report
    return REPORTED in st.session_state


def name() -> str:
    """The random name that all tabs of this browser share, until it is closed.

    A tab that has not yet heard from its browser has a name of its own.
    """
    return stored("name") or str(st.session_state.setdefault("tab-name", secrets.token_hex(16)))


def stored(key: str) -> str:
    """The value that this browser keeps under `key`, or an empty string."""
    values = st.session_state.get(REPORTED, {}) | st.session_state.get(_TO_STORE, {})
    return str(values.get(key, ""))


def store(key: str, value: str) -> None:
    """Has the browser keep a value for good. The next `connect` sends it."""
    st.session_state.setdefault(_TO_STORE, {})[key] = value

"""A visitor's own work: inputs, uploads and edits. It outlives a widget, a page and a reload.

A desk lies in the server's memory, under a random name that only the visitor's cookie holds. So
it is never in an address, and no link leads to it.
"""

import re
import secrets
from typing import Any

import streamlit as st

_COOKIE = "retaug-desk"


def mine() -> dict[str, Any]:
    if "desk" not in st.session_state:  # held here too, so that an open tab's desk never expires
        st.session_state["desk"] = _desk(_name())
    found: dict[str, Any] = st.session_state["desk"]
    return found


def bound(key: str, default: object) -> dict[str, Any]:
    """The arguments that make a widget keep its value here."""
    st.session_state[key] = mine().get(key, default)
    return {"key": key, "on_change": lambda: mine().update({key: st.session_state[key]})}


def text(label: str, key: str, **more: Any) -> str:
    """Not bound, because setting a box wipes what is being typed in it."""
    typed: str = st.text_input(label, mine().get(key, ""), key=key, **more)
    mine()[key] = typed
    return typed


def cookie_script() -> str:
    """Streamlit reads cookies, but cannot set one."""
    secure = "(location.protocol == 'https:' ? '; Secure' : '')"
    return f"document.cookie = '{_COOKIE}={_name()}; Path=/; SameSite=Strict' + {secure};"


def _name() -> str:
    sent = str(st.context.cookies.get(_COOKIE))
    name = sent if re.fullmatch("[0-9a-f]{32}", sent) else secrets.token_hex(16)
    return str(st.session_state.setdefault("desk-name", name))


@st.cache_resource(max_entries=200, ttl="1d", show_spinner=False)
def _desk(name: str) -> dict[str, Any]:
    return {}

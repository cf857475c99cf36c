"""The link that makes a browser the owner's: shown in the terminal, and opened by `retaug app`."""

import os
import socket
import webbrowser
from contextlib import suppress
from functools import cache
from html import escape

import streamlit as st

from retaug.errors import RetaugError
from retaug.folders import workspace
from retaug.ui import access


def _url(own_name: str) -> str:
    """`own_name` stands for an address that means every interface."""
    address = st.get_option("server.address")
    host = own_name if address in (None, "", "0.0.0.0", "::") else address
    host = f"[{host}]" if ":" in host else host
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    port, path = st.get_option("server.port"), st.get_option("server.baseUrlPath").strip("/")
    return f"{scheme}://{host}:{port}/{path}"


def link() -> str:
    return f"{_url('localhost')}?token={access.token()}"


@cache
def announce() -> None:
    """Once a server."""
    print(f"\n  retaug is at {_url(socket.gethostname())}\n", flush=True)
    if os.environ.get("RETAUG_LOCAL_ACCESS"):  # then the token decides nothing
        return
    with suppress(RetaugError, OSError):  # a workspace that cannot hold a token has no owner
        lead = "To train models and use your folders, open this link. Keep it to yourself:"
        print(f"  {lead}\n  {link()}\n", flush=True)


def open_in_browser(url: str) -> None:
    """By way of a private file, because every account can read a browser's command line."""
    with suppress(RetaugError, OSError):
        page = workspace() / "open-app.html"
        access.write_private(page, f'<meta http-equiv="refresh" content="0; url={escape(link())}">')
        url = page.resolve().as_uri()
    webbrowser.open(url)

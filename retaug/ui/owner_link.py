"""What the terminal says to whoever started the server, and opening that person's browser."""

import atexit
import logging
import os
import shlex
import socket
import tempfile
import threading
import webbrowser
from contextlib import suppress
from functools import cache, lru_cache
from html import escape
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st

from retaug.common.errors import RetaugError
from retaug.ui import access

_SECONDS_TO_OPEN = 60  # for a browser to start, and to read the file that leads it here
_SOCKET_LOG = "streamlit.web.server.starlette.starlette_websocket"


def link() -> str:
    """The address that makes a browser the owner's."""
    return f"{_url('localhost')}?token={access.token()}"


@cache
def announce() -> None:
    """Prints the server's address and the owner's link, once a server."""
    logging.getLogger(_SOCKET_LOG).addFilter(_explain_refusal)
    print(f"\n  retaug is at {_url(socket.gethostname())}\n", flush=True)
    if os.environ.get("RETAUG_LOCAL_ACCESS"):  # then the token decides nothing
        return
    with suppress(RetaugError, OSError):  # a workspace that cannot hold a token has no owner
        lead = "To train models and use your folders, open this link. Keep it to yourself:"
        print(f"  {lead}\n  {link()}\n", flush=True)


def open_in_browser() -> None:
    """Opens the owner's link. It may return only when the browser is closed."""
    try:
        url = _page_that_leads_to(link()).as_uri()
    except (RetaugError, OSError):
        url = _url("localhost")
    webbrowser.open(url)


def _page_that_leads_to(url: str) -> Path:
    """A private, short-lived file, since every account can read a browser's command line.

    It lies in the home folder itself: Ubuntu's browsers may read no hidden folder, and not /tmp.
    """
    handle, name = tempfile.mkstemp(prefix="retaug-", suffix=".html", dir=Path.home())
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        file.write(f'<meta http-equiv="refresh" content="0; url={escape(url)}">')
    page = Path(name)
    atexit.register(page.unlink, missing_ok=True)
    removal = threading.Timer(_SECONDS_TO_OPEN, page.unlink, kwargs={"missing_ok": True})
    removal.daemon = True
    removal.start()
    return page


def _url(any_interface: str) -> str:
    """The server's address. `any_interface` is the host name to use if it listens on all."""
    address = st.get_option("server.address")
    host = any_interface if address in (None, "", "0.0.0.0", "::") else address
    if ":" in host:
        host = f"[{host}]"
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    path = st.get_option("server.baseUrlPath").strip("/")
    return f"{scheme}://{host}:{st.get_option('server.port')}/{path}"


def _explain_refusal(record: logging.LogRecord) -> bool:
    """A filter of Streamlit's log, which names a refused host but not the flag that admits it."""
    if "disallowed Origin or Host" in str(record.msg) and isinstance(record.args, tuple):
        with suppress(ValueError):  # the header may hold anything
            host = urlsplit(f"//{record.args[-1]}").hostname or ""
            if host.isprintable() and host not in st.get_option("server.allowedHosts"):
                _advise(host)
    return True


@lru_cache(maxsize=64)  # a refused page tries again and again
def _advise(host: str) -> None:
    allowed = [*st.get_option("server.allowedHosts"), host]
    flags = " ".join(f"--server.allowedHosts {shlex.quote(name)}" for name in allowed)
    print(
        f"\n  A page was opened under the name {host}, which is not allowed, so it will not load.\n"
        f"  If that name is this machine's, start again with: {flags}\n",
        flush=True,
    )

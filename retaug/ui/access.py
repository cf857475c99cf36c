"""Whether a visitor may use the server's own folders and start training."""

import os
import re
from pathlib import Path

import streamlit as st

from retaug.errors import RetaugError

OFF = (
    "This server does not let visitors use its folders or start training. Run retaug on your own "
    "machine for that."
)
_LOOPBACK = r"(localhost|127\.0\.0\.1|\[?::1\]?)(:\d+)?"
_PROXY_HEADER = re.compile(r"forwarded|^via$|-ip$|^(cf|tailscale|x-original)-", re.IGNORECASE)


def is_allowed() -> bool:
    """RETAUG_LOCAL_ACCESS decides if set; else the request must be local beyond doubt."""
    if setting := os.environ.get("RETAUG_LOCAL_ACCESS"):
        return setting.lower() in ("1", "true", "yes", "on")
    headers = st.context.headers
    origin = headers.get("Origin", "").partition("://")[2]  # a proxy may rewrite Host, but not this
    places = (st.get_option("server.address") or "", headers.get("Host", ""), origin)
    return (
        st.context.ip_address is None  # which stands for loopback
        and all(re.fullmatch(_LOOPBACK, place) for place in places)
        and not any(map(_PROXY_HEADER.search, headers))
    )


def typed_path(text: str) -> Path:
    """With os.path, which unlike pathlib raises nothing on an odd or a forbidden path."""
    path = Path(os.path.expanduser(text.strip().strip('"')))  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        raise RetaugError(f"{path} does not exist or cannot be read; check the path.")
    return path

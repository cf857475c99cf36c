"""Whether visitors may use the server's own folders and start training."""

import os
from pathlib import Path

import streamlit as st

from retaug.errors import RetaugError

OFF = (
    "This server does not let visitors use its folders or start training. Run retaug on your own "
    "machine for that."
)


def is_allowed() -> bool:
    """RETAUG_LOCAL_ACCESS decides if set; else only an app that listens on localhost allows it."""
    if setting := os.environ.get("RETAUG_LOCAL_ACCESS"):
        return setting.lower() in ("1", "true", "yes", "on")
    return st.get_option("server.address") in ("localhost", "127.0.0.1", "::1")


def typed_path(text: str) -> Path:
    """With os.path, which unlike pathlib raises nothing on an odd or a forbidden path."""
    path = Path(os.path.expanduser(text.strip().strip('"')))  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        raise RetaugError(f"{path} does not exist or cannot be read; check the path.")
    return path

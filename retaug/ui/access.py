"""Whether visitors may use the server's own folders and start training."""

import os

import streamlit as st

OFF = (
    "This server does not let visitors use its folders or start training. Run retaug on your own "
    "machine for that."
)


def is_allowed() -> bool:
    """RETAUG_LOCAL_ACCESS decides if set; else only an app that listens on localhost allows it."""
    if setting := os.environ.get("RETAUG_LOCAL_ACCESS"):
        return setting.lower() in ("1", "true", "yes", "on")
    return st.get_option("server.address") in ("localhost", "127.0.0.1", "::1")

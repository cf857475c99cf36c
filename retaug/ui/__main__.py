"""What `retaug app` runs: the `streamlit` command, which here shows and opens the owner's link."""

import threading
import time

from streamlit import cli_util, runtime
from streamlit.web import cli

from retaug.ui import owner_link


def _announce_when_up() -> None:
    """Only then is the port known."""
    while not runtime.exists() or runtime.get_instance().state is runtime.RuntimeState.INITIAL:
        time.sleep(0.1)
    owner_link.announce()


threading.Thread(target=_announce_when_up, daemon=True).start()
cli_util.open_browser = owner_link.open_in_browser  # Streamlit knows when, and whether at all
cli.main(prog_name="streamlit")

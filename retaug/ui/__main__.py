"""What `retaug app` runs: the `streamlit` command, which here shows and opens the owner's link."""

import os
import threading
import time

from streamlit import runtime
from streamlit.web import cli

from retaug.ui import owner_link


def _greet_when_up(open_browser: bool) -> None:
    """The port is known only once the server runs."""
    while not runtime.exists() or runtime.get_instance().state is runtime.RuntimeState.INITIAL:
        time.sleep(0.1)
    owner_link.announce()
    if open_browser:
        owner_link.open_in_browser()


wanted = bool(os.environ.pop("RETAUG_OPEN_BROWSER", ""))
threading.Thread(target=_greet_when_up, args=(wanted,), daemon=True).start()
cli.main(prog_name="streamlit")

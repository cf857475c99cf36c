"""retaug app"""

import os
import subprocess
import sys
from typing import Annotated

import typer

from retaug.folders import APP_ROOT


def serve(
    streamlit_options: Annotated[list[str] | None, typer.Argument(show_default=False)] = None,
    port: Annotated[int | None, typer.Option(help="By default the first free from 8501.")] = None,
) -> None:
    """Open the app. Other options, such as --server.address, go to Streamlit."""
    command = [sys.executable, "-m", "streamlit", "run", str(APP_ROOT / "app.py")]
    command += [*(["--server.port", str(port)] if port else []), *(streamlit_options or [])]
    elsewhere = any(option.startswith("--server.address") for option in command)
    for_others = elsewhere or "STREAMLIT_SERVER_ADDRESS" in os.environ
    if for_others or os.environ.get("RETAUG_LOCAL_ACCESS") == "0":
        # Visitors then come under names that we cannot know. The flag still overrides this.
        os.environ.setdefault("STREAMLIT_SERVER_ALLOWED_HOSTS", "*")
    if sys.platform == "win32":  # where exec does not replace the process
        raise typer.Exit(subprocess.call(command))
    os.execv(sys.executable, command)

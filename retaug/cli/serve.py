"""retaug app. Whatever this imports at the top delays the first page."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from retaug.errors import RetaugError
from retaug.folders import APP_ROOT


def serve(
    streamlit_options: Annotated[list[str] | None, typer.Argument(show_default=False)] = None,
    port: Annotated[int | None, typer.Option(help="By default the first free from 8501.")] = None,
    plugin: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="A Python file that calls retaug.wrap."),
    ] = None,
    model: Annotated[list[str] | None, typer.Option(help="Also offer this hf:NAME.")] = None,
) -> None:
    """Open the app. Other options, such as --server.address, go to Streamlit."""
    command = [sys.executable, "-m", "streamlit", "run", str(APP_ROOT / "app.py")]
    command += [*(["--server.port", str(port)] if port else []), *(streamlit_options or [])]
    elsewhere = any(option.startswith("--server.address") for option in command)
    for_others = elsewhere or "STREAMLIT_SERVER_ADDRESS" in os.environ
    if for_others or os.environ.get("RETAUG_LOCAL_ACCESS") == "0":
        # Visitors then come under names that we cannot know. The flag still overrides this.
        os.environ.setdefault("STREAMLIT_SERVER_ALLOWED_HOSTS", "*")
    for name in model or ():  # now, since a visitor must not start a download
        _fetch(name)
    own = [("--plugin", str(path.resolve())) for path in plugin or ()]
    own += [("--model", name) for name in model or ()]
    command += ["--", *(word for pair in own for word in pair)] * bool(own)
    if sys.platform == "win32":  # where exec does not replace the process
        raise typer.Exit(subprocess.call(command))
    os.execv(sys.executable, command)


def _fetch(name: str) -> None:
    from retaug.cli.options import agree_to_download
    from retaug.readers.transformer import download

    if not name.startswith(download.PREFIX):
        raise RetaugError(
            f"The app offers {name} already, if it is installed; --model takes hf:NAME."
        )
    agree_to_download(name)
    download.fetch(name.removeprefix(download.PREFIX))

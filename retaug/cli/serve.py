"""retaug app. Whatever this imports at the top delays the first page."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from retaug.common.errors import RetaugError
from retaug.common.files import APP_ROOT


def serve(
    streamlit_options: Annotated[list[str] | None, typer.Argument(show_default=False)] = None,
    port: Annotated[int | None, typer.Option(help="By default the first free from 8501.")] = None,
    plugin: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="A Python file that calls retaug.wrap."),
    ] = None,
    model: Annotated[list[str] | None, typer.Option(help="Also offer this hf:NAME.")] = None,
    share: Annotated[
        list[str] | None,
        typer.Option(help="Let visitors see this model, dataset or saved memory of yours."),
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(
            "--server.address",
            envvar="STREAMLIT_SERVER_ADDRESS",
            help="Where to listen; 0.0.0.0 lets other machines in. By default localhost.",
        ),
    ] = None,
    headless: Annotated[
        str | None,
        typer.Option(
            "--server.headless",
            envvar="STREAMLIT_SERVER_HEADLESS",
            help="true opens no browser. By default one opens, if there is a screen.",
        ),
    ] = None,
) -> None:
    """Open the app. Other options, such as --server.allowedHosts, go to Streamlit."""
    command = [sys.executable, "-m", "retaug.ui", "run", str(APP_ROOT / "app.py")]
    command += [*(["--server.port", str(port)] if port else []), *(streamlit_options or [])]
    command += ["--server.headless", "true"]  # Streamlit would open a visitor's link
    if _opens_browser(headless):
        os.environ["RETAUG_OPEN_BROWSER"] = "1"
    # The app prints its own greeting. Streamlit's comes with offers that pop up on every page.
    os.environ.setdefault("STREAMLIT_LOGGER_HIDE_WELCOME_MESSAGE", "true")
    if address:
        command += ["--server.address", address]
        os.environ.setdefault("STREAMLIT_SERVER_ALLOWED_HOSTS", " ".join(_own_names(address)))
    if share:
        _check_shared(share)
        os.environ["RETAUG_SHARE"] = ",".join(share)
    for name in model or ():  # now, since a visitor must not start a download
        _fetch(name)
    app_options = [("--plugin", str(path.resolve())) for path in plugin or ()]
    app_options += [("--model", name) for name in model or ()]
    if app_options:
        command += ["--", *(word for pair in app_options for word in pair)]
    if sys.platform == "win32":  # where exec does not replace the process
        raise typer.Exit(subprocess.call(command))
    os.execv(sys.executable, command)


def _opens_browser(headless: str | None) -> bool:
    if headless is not None:
        return headless.lower() in ("0", "false", "no", "off")
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _own_names(address: str) -> list[str]:
    """The names by which visitors reach this machine. Under another, a site could pose as it."""
    import psutil

    numbers = (
        entry.address.partition("%")[0]
        for interface in psutil.net_if_addrs().values()
        for entry in interface
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    )
    host = socket.gethostname()
    return ["localhost", address, host, f"{host.partition('.')[0]}.local", *numbers]


def _check_shared(names: list[str]) -> None:
    from retaug.store import cards, collections, memories

    known = {*cards.installed(), *collections.collections(), *memories.names()}
    for name in names:
        if name not in known:
            raise RetaugError(
                f"There is no model, dataset or saved memory {name!r} to share; list them with "
                "retaug models and retaug memory."
            )


def _fetch(name: str) -> None:
    from retaug.cli.options import loaded
    from retaug.common.hub import PREFIX

    if not name.startswith(PREFIX):
        raise RetaugError(
            f"The app offers {name} already, if it is installed; --model takes hf:NAME."
        )
    loaded(name)

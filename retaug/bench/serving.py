"""A real server and a real Chromium, for the benchmarks and the tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import psutil

from retaug.common.errors import RetaugError

if TYPE_CHECKING:
    from playwright.sync_api import Browser


class Server(NamedTuple):
    url: str
    process: psutil.Process


@contextmanager
def serving(
    script: Path | None = None, flags: Sequence[str] = (), **options: Any
) -> Iterator[Server]:
    """Of `retaug app`, or of another Streamlit script. `options` are those of Popen."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["streamlit", "run", str(script)] if script else ["retaug", "app"]
    if script:  # it lacks the app's settings, without which Streamlit would call other hosts
        command += ["--browser.gatherUsageStats", "false", "--server.address", "localhost"]
    flags = ["--server.port", str(port), "--server.headless", "true", *flags]
    options.setdefault("stdout", subprocess.DEVNULL)
    server = psutil.Popen([sys.executable, "-m", *command, *flags], **options)
    try:
        while not _listens(port):
            if server.poll() is not None:
                raise RetaugError("The server did not start; its message is above.")
            time.sleep(0.02)
        yield Server(f"http://127.0.0.1:{port}", server)
    finally:
        if server.poll() is None:
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        server.wait()


@contextmanager
def chromium() -> Iterator["Browser"]:
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        raise RetaugError("This needs Chromium on PATH, or its path in CHROMIUM.")
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError as error:
        raise RetaugError("This needs Playwright: pip install playwright") from error
    with sync_playwright() as playwright:
        # Without a GPU: WebGL for the map, but no emulated GPU for every frame of every page.
        flags = ["--enable-unsafe-swiftshader", "--disable-gpu-compositing"]
        try:
            yield playwright.chromium.launch(executable_path=path, args=flags)
        except Error as error:
            raise RetaugError(f"Chromium failed: {error.message}") from error


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

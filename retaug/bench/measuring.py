"""Stopwatches, for functions and for commands; and a real server with a real Chromium.

The tests use the server and the browser too.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple
from unittest.mock import patch

import psutil

from retaug.common.errors import RetaugError


@dataclass(frozen=True)
class Measurement:
    name: str
    values: dict[str, float]

    @property
    def text(self) -> str:
        shown = (
            f"{name} {value:,.0f}" if value >= 100 else f"{name} {value:.3g}"
            for name, value in self.values.items()
        )
        return f"{self.name:<56}  " + "  ".join(shown)


class Finished(NamedTuple):
    """A command that has run."""

    seconds: float
    megabytes: float  # resident, at the peak
    code: int
    output: str
    errors: str


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turns(ours: Callable[[], float], theirs: Callable[[], float], rounds: int) -> list[float]:
    """The median of each stopwatch, after a round that only warms up.

    They take turns, so that a busy moment slows both alike.
    """
    pairs = [(ours(), theirs()) for _ in range(rounds + 1)][1:]
    return [median(side) for side in zip(*pairs, strict=True)]


def ratio(name: str, seconds: float, reference: float) -> Measurement:
    return Measurement(
        name, {"seconds": seconds, "reference": reference, "ratio": seconds / reference}
    )


@contextmanager
def empty_workspace() -> Iterator[Path]:
    """A passing workspace, so that nothing is cached, and nothing is left in the user's own."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, RETAUG_HOME=folder):
        yield Path(folder)


def run(*arguments: str | Path, seconds: float = 3600, megabytes: float = 16_000) -> Finished:
    """Runs retaug as a user would, and kills it at either cap."""
    started = time.perf_counter()
    peak = 0.0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        command = [sys.executable, "-m", "retaug", *arguments]
        child = psutil.Popen(command, stdout=output, stderr=errors)
        while child.poll() is None:
            with suppress(psutil.Error):  # it has just ended
                peak = max(peak, child.memory_info().rss / 1e6)
            if peak > megabytes or time.perf_counter() - started > seconds:
                child.kill()
                raise RetaugError(f"retaug {arguments[0]} passed {seconds} s or {megabytes} MB.")
            time.sleep(0.02)
        output.seek(0)
        errors.seek(0)
        elapsed = time.perf_counter() - started
        return Finished(elapsed, peak, child.returncode, output.read(), errors.read())


if TYPE_CHECKING:
    from playwright.sync_api import Browser


class Server(NamedTuple):
    url: str
    process: psutil.Process


@contextmanager
def serving(
    script: Path | None = None, flags: Sequence[str] = (), **options: Any
) -> Iterator[Server]:
    """Runs `retaug app`, or another Streamlit script. `options` are those of Popen."""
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
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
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

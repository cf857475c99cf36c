"""Stopwatches: for two functions side by side, and for a command's time and memory."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple
from unittest.mock import patch

import psutil

from retaug.common.errors import RetaugError


@dataclass(frozen=True)
class Measurement:
    name: str
    values: dict[str, float]

    @property
    def text(self) -> str:
        shown = (f"{n} {v:,.0f}" if v >= 100 else f"{n} {v:.3g}" for n, v in self.values.items())
        return f"{self.name:<56}  " + "  ".join(shown)


class Finished(NamedTuple):
    seconds: float
    megabytes: float  # resident, at the peak
    code: int
    output: str
    errors: str


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turns(own: Callable[[], float], other: Callable[[], float], rounds: int) -> list[float]:
    """Medians. Taking turns lets a busy moment slow both alike; a first round only warms up."""
    pairs = [(own(), other()) for _ in range(rounds + 1)][1:]
    return [median(side) for side in zip(*pairs, strict=True)]


def ratio(name: str, seconds: float, reference: float) -> Measurement:
    return Measurement(
        name, {"seconds": seconds, "reference": reference, "ratio": seconds / reference}
    )


@contextmanager
def empty_workspace() -> Iterator[Path]:
    """So that nothing is cached, and nothing is left in the user's own."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, RETAUG_HOME=folder):
        yield Path(folder)


def run(*arguments: str | Path, seconds: float = 3600, megabytes: float = 16_000) -> Finished:
    """Runs retaug as a user would, and kills it at either cap."""
    started, peak = time.perf_counter(), 0.0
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

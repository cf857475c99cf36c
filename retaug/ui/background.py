"""Work that goes on beside the pages: loading the library, downloads, and slow measurements.

This module is light, since the first page imports it.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import streamlit as st

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.imports import are_imported, import_once
from retaug.common.progress import between_steps

T = TypeVar("T")

# Loading the library

# The large packages that retaug imports on first use. `hub` sees to transformers.
_PACKAGES = ("torch", "pandas", "scipy.stats", "sklearn.linear_model", "plotly.graph_objects")
_HEAD_START = 3  # seconds, in which the first page has the processor to itself


def load_library() -> None:
    """Imports all that the pages need, once, so that no two tabs do so at the same time."""
    import_once(*_library())


def library_is_loaded() -> bool:
    return are_imported(*_library())


@cache
def _library() -> tuple[str, ...]:
    files = sorted(Path(__file__).parent.rglob("[!_]*.py"))
    paths = (file.relative_to(Path(__file__).parents[2]).with_suffix("") for file in files)
    return *_PACKAGES, *(".".join(path.parts) for path in paths)


@cache
def warm_up() -> None:
    """Loads the library and fetches the small encoders, once a server, soon after its first page.

    So one run with a network is enough for all models but those that need the large encoder.
    """
    timer = threading.Timer(_HEAD_START, _load_and_fetch)
    timer.name = "warm-up"
    timer.daemon = True
    timer.start()


def _load_and_fetch() -> None:
    load_library()
    with suppress(RetaugError):  # the page that needs the encoder will report it
        for name in hub.ENCODERS:
            if name != hub.SHARED_ENCODER:
                hub.fetch(name)


# Loading an encoder while a visitor chooses a file

# A file input is clicked whenever its dialog opens. Dragging a file in counts as choosing too.
_CHOOSING = """export default function ({ setTriggerValue }) {
  const listening = new AbortController();
  const tell = () => { listening.abort(); setTriggerValue("chosen", true); };
  const options = { capture: true, signal: listening.signal };
  document.addEventListener("click", ({ target }) => target.type === "file" && tell(), options);
  document.addEventListener("dragenter", tell, options);
  return () => listening.abort();
}"""


@st.fragment
def load_while_choosing(encoder: str, load: Callable[[], object]) -> None:
    """Calls `load` in another thread when a file dialog opens, if that encoder is on disk."""
    listener = st.components.v2.component("choosing_a_file", js=_CHOOSING)
    if listener(key="choosing", on_chosen_change=lambda: None)["chosen"] and hub.is_here(encoder):
        threading.Thread(target=load, name="encoder").start()


# Downloads


class Download:
    """A pretrained model on its way. It goes on when a visitor clicks or leaves."""

    def __init__(self, name: str) -> None:
        self._size = hub.size(name)
        self._bytes_here = 0
        self.future = ThreadPoolExecutor(1).submit(hub.fetch, name, self._note_progress)

    def show(self, text: str) -> None:
        """Shows a progress bar until the download has ended. Raises its error, if it failed."""
        bar = st.empty()
        while not wait([self.future], 0.5).done:
            bar.progress(min(self._bytes_here / self._size, 1), text)
        bar.empty()
        self.future.result()

    def _note_progress(self, bytes_here: int) -> None:
        self._bytes_here = bytes_here


# Slow measurements

_AT_ONCE = 2
PAUSE_AFTER = 6.0  # seconds without being asked for; a live view asks every two
END_AFTER = 120.0  # a browser may let a hidden tab ask only once a minute

_changed = threading.Condition()  # guards the two lists
_waiting: list["Job[Any]"] = []
_running: list["Job[Any]"] = []


class Job(Generic[T]):
    """One piece of work, in a thread of its own. Its result, or its error, arrives in `future`.

    Two jobs run at a time. Between two steps of a slow model, a job gives way to any that has had
    less time, so a quick job never waits for a slow one to end. A job runs only while some page
    keeps asking for it.
    """

    def __init__(self, work: Callable[[], T]) -> None:
        self.future: Future[T] = Future()
        self._asked_at = time.monotonic()
        self._seconds_run = 0.0
        self._turn_began = 0.0
        # No daemon: Python would abort if it ended while this thread is inside torch.
        threading.Thread(target=self._run, args=(work,), daemon=False).start()

    def ask(self) -> None:
        """Says that somebody still waits for this job."""
        with _changed:
            self._asked_at = time.monotonic()
            _changed.notify_all()

    def cancel(self) -> None:
        """Ends this job at its next step."""
        with _changed:
            self.future.cancel()
            _changed.notify_all()

    def _run(self, work: Callable[[], T]) -> None:
        between_steps.set(self._wait_for_turn)
        try:
            self._wait_for_turn()
            result = work()
        except Exception as error:  # it belongs to whoever waits
            self._finish(partial(self.future.set_exception, error))
        else:
            self._finish(partial(self.future.set_result, result))

    def _finish(self, report: Callable[[], None]) -> None:
        with _changed:
            self._end_turn()
            if not self.future.cancelled():
                report()

    def _wait_for_turn(self) -> None:
        with _changed:
            self._end_turn()
            _waiting.append(self)
            try:
                while True:
                    if self._unasked_for() > END_AFTER or not threading.main_thread().is_alive():
                        self.future.cancel()
                    if self.future.cancelled():
                        raise CancelledError
                    if self is _next_in_line():
                        break
                    _changed.wait(1)
            finally:
                _waiting.remove(self)
                _changed.notify_all()
            _running.append(self)
            self._turn_began = time.monotonic()

    def _end_turn(self) -> None:
        if self in _running:
            _running.remove(self)
            self._seconds_run += time.monotonic() - self._turn_began
            _changed.notify_all()

    def _unasked_for(self) -> float:
        return time.monotonic() - self._asked_at


def _next_in_line() -> Job[Any] | None:
    if len(_running) >= _AT_ONCE:
        return None
    wanted = [job for job in _waiting if job._unasked_for() < PAUSE_AFTER]  # noqa: SLF001
    return min(wanted, key=lambda job: job._seconds_run, default=None)  # noqa: SLF001

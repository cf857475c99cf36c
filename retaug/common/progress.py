"""Progress bars and notes, on standard error so that standard output stays parseable."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, TextColumn, track

T = TypeVar("T")
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


def one_line(text: str) -> str:
    """The text on one line, and without anything that a terminal would take for a command."""
    return _CONTROL.sub(" ", text)


def tracked(items: Sequence[T], description: str) -> Iterable[T]:
    return track(
        items, description, console=console, transient=True, disable=not console.is_terminal
    )


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function that takes how many steps are done, and of how many."""
    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(one_line(description))
        yield lambda done, total: bar.update(task, completed=done, total=total)


# A slow model calls this between two answers. It may wait, or raise to end work that nobody wants.
between_steps: ContextVar[Callable[[], None]] = ContextVar("between_steps", default=lambda: None)

# A slow model tells this what it has written so far.
writing: ContextVar[Callable[[str], object]] = ContextVar("writing", default=lambda text: None)


@contextmanager
def streaming(show: Callable[[str], object]) -> Iterator[None]:
    before = writing.set(show)
    try:
        yield
    finally:
        writing.reset(before)

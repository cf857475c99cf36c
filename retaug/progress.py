"""Private. Progress bars, on standard error so that standard output stays parseable."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def tracked(items: Sequence[T], description: str) -> Iterable[T]:
    return track(
        items, description, console=console, transient=True, disable=not console.is_terminal
    )

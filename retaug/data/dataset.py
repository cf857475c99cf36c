"""What every dataset looks like, whichever reader made it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from retaug.data.photos import photo_id, read_photo
from retaug.data.text import text_id
from retaug.files import digest

Task = Literal["caption", "label"]


@dataclass(frozen=True)
class Example:
    id: str
    input: str  # a text, or a photo's file name
    targets: tuple[str, ...]  # captions, or one label
    group: str | None = None  # for example a review's film
    origin: str = ""  # where a user can find it: "line 7", or a file's name


@dataclass(frozen=True)
class Dataset:
    name: str
    train: Sequence[Example]
    validation: Sequence[Example]
    test: Sequence[Example]
    photo_bytes: Callable[[str], bytes] | None = None  # None for texts
    unlabelled: Sequence[str] = field(default=(), repr=False)
    terms: str = ""
    photo_folder: Path | None = None  # of a user's photos

    @property
    def task(self) -> Task:
        return "caption" if self.photo_bytes else "label"

    @cached_property
    def labels(self) -> list[str]:
        return [] if self.photo_bytes else sorted({example.targets[0] for example in self.train})

    @cached_property
    def digest(self) -> str:
        """Covers each split's members and targets, but not how its photos were compressed."""
        splits = (self.train, self.validation, self.test)
        return digest(*(digest(*(digest(e.id, *e.targets) for e in split)) for split in splits))

    def raw(self, example: Example) -> bytes | str:
        return self.photo_bytes(example.input) if self.photo_bytes else example.input

    def photo(self, example: Example) -> Image.Image:
        return read_photo(self.raw(example), example.input)

    def content_id(self, example: Example) -> str:
        """Equal for duplicates, whatever they are called."""
        return photo_id(self.photo(example)) if self.photo_bytes else text_id(example.input)


def families(contents: Sequence[str], groups: Sequence[str | None]) -> NDArray[np.int32]:
    """Numbers examples so that duplicates and members of a group share a number, transitively."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(range(len(contents)))
    for values in (contents, groups):
        first: dict[str, int] = {}
        for row, value in enumerate(values):
            if value is not None:
                joined.merge(first.setdefault(value, row), row)
    numbers: dict[int, int] = {}
    return np.array(
        [numbers.setdefault(joined[row], len(numbers)) for row in range(len(contents))], np.int32
    )


def hold_out(
    examples: Sequence[Example], contents: Sequence[str], fraction: float, *, by_label: bool = False
) -> tuple[list[Example], list[Example]]:
    """Splits into kept and held out, the same way every time, and never through a family.

    `by_label` holds out that fraction of each label, so that a rare one stays on both sides.
    """
    family = families(contents, [example.group for example in examples])
    sizes = np.bincount(family)
    order = np.random.RandomState(0).permutation(len(sizes))  # a stream NumPy promises to keep
    firsts = np.unique(family, return_index=True)[1]
    strata = np.array([examples[row].targets[0] if by_label else "" for row in firsts])
    held = np.zeros(len(sizes), bool)
    for stratum in set(strata):
        members = order[strata[order] == stratum]
        running = np.cumsum(sizes[members])
        enough = int(np.searchsorted(running, fraction * running[-1])) + 1
        held[members[: min(enough, len(members) - 1)]] = True
    return (
        [example for example, out in zip(examples, held[family], strict=True) if not out],
        [example for example, out in zip(examples, held[family], strict=True) if out],
    )

"""What every dataset looks like, whichever reader made it, and how examples are held out."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.common.files import digest

MAX_ENTRIES = 200_000  # of a memory that a user brings
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_BESIDE_SPLIT = ("set", "split", "data", "dataset", "files", "images", "imgs", "photos", "texts")


class TooManyEntries(RetaugError):
    """Ends the reading of a whole folder, where another error would cost only one file."""


def check_entries(count: int) -> None:
    if count > MAX_ENTRIES:
        raise TooManyEntries(f"A memory of your own holds {MAX_ENTRIES:,} entries at most.")


@dataclass(frozen=True)
class Example:
    id: str
    input: str  # a text, code, a digit's pixels, or a photo's file name
    targets: tuple[str, ...]  # captions, or one comment or label
    group: str | None = None  # for example a review's film
    origin: str = ""  # where a user can find it: "line 7", or a file's name


@dataclass(frozen=True)
class Dataset:
    name: str
    train: Sequence[Example]
    validation: Sequence[Example]
    test: Sequence[Example]
    photo_bytes: Callable[[str], bytes] | None = None  # where the inputs are photos
    task: str = field(kw_only=True)  # its name
    has_labels: bool = False  # else its targets are sentences
    unlabelled: Sequence[str] = field(default=(), repr=False)
    terms: str = ""
    photo_folder: Path | None = None  # of a user's photos
    fingerprint: str = ""  # of a user's contents and groups, which can change under the same ids
    own_test: bool = True  # whether the source names the test split
    pooled_from: str = ""  # the digest of the data before their splits were joined

    @cached_property
    def labels(self) -> list[str]:
        return sorted({example.targets[0] for example in self.train}) if self.has_labels else []

    @cached_property
    def digest(self) -> str:
        """A digest of the members and targets, but not of how the photos were compressed."""
        if self.pooled_from:
            return self.pooled_from
        parts = [
            digest(*(digest(example.id, *example.targets) for example in group))
            for group in self.groups
        ]
        if self.fingerprint:
            parts.append(self.fingerprint)
        return digest(*parts)

    @cached_property
    def unseen(self) -> NDArray[np.bool_]:
        """For each test example, whether no training example has its target."""
        known = {example.targets for example in self.train}
        return np.array([example.targets not in known for example in self.test])

    def source(self, example: Example) -> bytes | str:
        return self.photo_bytes(example.input) if self.photo_bytes else example.input

    @property
    def groups(self) -> list[Sequence[Example]]:
        """All its examples, as the digest covers them."""
        return list(self.splits.values())

    @property
    def splits(self) -> dict[str, Sequence[Example]]:
        return {"train": self.train, "validation": self.validation, "test": self.test}


def split_in(name: str) -> str | None:
    """The split that a name stands for: 20news-train or captions_val2017.json, not test track."""
    stem, extensions = re.subn(r"\.([a-z]+|bz2)$", "", name.lower())
    words = [word for word in re.findall("[a-z]+", stem) if word not in _BESIDE_SPLIT]
    if not extensions:  # a folder may be a class's: train_station, blood test
        is_phrase = " " in name and len(words) > 1
        words = [] if is_phrase else words[-1:]
    splits = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None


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
    labels_of: dict[int, Counter[str]] = defaultdict(Counter)  # by family
    total = Counter[str]()
    for number, example in zip(family.tolist(), examples, strict=True):
        label = example.targets[0] if by_label else ""
        labels_of[number][label] += 1
        total[label] += 1

    taken = Counter[str]()
    is_held = np.zeros(len(labels_of), bool)  # by family
    for number in np.random.RandomState(0).permutation(len(labels_of)):  # a stream NumPy keeps
        labels = labels_of[number]
        wanted = sum(n for label, n in labels.items() if taken[label] < fraction * total[label])
        fits = labels.total() <= max(1, fraction * len(examples))
        leaves_some = all(taken[label] + n < total[label] for label, n in labels.items())
        if 2 * wanted >= labels.total() and fits and leaves_some:
            taken.update(labels)
            is_held[number] = True
    return list(compress(examples, ~is_held[family])), list(compress(examples, is_held[family]))

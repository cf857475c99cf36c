"""A whole split, encoded and looked up in the memory: what training and evaluation run on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retaug.data.dataset import Dataset, Example
from retaug.retrieval.features import Features
from retaug.retrieval.memory import Memory

_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Split:
    examples: Sequence[Example]
    features: Features
    neighbors: NDArray[np.int64]  # each example's row in the memory
    distances: NDArray[np.float32]


def look_up(
    dataset: Dataset, examples: Sequence[Example], memory: Memory, *, groups: bool = True
) -> Split:
    features = Features(dataset, examples, memory.encoder)
    names = [e.id if e.id in memory.rows else dataset.content_id(e) for e in examples]
    parts = (slice(start, start + _AT_ONCE) for start in range(0, len(names), _AT_ONCE))
    found = [memory.search(features.keys(part), 1, names[part], groups=groups) for part in parts]
    distances, rows = map(np.concatenate, zip(*found, strict=True))
    return Split(examples, features, rows[:, 0], distances[:, 0])

"""A whole split, encoded and looked up in the memory: what training and evaluation run on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retaug.data.dataset import Dataset, Example
from retaug.retrieval.features import Features
from retaug.retrieval.memory import Memory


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
    distances, rows = memory.search(features.keys(), 1, names, groups=groups)
    return Split(examples, features, rows[:, 0], distances[:, 0])

"""A whole split, encoded and looked up in the memory: what training and evaluation run on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retaug.data.dataset import Dataset, Example
from retaug.memory.features import Features
from retaug.memory.memory import Memory

_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Split:
    examples: Sequence[Example]
    features: Features
    neighbors: NDArray[np.int64]  # (examples, k): rows in the memory, nearest first
    distances: NDArray[np.float32]  # to the nearest


def look_up(
    dataset: Dataset, examples: Sequence[Example], memory: Memory, k: int = 1, groups: bool = True
) -> Split:
    if not len(memory):  # digits have none
        nowhere = np.empty((len(examples), 0), np.int64)
        return Split(examples, Features(dataset, [], ""), nowhere, np.empty(0, np.float32))
    features = Features(dataset, examples, memory.encoder)
    names = [e.id if e.id in memory.rows else dataset.content_id(e) for e in examples]
    found = []
    for part in (slice(start, start + _AT_ONCE) for start in range(0, len(names), _AT_ONCE)):
        keys = memory.queries(features.keys(part), [e.input for e in examples[part]], names[part])
        found.append(memory.search(keys, k, names[part], groups=groups))
    fewest = min(rows.shape[1] for _, rows in found)  # in a small memory, parts may differ
    rows = np.concatenate([rows[:, :fewest] for _, rows in found])
    return Split(examples, features, rows, np.concatenate([near[:, 0] for near, _ in found]))

"""A dataset's stored memory without any model, and where its entries lie on the stored map."""

import numpy as np

from retaug.analysis.projections import Points, place
from retaug.retrieval.memory import Memory
from retaug.store.arrays import load_arrays
from retaug.store.checkpoints import load_shared
from retaug.store.collections import Collection

_PLACED_BY = 10  # neighbors


def has_map(collection: Collection) -> bool:
    return collection.per_encoder("map").is_file()


def stored_memory(collection: Collection) -> Memory:
    """The memory that all models of a collection share."""
    return load_shared(collection).memory


def map_points(collection: Collection, memory: Memory) -> Points:
    """(entries, 2): the stored points. An entry that has none is placed beside its neighbors."""
    stored = stored_memory(collection)
    columns, _ = load_arrays(collection.per_encoder("map"))
    mapped = columns["points"].astype(np.float32)
    rows = np.array([stored.rows.get(name, -1) for name in memory.ids])
    points = mapped[rows]
    unmapped = np.flatnonzero(rows < 0)
    if len(unmapped):
        distances, nearest = stored.search(memory.keys[unmapped], _PLACED_BY, [""] * len(unmapped))
        points[unmapped] = [
            place(mapped[near], apart) for near, apart in zip(nearest, distances, strict=True)
        ]
    return np.asarray(points)

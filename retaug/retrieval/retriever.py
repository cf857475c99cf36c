"""Finds an input's neighbors in a memory. It knows nothing of what reads them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.retrieval.packed import Vectors

if TYPE_CHECKING:  # it imports torch
    from retaug.retrieval.memory import Memory

_ABOUT_AS_NEAR = 0.05


@dataclass(frozen=True)
class Neighbor:
    """A training example, and how far its key is from the input's."""

    id: str
    distance: float
    label: str | None = None
    used: bool = False
    share: float | None = None  # its part of the retrieved share; for a caption, the mean


class Query(NamedTuple):
    key: Vectors  # in the memory's space
    name: str  # the input's id or content id, so that it never retrieves itself


class Nearest(NamedTuple):
    """Each is (queries, k), nearest first."""

    distances: Vectors
    rows: NDArray[np.int64]
    read: NDArray[np.int64]  # the rows again, or with the user's own entries first, padded with -1


def is_matched(memory: "Memory") -> bool:
    """Whether it has entries of the user's that are read only for a photo that they match. A memory
    of nothing but the user's photos is a training set instead: its nearest are always read."""
    added = memory.added
    if added is None or not added.any():
        return False
    return not (added.all() and memory.catalog.is_photo(memory.ids[0]))


@dataclass(frozen=True, eq=False)
class Retriever:
    memory: "Memory"
    k: int = 1  # how many neighbors are read, unless more or fewer are asked for
    exclude_group: bool = True
    reach: float | None = None  # a user's own entries are read alone if one is this near
    far_distance: float | None = None  # nearly all validation inputs are less remote
    photo_reach: float | None = None  # with this, they are read beside the others instead

    def queries(self, encoded: Vectors, texts: Sequence[str], names: Sequence[str]) -> list[Query]:
        """`encoded` holds the encoder's keys."""
        return list(map(Query, self.memory.queries(encoded, texts, names), names))

    def nearest(self, queries: Sequence[Query], k: int) -> Nearest:
        keys, names = np.stack([query.key for query in queries]), [query.name for query in queries]
        distances, rows = self.memory.search(keys, k, names, groups=self.exclude_group)
        read, matching = rows.copy(), self.photo_reach and is_matched(self.memory)
        for query, own in zip(queries, read, strict=True):
            chosen = (self._matching(query, len(own)) if matching else self._added(query))[
                : len(own)
            ]
            if matching or len(chosen):
                own[:] = np.pad(chosen, (0, len(own) - len(chosen)), constant_values=-1)
        return Nearest(distances, rows, read)

    def random(self, name: str, k: int, seed: int = 0) -> list[int]:
        """Distinct entries that the input may retrieve. Each input has a draw of its own."""
        barred, size = self.memory.barred(name), len(self.memory)
        drawn = random.Random(f"{seed} {name}").sample(range(size), min(k + barred.sum(), size))
        return [row for row in drawn if not barred[row]][:k]

    def neighbors(self, query: Query, rows: list[int], used: bool = False) -> list[Neighbor]:
        memory = self.memory
        distances = np.linalg.norm(memory.keys[rows] - query.key, axis=1).tolist()
        return [
            Neighbor(memory.ids[row], distance, memory.label(row), used)
            for row, distance in zip(rows, distances, strict=True)
        ]

    def _matching(self, query: Query, k: int) -> NDArray[np.int64]:
        """The user's entries that match, and then any shipped ones, which bring the scene. One
        that does not match is never read, or its name might land on the wrong photo."""
        memory = self.memory
        assert memory.added is not None and self.reach and self.photo_reach
        own = np.flatnonzero(~memory.barred(query.name) & memory.added)
        distances = np.linalg.norm(memory.keys[own] - query.key, axis=1)
        matched, limit = list[int](), max(self.reach, self.photo_reach)
        for distance, row in sorted(zip(distances.tolist(), own.tolist(), strict=True)):
            if distance > limit or len(matched) == max(k // 2, 1):
                break
            # Any two photos are nearer to each other than a photo is to a sentence.
            if distance <= (
                self.photo_reach if memory.catalog.is_photo(memory.ids[row]) else self.reach
            ):
                matched.append(row)
                limit = min(limit, distance + _ABOUT_AS_NEAR)
        enough = k + len(own)  # even if all the user's come first
        rows = memory.search(query.key[None], enough, [query.name], groups=self.exclude_group)[1][0]
        return np.array([*matched, *rows[~memory.added[rows]][:k]], np.int64)

    def _added(self, query: Query) -> NDArray[np.int64]:
        """The user's own entries that fit best, nearest first; none if none is within reach."""
        memory = self.memory
        if not self.reach or memory.added is None:
            return np.empty(0, np.int64)
        rows = np.flatnonzero(~memory.barred(query.name) & memory.added)
        distances = np.linalg.norm(memory.keys[rows] - query.key, axis=1)
        near = distances <= min(self.reach, distances.min(initial=np.inf) + _ABOUT_AS_NEAR)
        return np.asarray(rows[near][np.argsort(distances[near], kind="stable")])

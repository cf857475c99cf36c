"""Finds an input's neighbors in a memory. It knows nothing of what reads them."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.retrieval.catalog import Content
from retaug.retrieval.packed import Vectors

if TYPE_CHECKING:  # it imports torch
    from retaug.retrieval.memory import Memory


@dataclass(frozen=True)
class Neighbor:
    """A training example, and how far its key is from the input's."""

    id: str
    distance: float
    label: str | None = None
    used: bool = False
    share: float | None = None  # its part of the retrieved share; for a caption, the mean
    # Finds the entry for an id. It is asked only on demand, since it may have to open a dataset.
    look_up: Callable[[str], Content] = field(default=Content, repr=False, compare=False)

    @property
    def text(self) -> str:
        """The review, passage, code or first caption; or what describes it without its dataset."""
        entry = self.look_up(self.id)
        return entry.text or next(iter(entry.captions), entry.words)

    def to_dict(self) -> dict[str, object]:
        fields = {name: value for name, value in vars(self).items() if name != "look_up"}
        return {name: value for name, value in fields.items() if value is not None}


class Query(NamedTuple):
    key: Vectors  # in the memory's space
    name: str  # the input's id or content id, so that it never retrieves itself


class Nearest(NamedTuple):
    """What a search found. Each field is (queries, k), nearest first."""

    distances: Vectors
    rows: NDArray[np.int64]
    read: NDArray[np.int64]  # the rows again, unless a subclass chooses others; padded with -1


@dataclass(frozen=True, eq=False)
class Retriever:
    memory: "Memory"
    k: int = 1  # how many neighbors are read, unless more or fewer are asked for
    exclude_group: bool = True
    far_distance: float | None = None  # nearly all validation inputs are less remote

    def queries(self, encoded: Vectors, texts: Sequence[str], names: Sequence[str]) -> list[Query]:
        """A query for each input, from the encoder's keys in `encoded`."""
        return list(map(Query, self.memory.queries(encoded, texts, names), names))

    def nearest(self, queries: Sequence[Query], k: int) -> Nearest:
        keys = np.stack([query.key for query in queries])
        names = [query.name for query in queries]
        distances, rows = self.memory.search(keys, k, names, groups=self.exclude_group)
        return Nearest(distances, rows, read=rows)

    def random(self, name: str, k: int, seed: int = 0) -> list[int]:
        """Distinct entries that the input may retrieve. Each input has a draw of its own."""
        barred = self.memory.barred(name)
        size = len(self.memory)
        drawn = random.Random(f"{seed} {name}").sample(range(size), min(k + barred.sum(), size))
        return [row for row in drawn if not barred[row]][:k]

    def neighbors(self, query: Query, rows: list[int], used: bool = False) -> list[Neighbor]:
        memory = self.memory
        distances = np.linalg.norm(memory.keys[rows] - query.key, axis=1).tolist()
        return [
            Neighbor(memory.ids[row], distance, memory.label(row), used)
            for row, distance in zip(rows, distances, strict=True)
        ]

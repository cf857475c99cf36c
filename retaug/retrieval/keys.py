"""A memory's keys: found by row, or by nearness. Those left on disk are searched by index."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from retaug.retrieval import search
from retaug.retrieval.index import Index
from retaug.retrieval.packed import Matrix, Packed
from retaug.retrieval.search import Found, merged, nearest

LARGE = 100_000  # from this many entries, a stored memory stays on disk, and gets an index


@dataclass(frozen=True, eq=False)
class Keys:
    stored: Matrix

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    def __getitem__(self, rows: Any) -> NDArray[np.float32]:
        return self.stored[rows]

    def nearest(self, queries: NDArray[np.float32], k: int) -> Found:
        if isinstance(self.stored, Packed) and search.WITH_FAISS:
            return self._index.nearest(queries, k)
        if len(queries) == 1 and isinstance(self.stored, np.ndarray):
            return self._nearest_one(self.stored, queries[0], k)
        return nearest(queries, self.stored, k)

    def _nearest_one(self, keys: NDArray[np.float32], query: NDArray[np.float32], k: int) -> Found:
        """FAISS gives one query one core; a matrix product uses all, and picks the candidates."""
        ranks = self._squares.addmv(torch.from_numpy(keys), torch.tensor(query), alpha=-2)
        rows = ranks.topk(min(k, len(keys)), largest=False).indices.sort().values.numpy()
        return merged([(np.linalg.norm(keys[rows] - query, axis=1)[None], rows[None])], k)

    @cached_property
    def _squares(self) -> torch.Tensor:
        return torch.from_numpy(np.einsum("ij,ij->i", self.stored[:], self.stored[:]))

    @cached_property
    def _index(self) -> Index:
        return Index(self.stored)


@dataclass(frozen=True, eq=False)
class Extended:
    """A table with more rows at its end, and no copy of it."""

    base: "Matrix | Extended | Keys"
    added: NDArray[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.base.shape[0] + len(self.added), self.base.shape[1]

    def __getitem__(self, rows: Any) -> NDArray[np.float32]:
        asked = np.arange(self.shape[0])[rows] if isinstance(rows, slice) else rows
        places, old = np.atleast_1d(asked), self.base.shape[0]
        found = self.base[np.minimum(places, old - 1)]
        found[places >= old] = self.added[places[places >= old] - old]
        return found.reshape(*np.shape(asked), self.shape[1])


@dataclass(frozen=True, eq=False)
class EditedKeys(Keys):
    """Lies over the keys that all visitors share, and copies none. `stored` are the added ones."""

    base: Keys
    kept: NDArray[np.int64]  # for each row, its place among the base's keys and then the added

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.kept), self.base.shape[1]

    def __getitem__(self, rows: Any) -> NDArray[np.float32]:
        return Extended(self.base, self.stored[:])[self.kept[rows]]

    def nearest(self, queries: NDArray[np.float32], k: int) -> Found:
        old = self.base.shape[0]
        row_at = np.full(old + len(self.stored), -1)
        row_at[self.kept] = np.arange(len(self.kept))
        enough = k + len(row_at) - len(self.kept)  # even if all that were removed come first
        distances, added = nearest(queries, self.stored, enough)
        both = [self.base.nearest(queries, enough), (distances, added + old)]
        distances, places = merged(both, enough)
        distances[row_at[places] < 0] = np.inf
        return merged([(distances, row_at[places])], min(k, len(self.kept)))

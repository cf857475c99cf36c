"""A memory's keys, and the search for the nearest ones by Euclidean distance.

The search is exact, unless a memory is so large that it stays on disk. That one gets an index of
FAISS's inverted lists, made on first use and kept in the workspace's cache. An index is never part
of a checkpoint, so no index file from elsewhere is ever opened.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.common.files import atomic, digest, lock, workspace
from retaug.common.progress import console
from retaug.retrieval.packed import Matrix, Packed

Found = tuple[NDArray[np.float32], NDArray[np.int64]]  # distances, rows; (queries, k) each
# faiss and torch each bring an OpenMP runtime, and on macOS the two crash the process.
WITH_FAISS = sys.platform != "darwin"
_BLOCK = 32_768  # rows that are at 32 bits at once


def nearest(queries: NDArray[np.float32], keys: Matrix, k: int) -> Found:
    """The `k` nearest keys of each query, nearest first; fewer if there are fewer keys."""
    search = _with_faiss if WITH_FAISS else _with_torch
    hits = (np.empty((len(queries), 0), np.float32), np.empty((len(queries), 0), np.int64))
    for start, block in blocks(keys):
        distances, rows = search(queries, block, min(k, len(block)))
        hits = merged([hits, (distances, rows + start)], k)
    return hits


def blocks(keys: Matrix) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """The keys in blocks, each with the number of its first row."""
    return ((start, keys[start : start + _BLOCK]) for start in range(0, len(keys), _BLOCK))


def merged(parts: Sequence[Found], k: int) -> Found:
    """The `k` nearest of all that several searches found."""
    distances, rows = (np.concatenate(side, axis=1) for side in zip(*parts, strict=True))
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)


def _with_faiss(queries: NDArray[np.float32], keys: NDArray[np.float32], k: int) -> Found:
    import faiss

    squared, rows = faiss.knn(queries, keys, k)
    return np.sqrt(np.maximum(squared, 0)), rows


def _with_torch(queries: NDArray[np.float32], keys: NDArray[np.float32], k: int) -> Found:
    nearest_k = torch.cdist(torch.from_numpy(queries), torch.from_numpy(keys)).topk(
        k, largest=False
    )
    return nearest_k.values.numpy(), nearest_k.indices.numpy()


_RECALL = 0.98
_NEIGHBORS = 10
_TRIAL_QUERIES = 300
_SAMPLES_A_LIST = 40  # the fewest with which FAISS clusters without a warning


class Index:
    def __init__(self, keys: Matrix) -> None:
        self._lists = _cached(keys) if isinstance(keys, Packed) else _built(keys)

    def nearest(self, queries: NDArray[np.float32], k: int) -> Found:
        import faiss

        squared, rows = self._lists.search(queries, min(k, self._lists.ntotal))
        if (short := (rows < 0).any(1)).any():  # the nearest lists held fewer than k keys
            everywhere = faiss.SearchParametersIVF(nprobe=self._lists.nlist)
            hits = self._lists.search(queries[short], rows.shape[1], params=everywhere)
            squared[short], rows[short] = hits
        return np.sqrt(np.maximum(squared, 0)), rows


def _cached(keys: Packed) -> Any:
    import faiss

    # Each row's range, as two floats, tells one memory from another without reading it all.
    name = digest(str(keys.shape), keys.low.tobytes(), keys.step.tobytes())
    path = workspace() / "cache" / "indexes" / f"{name}.faiss"
    with lock(path):
        if not path.is_file():
            _write(_built(keys), path)
    try:
        return faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC)
    except RuntimeError as error:
        raise RetaugError(f"{path} is damaged; delete it, and it is made anew.") from error


def _built(keys: Matrix) -> Any:
    import faiss

    console.print(f"Indexing {len(keys):,} keys")
    count = max(1, min(2 * math.isqrt(len(keys)), len(keys) // _SAMPLES_A_LIST))
    order = np.random.default_rng(0).permutation(len(keys))
    lists = faiss.index_factory(keys.shape[1], f"IVF{count},SQfp16")
    lists.train(keys[np.sort(order[: count * _SAMPLES_A_LIST])])
    for _, block in blocks(keys):
        lists.add(block)
    _probe_enough(lists, keys, keys[order[-_TRIAL_QUERIES:]])
    return lists


def _probe_enough(lists: Any, keys: Matrix, queries: NDArray[np.float32]) -> None:
    """How many lists a search must read depends on how the keys cluster, so it is measured."""
    true = nearest(queries, keys, _NEIGHBORS + 1)[0]  # the first is the query itself
    # By distance, since duplicates tie; the margin allows for the index's 16 bits.
    reach = (1.001 * true[:, -1:] + 0.001 * true.mean()) ** 2
    while lists.nprobe < lists.nlist:
        if np.mean(lists.search(queries, _NEIGHBORS + 1)[0][:, 1:] <= reach) >= _RECALL:
            break
        lists.nprobe = min(math.ceil(1.5 * lists.nprobe), lists.nlist)


def _write(lists: Any, path: Path) -> None:
    import faiss

    # Through Python, so that a full disk is an OSError like any other.
    with atomic(path) as draft, draft.open("wb") as file:
        faiss.write_index(lists, faiss.PyCallbackIOWriter(file.write))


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
        if isinstance(self.stored, Packed) and WITH_FAISS:
            return self._index.nearest(queries, k)
        if len(queries) == 1 and isinstance(self.stored, np.ndarray):
            return self._nearest_one(self.stored, queries[0], k)
        return nearest(queries, self.stored, k)

    def _nearest_one(self, keys: NDArray[np.float32], query: NDArray[np.float32], k: int) -> Found:
        """The nearest keys of a single query.

        FAISS gives one query one core; a matrix product uses all, and picks the candidates.
        """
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
        places = np.atleast_1d(asked)
        old = self.base.shape[0]
        table = self.base[np.minimum(places, old - 1)]
        table[places >= old] = self.added[places[places >= old] - old]
        return table.reshape(*np.shape(asked), self.shape[1])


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

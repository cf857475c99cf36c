"""Approximate search among very many keys, with FAISS's inverted lists.

A stored memory's index is made on first use, and mapped from the workspace's cache. It is never
part of a checkpoint, so no index file from elsewhere is ever opened.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug.errors import RetaugError
from retaug.files import atomic, digest, lock
from retaug.folders import workspace
from retaug.progress import console
from retaug.retrieval.packed import Matrix, Packed
from retaug.retrieval.search import Found, blocks, nearest

_RECALL, _NEIGHBORS, _TRIAL_QUERIES = 0.98, 10, 300
_SAMPLES_A_LIST = 40  # the fewest with which FAISS clusters without a warning


class Index:
    def __init__(self, keys: Matrix) -> None:
        self._lists = _cached(keys) if isinstance(keys, Packed) else _built(keys)

    def nearest(self, queries: NDArray[np.float32], k: int) -> Found:
        import faiss

        squared, rows = self._lists.search(queries, min(k, self._lists.ntotal))
        if (short := (rows < 0).any(1)).any():  # the nearest lists held fewer than k keys
            everywhere = faiss.SearchParametersIVF(nprobe=self._lists.nlist)
            found = self._lists.search(queries[short], rows.shape[1], params=everywhere)
            squared[short], rows[short] = found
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

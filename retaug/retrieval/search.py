"""Exact nearest keys by Euclidean distance."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from retaug.retrieval.packed import Matrix

Found = tuple[NDArray[np.float32], NDArray[np.int64]]  # distances, rows; (queries, k) each
# faiss and torch each bring an OpenMP runtime, and on macOS the two crash the process.
WITH_FAISS = sys.platform != "darwin"
_BLOCK = 32_768  # rows that are at 32 bits at once


def nearest(queries: NDArray[np.float32], keys: Matrix, k: int) -> Found:
    """Nearest first. Gives fewer than `k` columns if there are fewer keys."""
    search = _with_faiss if WITH_FAISS else _with_torch
    found = (np.empty((len(queries), 0), np.float32), np.empty((len(queries), 0), np.int64))
    for start, block in blocks(keys):
        distances, rows = search(queries, block, min(k, len(block)))
        found = merged([found, (distances, rows + start)], k)
    return found


def blocks(keys: Matrix) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Each with the number of its first row."""
    return ((start, keys[start : start + _BLOCK]) for start in range(0, len(keys), _BLOCK))


def merged(parts: Sequence[Found], k: int) -> Found:
    distances, rows = (np.concatenate(side, axis=1) for side in zip(*parts, strict=True))
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)


def _with_faiss(queries: NDArray[np.float32], keys: NDArray[np.float32], k: int) -> Found:
    import faiss

    squared, rows = faiss.knn(queries, keys, k)
    return np.sqrt(np.maximum(squared, 0)), rows


def _with_torch(queries: NDArray[np.float32], keys: NDArray[np.float32], k: int) -> Found:
    found = torch.cdist(torch.from_numpy(queries), torch.from_numpy(keys)).topk(k, largest=False)
    return found.values.numpy(), found.indices.numpy()

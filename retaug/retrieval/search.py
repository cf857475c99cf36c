"""Exact nearest keys by Euclidean distance."""

import sys

import numpy as np
import torch
from numpy.typing import NDArray

Found = tuple[NDArray[np.float32], NDArray[np.int64]]  # distances, rows; (queries, k) each


def nearest(queries: NDArray[np.float32], keys: NDArray[np.float32], k: int) -> Found:
    """Nearest first. Gives fewer than `k` columns if there are fewer keys."""
    # faiss and torch each bring an OpenMP runtime, and on macOS the two crash the process.
    search = _with_torch if sys.platform == "darwin" else _with_faiss
    return search(queries, keys, min(k, len(keys)))


def _with_faiss(queries: NDArray[np.float32], keys: NDArray[np.float32], k: int) -> Found:
    import faiss

    squared, rows = faiss.knn(queries, keys, k)
    return np.sqrt(np.maximum(squared, 0)), rows


def _with_torch(queries: NDArray[np.float32], keys: NDArray[np.float32], k: int) -> Found:
    found = torch.cdist(torch.from_numpy(queries), torch.from_numpy(keys)).topk(k, largest=False)
    return found.values.numpy(), found.indices.numpy()

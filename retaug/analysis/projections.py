"""Maps of vectors in two dimensions: PCA, t-SNE and UMAP.

UMAP runs in a process of its own, since it imports slowly and two calls at once can crash.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.retrieval.packed import Matrix

Points = NDArray[np.float32]
FEWEST_POINTS = 100  # for t-SNE and UMAP; on fewer they fail, or show only noise
_MOST_FOR_UMAP = 30_000
_UMAP_DIMENSIONS = 50  # to which PCA reduces the vectors first
_UMAP_NEIGHBORS = 15


def pca(vectors: Points, dimensions: int = 2) -> Points:
    return _principal(vectors, dimensions)(vectors)


def turned(points: Points, like: Points) -> Points:
    """A map, rotated or mirrored but not scaled, to match another map of the same things."""
    from scipy.linalg import orthogonal_procrustes

    return np.asarray(points @ orthogonal_procrustes(points, like)[0], np.float32)


def tsne(vectors: Points) -> Points:
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(vectors) - 1) / 3)  # it weighs three times as many neighbors
    mapper = TSNE(perplexity=perplexity, max_iter=500, random_state=0)
    return np.asarray(mapper.fit_transform(vectors), np.float32)


def umaps(sets: Sequence[Points]) -> list[Points]:
    """A UMAP of each set of vectors, all in one process, since that takes long to start."""
    return _umap_in_subprocess([pca(vectors, _UMAP_DIMENSIONS) for vectors in sets])


def umap(vectors: Matrix) -> Points:
    """UMAP, or PCA for a handful of points. Of very many, it maps some and places the rest."""
    from retaug.retrieval.keys import blocks, nearest

    if len(vectors) < FEWEST_POINTS:
        return pca(vectors[:])
    drawn = np.random.default_rng(0).permutation(len(vectors))[:_MOST_FOR_UMAP]
    sample = vectors[np.sort(drawn)]
    reduce = _principal(sample, _UMAP_DIMENSIONS)
    reduced = reduce(sample)
    (points,) = _umap_in_subprocess([reduced])
    if len(sample) == len(vectors):
        return points
    placed: list[Points] = []
    for _, block in blocks(vectors):
        distances, rows = nearest(reduce(block), reduced, _UMAP_NEIGHBORS)
        placed += map(place, points[rows], distances)
    return np.array(placed)


def _principal(vectors: Points, dimensions: int) -> Callable[[Points], Points]:
    """The projection on the first principal axes of `vectors`."""
    from sklearn.decomposition import PCA

    with np.errstate(divide="ignore", invalid="ignore"):  # equal points have no variance to share
        fitted = PCA(min(dimensions, *vectors.shape), random_state=0).fit(vectors)
    padding = [(0, 0), (0, dimensions - fitted.n_components_)]
    return lambda others: np.pad(fitted.transform(others), padding).astype(np.float32)


def _umap_in_subprocess(sets: Sequence[Points]) -> list[Points]:
    from retaug.retrieval.keys import nearest

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.npz") for number in range(len(sets))]
        for path, vectors in zip(paths, sets, strict=True):
            # UMAP's own search takes a minute just to compile.
            distances, rows = nearest(vectors, vectors, _UMAP_NEIGHBORS)
            np.savez(path, vectors=vectors, rows=rows, distances=distances)
        done = subprocess.run([sys.executable, "-m", __name__, *paths], capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise RetaugError(f"UMAP failed ({cause}); run the same command again to retry.")
        return [np.asarray(np.load(path.with_suffix(".npy")), np.float32) for path in paths]


def place(points: Points, distances: NDArray[np.floating]) -> Points:
    """Where a new input goes on a finished map, given its neighbors' points and distances.

    Their plain mean could fall between two clusters, so only the most central one and those
    beside it count.
    """
    weights = ((distances.min() + 1e-9) / (distances + 1e-9)) ** 8
    apart = np.linalg.norm(points[:, None] - points, axis=-1)
    close = np.argsort(apart[np.argmin(apart @ weights)])[:3]
    return np.asarray(np.average(points[close], axis=0, weights=weights[close] + 1e-12), np.float32)


if __name__ == "__main__":
    from umap import UMAP

    for argument in sys.argv[1:]:
        given = np.load(argument)
        graph = given["rows"], given["distances"]
        mapper = UMAP(n_neighbors=_UMAP_NEIGHBORS, random_state=0, precomputed_knn=graph)
        np.save(Path(argument).with_suffix(".npy"), mapper.fit_transform(given["vectors"]))

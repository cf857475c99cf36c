"""2-D maps. UMAP gets its own process: it imports slowly, and two calls at once can crash."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from retaug.errors import RetaugError

Points = NDArray[np.float32]
_FEWEST_FOR_UMAP = 100  # on fewer it fails, or shows only noise
_UMAP_DIMENSIONS = 50


def pca(vectors: Points, dimensions: int = 2) -> Points:
    centered = vectors - vectors.mean(0)
    few = len(centered) < centered.shape[1]  # then the tall decomposition is the cheaper one
    axes = np.linalg.svd(centered if few else centered.T @ centered, full_matrices=False).Vh
    points = centered @ axes[:dimensions].T
    return np.pad(points, [(0, 0), (0, dimensions - points.shape[1])]).astype(np.float32)


def umap(vectors: Points) -> Points:
    """Falls back on PCA for a handful of points."""
    if len(vectors) < _FEWEST_FOR_UMAP:
        return pca(vectors)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "points.npy"
        np.save(path, pca(vectors, _UMAP_DIMENSIONS))
        done = subprocess.run([sys.executable, "-m", __name__, path], capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise RetaugError(f"UMAP failed ({cause}); run the same command again to retry.")
        return np.asarray(np.load(path), np.float32)


def place(points: Points, distances: NDArray[np.floating]) -> Points:
    """Where a new input goes on a finished map, given its neighbors' points and distances."""
    weights = (distances.min() + 1e-9) ** 8 / (distances + 1e-9) ** 8  # stays near the nearest
    return np.asarray(np.average(points, axis=0, weights=weights), np.float32)


if __name__ == "__main__":
    from umap import UMAP

    np.save(sys.argv[1], UMAP(random_state=0).fit_transform(np.load(sys.argv[1])))

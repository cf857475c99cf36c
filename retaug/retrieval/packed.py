"""A matrix at 8 bits, with a range for each row: x = low + step * levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK = 4096  # rows that are rounded at once

Vectors = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Packed:
    """Restores only the rows that are asked for."""

    low: NDArray[np.float32]  # (rows, 1)
    step: NDArray[np.float32]
    levels: NDArray[np.uint8]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.levels.shape

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, rows: Any) -> NDArray[np.float32]:
        restored: NDArray[np.float32] = self.step[rows] * self.levels[rows]
        restored += self.low[rows]
        return restored


Matrix = NDArray[np.float32] | Packed


def pack(matrix: NDArray[np.float32]) -> Packed:
    low = matrix.min(1, keepdims=True)
    step = np.maximum(matrix.max(1, keepdims=True) - low, 1e-12) / 255
    levels = np.empty(matrix.shape, np.uint8)
    for rows in (slice(start, start + _BLOCK) for start in range(0, len(matrix), _BLOCK)):
        levels[rows] = np.rint((matrix[rows] - low[rows]) / step[rows])
    return Packed(low, step, levels)


def unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))

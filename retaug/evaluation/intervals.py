"""Percentile bootstrap intervals, seeded so that a figure is the same every time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]


class Interval(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def bootstrap(statistic: Callable[[Rows], float], examples: int, resamples: int = 1000) -> Interval:
    """`statistic` is computed on the rows it is given, so pairs stay together."""
    random = np.random.default_rng(0)
    draws = [statistic(random.integers(examples, size=examples)) for _ in range(resamples)]
    low, high = np.percentile(draws, [2.5, 97.5])
    return Interval(float(statistic(np.arange(examples))), float(low), float(high))


def mean_interval(values: NDArray[np.floating]) -> Interval:
    return bootstrap(lambda rows: float(values[rows].mean(dtype=np.float64)), len(values))

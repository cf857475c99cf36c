"""95% intervals, and the one rule by which a difference counts.

Two sets of answers to the same examples are compared in pairs: the examples are resampled, and
both sides are scored on each sample. The difference is clear if its interval leaves out zero.
The bootstrap is seeded, so that a figure is the same every time.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.evaluation.metrics import LOWER_IS_BETTER, Columns, score

Rows = NDArray[np.int64]
Verdict = Literal["better", "worse", "too close to call"]
_NORMAL_95 = 1.96


class Interval(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def leaves_out_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


def bootstrap(statistic: Callable[[Rows], float], examples: int, resamples: int = 1000) -> Interval:
    """The percentile interval of `statistic`, which is given the rows of each sample."""
    random = np.random.default_rng(0)
    draws = [statistic(random.integers(examples, size=examples)) for _ in range(resamples)]
    low, high = np.percentile(draws, [2.5, 97.5])
    return Interval(float(statistic(np.arange(examples))), float(low), float(high))


def mean_interval(values: NDArray[np.floating]) -> Interval:
    return bootstrap(lambda rows: float(values[rows].mean(dtype=np.float64)), len(values))


def score_interval(metric: str, columns: Columns) -> Interval:
    return bootstrap(lambda rows: score(metric, columns, rows), _examples(columns))


def paired_difference(metric: str, first: Sequence[Columns], second: Sequence[Columns]) -> Interval:
    """The second side's score minus the first's. A side is the mean of one or more seeds."""

    def mean(seeds: Sequence[Columns], rows: Rows) -> float:
        return sum(score(metric, columns, rows) for columns in seeds) / len(seeds)

    return bootstrap(lambda rows: mean(second, rows) - mean(first, rows), _examples(first[0]))


def with_seed_spread(difference: Interval, sides: Sequence[Sequence[float]]) -> Interval:
    """A difference of means over seeds, widened by the luck of training.

    `sides` has the seeds' scores for each side that was trained. Their pooled variance is added to
    that of the test sample, and the interval comes from Student's t.
    """
    from scipy.special import stdtrit

    freedom = sum(len(scores) - 1 for scores in sides)
    pooled = sum(float(np.var(scores)) * len(scores) for scores in sides) / freedom
    by_seed = pooled * sum(1 / len(scores) for scores in sides)
    total = by_seed + (difference.margin / _NORMAL_95) ** 2
    effective = freedom * (total / by_seed) ** 2 if by_seed > 1e-18 else math.inf  # Satterthwaite
    margin = float(stdtrit(min(effective, 1e6), 0.975)) * math.sqrt(total)
    return Interval(difference.value, difference.value - margin, difference.value + margin)


def unpaired_difference(first: Interval, second: Interval) -> Interval:
    """The second score minus the first, where the examples' own numbers were not kept.

    Its interval is wider than the paired one.
    """
    value = second.value - first.value
    margin = math.hypot(first.margin, second.margin)
    return Interval(value, value - margin, value + margin)


def verdict(difference: Interval, metric: str) -> Verdict:
    """How the second side stands against the first."""
    if not difference.leaves_out_zero:
        return "too close to call"
    return "better" if (difference.low > 0) != (metric in LOWER_IS_BETTER) else "worse"


def _examples(columns: Columns) -> int:
    return len(next(iter(columns.values())))

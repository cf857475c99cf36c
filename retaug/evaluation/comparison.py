"""Whether one model is better than another, on the same test examples."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.evaluation.intervals import Interval, Rows, bootstrap
from retaug.evaluation.metrics import LOWER_IS_BETTER, METRICS, TITLES, score
from retaug.evaluation.results import Results
from retaug.store.arrays import Arrays

Verdict = Literal["better", "worse", "too close to call"]
_NORMAL_95 = 1.96


@dataclass(frozen=True)
class Comparison:
    """The second model against the first. Differences are second minus first."""

    first: str
    second: str
    metric: str
    difference: Interval  # of the stored weights, resampling the test examples
    across_seeds: Interval | None  # of the seeds' means, allowing for their spread too
    seeds: tuple[int, int]
    verdict: Verdict
    folds: int = 0  # if the scores are cross-validated

    @property
    def summary(self) -> str:
        value, low, high = self.across_seeds or self.difference
        relation = {"better": "is better than", "worse": "is worse than"}.get(self.verdict)
        claim = (
            f"{self.second} {relation} {self.first}"
            if relation
            else f"{self.second} against {self.first} is too close to call"
        )
        basis = (
            "This allows for the spread between seeds ({} and {}).".format(*self.seeds)
            if self.across_seeds
            else "Each was trained once, so this does not allow for the spread between seeds."
        )
        if self.folds:
            basis = f"This allows for the overlap of the {self.folds} cross-validated folds."
        return (
            f"{claim}: {TITLES[self.metric]} {value:+.4f} (95% interval {low:+.4f} to "
            f"{high:+.4f}). {basis}"
        )


def paired_metrics(*results: Results) -> list[str]:
    """Those that can be resampled, because they are made of per-example numbers."""
    return [
        name
        for name, (_, needs) in METRICS.items()
        if all(set(needs) <= set(seed) for one in results for seed in one.seeds)
    ]


def interval(results: Results, metric: str) -> Interval:
    found = bootstrap(lambda rows: score(metric, results.columns, rows), len(results.ids))
    _, low, high = _widened(found, results)
    return Interval(found.value, max(low, 0), min(high, 1)) if results.labels else found


def compare(first: Results, second: Results, metric: str | None = None) -> Comparison:
    if len({(one.data.data_digest, one.data.cross_validated) for one in (first, second)}) > 1:
        raise RetaugError(
            f"{first.name} and {second.name} have different test examples; compare two models of "
            "one dataset."
        )
    metric = metric or first.metric
    if metric not in (known := paired_metrics(first, second)):
        raise RetaugError(f"Cannot compare by {metric!r}; use one of {', '.join(known)}.")
    difference = _widened(_difference(metric, first.seeds[:1], second.seeds[:1]), first)
    across_seeds = _across_seeds(metric, first, second)
    _, low, high = across_seeds or difference
    verdict: Verdict = "too close to call"
    if low > 0 or high < 0:
        verdict = "better" if (low > 0) != (metric in LOWER_IS_BETTER) else "worse"
    seeds = len(first.seeds), len(second.seeds)
    names, folds = (first.name, second.name), first.data.folds * first.data.cross_validated
    return Comparison(*names, metric, difference, across_seeds, seeds, verdict, folds)


def gains(first: Results, second: Results) -> NDArray[np.float32]:
    """For each test example, how much better the second model did."""

    def credit(columns: Arrays) -> NDArray[np.float32]:
        right = columns["answer"] == columns["truth"] if first.labels else columns["cider"]
        return np.asarray(right, np.float32)

    return credit(second.columns) - credit(first.columns)


def slices(results: Results) -> dict[str, dict[str, Rows]]:
    """Parts of the test split, by what might decide whether retrieval helps."""
    columns = results.columns
    if "distance" not in columns:
        named = enumerate(results.labels)
        return {"The class": {name: np.flatnonzero(columns["truth"] == n) for n, name in named}}
    found = {
        "Distance to the neighbor": _quarters(columns["distance"], "{:.2f}"),
        "Words in the text" if results.labels else "Words in the reference": _quarters(
            columns["length"], "{:.0f}"
        ),
    }
    if results.labels:
        agrees = columns["neighbor_label"] == columns["truth"]
        found["The neighbor's label"] = _halves(agrees, "right", "wrong")
    if "unseen" in columns:
        found["The comment"] = _halves(columns["unseen"], "new", "also in training")
    return found


def _widened(found: Interval, results: Results) -> Interval:
    """The folds' models share most training rows, so they err alike (Nadeau and Bengio, 2003)."""
    if not results.data.cross_validated:
        return found
    factor, value = math.sqrt(1 + results.data.folds / (results.data.folds - 1)), found.value
    return Interval(value, *(value + factor * (end - value) for end in found[1:]))


def _halves(chosen: NDArray[np.bool_], name: str, other: str) -> dict[str, Rows]:
    parts = {name: np.flatnonzero(chosen), other: np.flatnonzero(~chosen)}
    return {name: rows for name, rows in parts.items() if len(rows)}


def _quarters(values: NDArray[np.number], form: str) -> dict[str, Rows]:
    values = values.astype(np.float64)
    quarter = np.searchsorted(np.percentile(values, [25, 50, 75]), values)
    parts = (np.flatnonzero(quarter == number) for number in np.unique(quarter))
    return {f"{form} to {form}".format(values[p].min(), values[p].max()): p for p in parts}


def _difference(metric: str, first: list[Arrays], second: list[Arrays]) -> Interval:
    def mean(seeds: list[Arrays], rows: Rows) -> float:
        return sum(score(metric, columns, rows) for columns in seeds) / len(seeds)

    examples = len(next(iter(first[0].values())))
    return bootstrap(lambda rows: mean(second, rows) - mean(first, rows), examples)


def _across_seeds(metric: str, first: Results, second: Results) -> Interval | None:
    """Adds the seeds' pooled variance to the test sample's, and widens it by Student's t."""
    from scipy.special import stdtrit

    # A baseline has no card, and comes out the same each time.
    trained = (side for side in (first, second) if side.card)
    runs = [np.array([score(metric, columns) for columns in side.seeds]) for side in trained]
    if not (freedom := sum(len(side) - 1 for side in runs)):
        return None
    value, low, high = _difference(metric, first.seeds, second.seeds)
    pooled = sum(side.var() * len(side) for side in runs) / freedom
    by_seed = pooled * sum(1 / len(side) for side in runs)
    total = by_seed + ((high - low) / 2 / _NORMAL_95) ** 2
    effective = freedom * (total / by_seed) ** 2 if by_seed > 1e-18 else math.inf  # Satterthwaite
    margin = float(stdtrit(min(effective, 1e6), 0.975)) * math.sqrt(total)
    return Interval(value, value - margin, value + margin)

"""Whether one model is better than another, on the same test examples."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.evaluation.intervals import (
    Interval,
    Rows,
    Verdict,
    paired_difference,
    score_interval,
    verdict,
    with_seed_spread,
)
from retaug.evaluation.metrics import METRICS, TITLES, score
from retaug.evaluation.results import Results
from retaug.store.arrays import Arrays


@dataclass(frozen=True)
class Comparison:
    """The second model against the first. Differences are second minus first."""

    first: str
    second: str
    metric: str
    difference: Interval  # of the stored weights, resampling the test examples
    across_seeds: Interval | None  # of the seeds' means, allowing for their spread too
    seeds: tuple[int, int]  # 0 and 0 for two models as they are, on a user's own cases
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
            "This compares the means of {} and {} seeds, and allows for their spread.".format(
                *self.seeds
            )
            if self.across_seeds
            else "Each was trained once, so this does not allow for the spread between seeds."
        )
        if not any(self.seeds):
            basis = "This holds only for cases that had no part in choosing either one."
        if self.folds:
            basis = f"This allows for the overlap of the {self.folds} cross-validated folds."
        return (
            f"{claim}: {TITLES[self.metric]} {value:+.4f} (95% interval {low:+.4f} to "
            f"{high:+.4f}). {basis}"
        )


def paired_metrics(*results: Results) -> list[str]:
    """The metrics that can be resampled, because they are made of per-example numbers."""
    return [
        name
        for name, (_, needs) in METRICS.items()
        if all(set(needs) <= set(seed) for model in results for seed in model.seeds)
    ]


def interval(results: Results, metric: str) -> Interval:
    """One model's score, for its stored weights."""
    value, low, high = _widened(score_interval(metric, results.columns), results)
    return (
        Interval(value, max(low, 0), min(high, 1)) if results.labels else Interval(value, low, high)
    )


def compare(first: Results, second: Results, metric: str | None = None) -> Comparison:
    """The verdict rests on all seeds, where either model has several."""
    if len({(side.data.data_digest, side.data.cross_validated) for side in (first, second)}) > 1:
        raise RetaugError(
            f"{first.name} and {second.name} have different test examples; compare two models of "
            "one dataset."
        )
    metric = metric or first.metric
    known = paired_metrics(first, second)
    if metric not in known:
        raise RetaugError(f"Cannot compare by {metric!r}; use one of {', '.join(known)}.")
    difference = _widened(paired_difference(metric, first.seeds[:1], second.seeds[:1]), first)
    across_seeds = _across_seeds(metric, first, second)
    return Comparison(
        first=first.name,
        second=second.name,
        metric=metric,
        difference=difference,
        across_seeds=across_seeds,
        seeds=(len(first.seeds), len(second.seeds)),
        verdict=verdict(across_seeds or difference, metric),
        folds=first.data.folds if first.data.cross_validated else 0,
    )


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
    parts = {
        "Distance to the neighbor": _quarters(columns["distance"], "{:.2f}"),
        "Words in the text" if results.labels else "Words in the reference": _quarters(
            columns["length"], "{:.0f}"
        ),
    }
    if results.labels:
        agrees = columns["neighbor_label"] == columns["truth"]
        parts["The neighbor's label"] = _halves(agrees, "right", "wrong")
    if "unseen" in columns:
        parts["The comment"] = _halves(columns["unseen"], "new", "also in training")
    return parts


def _widened(interval: Interval, results: Results) -> Interval:
    """Widens a cross-validated interval. The folds' models share most training rows, so they err
    alike (Nadeau and Bengio, 2003)."""
    if not results.data.cross_validated:
        return interval
    factor = math.sqrt(1 + results.data.folds / (results.data.folds - 1))
    value, low, high = interval
    return Interval(value, value + factor * (low - value), value + factor * (high - value))


def _halves(chosen: NDArray[np.bool_], name: str, other: str) -> dict[str, Rows]:
    parts = {name: np.flatnonzero(chosen), other: np.flatnonzero(~chosen)}
    return {name: rows for name, rows in parts.items() if len(rows)}


def _quarters(values: NDArray[np.number], form: str) -> dict[str, Rows]:
    values = values.astype(np.float64)
    quarter = np.searchsorted(np.percentile(values, [25, 50, 75]), values)
    parts = (np.flatnonzero(quarter == number) for number in np.unique(quarter))
    return {f"{form} to {form}".format(values[p].min(), values[p].max()): p for p in parts}


def _across_seeds(metric: str, first: Results, second: Results) -> Interval | None:
    """The difference between the seeds' means; None if each model was trained once."""
    # A baseline has no card, and comes out the same each time.
    trained = [side for side in (first, second) if side.card]
    if all(len(side.seeds) == 1 for side in trained):
        return None
    scores = [[score(metric, columns) for columns in side.seeds] for side in trained]
    return with_seed_spread(paired_difference(metric, first.seeds, second.seeds), scores)

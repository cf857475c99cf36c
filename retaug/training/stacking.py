"""Regressions of a text's label, and how to weigh several models by held-out predictions."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.retrieval.ngrams import (
    NO_NGRAMS,
    LinearModel,
    Ngrams,
    learn_ngrams,
    logistic,
    out_of_fold,
)
from retaug.retrieval.packed import Vectors, unit

Numbers = NDArray[np.int64]
WRONG = 0.03  # the share of labels that are taken to be wrong
# scikit-learn's C. Each gives a model, and weighing those tunes it.
PENALTIES = {"phrases": (1, 30), "sentence vector": (2, 30)}
_SHRINKAGE = 4.0  # toward equal weights


class Regression(NamedTuple):
    part: str
    held_out: Vectors  # (examples, classes): scores from the fit without the example's fold
    fits: list[tuple[Vectors, Vectors]]  # weights and bias: without each fold, then of all


class Weighing(NamedTuple):
    weights: Vectors  # (models,)
    bias: Vectors  # (classes,)

    def __call__(self, scores: Vectors) -> Vectors:
        """`scores` is (examples, classes, models)."""
        return np.asarray(scores @ self.weights + self.bias, np.float32)


def folds_of(truth: Numbers, families: NDArray[np.int32], count: int) -> Numbers:
    """Each example's fold. A family stays in one, and each class is spread over all."""
    order = np.random.RandomState(0).permutation(families.max() + 1)  # a stream NumPy keeps
    sizes, its_class = np.bincount(families), np.zeros(len(order), np.int64)
    its_class[families] = truth
    filled, fold = np.zeros((truth.max() + 1, count)), np.zeros(len(order), np.int64)
    for family in sorted(order, key=lambda family: -sizes[family]):
        own = filled[its_class[family]]
        fold[family] = np.lexsort((filled.sum(0), own))[0]
        own[fold[family]] += sizes[family]
    return np.asarray(np.unique(fold[families], return_inverse=True)[1])


class Regressions:
    """Fits each part when it is first asked for."""

    def __init__(self, texts: Sequence[str], keys: Vectors, truth: Numbers, folds: Numbers) -> None:
        self.texts, self.keys, self.truth, self.folds = texts, unit(keys), truth, folds
        self.classes, self._fitted = int(truth.max()) + 1, dict[str, list[Regression]]()

    def of(self, parts: Sequence[str]) -> list[Regression]:
        for part in PENALTIES.keys() & set(parts) - self._fitted.keys():
            self._fitted[part] = [self._regression(part, c) for c in PENALTIES[part]]
        return [one for part in parts for one in self._fitted.get(part, ())]

    def linear(self, parts: Sequence[str], weighing: Weighing, fold: int) -> LinearModel:
        """The weighed sum of the fits that left that fold out. The last weights are theirs."""
        sums, bias = dict[str, Any](), weighing.bias
        for one, weight in zip(self.of(parts)[::-1], weighing.weights[::-1], strict=False):
            sums[one.part] = sums.get(one.part, 0) + weight * one.fits[fold][0]
            bias = bias + weight * one.fits[fold][1]
        unused = np.empty((self.classes, 0), np.float32)
        of_ngrams, of_key = (sums.get(part, unused) for part in PENALTIES)
        return LinearModel(
            self._ngrams[0] if of_ngrams.size else NO_NGRAMS, of_ngrams, of_key, bias
        )

    @cached_property
    def _ngrams(self) -> tuple[Ngrams, Any]:
        return learn_ngrams(self.texts, "tfidf", self.classes)

    def _regression(self, part: str, c: float) -> Regression:
        inputs = self._ngrams[1] if part == "phrases" else self.keys

        def fit(rows: Numbers) -> tuple[Vectors, Vectors]:
            return logistic(
                inputs[rows], self.truth[rows], self.classes, c, class_weight="balanced"
            )

        return Regression(part, *out_of_fold(inputs, self.folds, fit))


def weigh(scores: Vectors, truth: Numbers, balance: float = 0.5, biased: bool = True) -> Weighing:
    """The likeliest weights, all positive, for held-out `scores` (examples, classes, models).

    An example counts by its class's rarity to the power `balance`. A half suits macro F1.
    """
    from scipy.optimize import minimize
    from scipy.special import softmax

    (_, classes, models), rows = scores.shape, np.arange(len(truth))
    counts = np.bincount(truth)[truth] ** -float(balance)
    counts /= counts.mean()
    spreads = np.maximum((scores - scores.mean(1, keepdims=True)).std((0, 1)), 1e-3)
    alike = np.concatenate([np.full(models, 1 / models), np.zeros(classes)])
    pull = np.concatenate([np.full(models, _SHRINKAGE), np.full(classes, 1.0)])
    scaled = scores / spreads

    def loss(free: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        probabilities = softmax(scaled @ free[:models] + free[models:], axis=1)
        right = (1 - WRONG) * probabilities[rows, truth]
        noisy = right + WRONG / classes  # so that a wrong label cannot cost without bound
        probabilities[rows, truth] -= 1
        errors = probabilities * (counts * right / noisy)[:, None]
        slope = np.concatenate([np.einsum("ec,ecm->m", errors, scaled), errors.sum(0)])
        away = free - alike
        return pull @ away**2 - counts @ np.log(noisy), slope + 2 * pull * away

    bounds = [(1e-3, None)] * models + [(None, None) if biased else (0, 0)] * classes
    free = minimize(loss, alike, jac=True, bounds=bounds).x.astype(np.float32)
    return Weighing(free[:models] / spreads, free[models:])

"""Regressions of a text's label, and how to weigh several models by held-out predictions."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.retrieval.linear import Linear
from retaug.retrieval.packed import Vectors
from retaug.retrieval.phrases import Phrases, learn_phrases
from retaug.retrieval.tuning import unit

Numbers = NDArray[np.int64]
WRONG = 0.03  # the share of labels that are taken to be wrong
# scikit-learn's C. Each gives a model, and weighing those tunes it.
PENALTIES = {"phrases": (1, 30), "sentence vector": (2, 30)}
_MOST_PHRASES, _MOST_WEIGHTS = 300_000, 1_000_000
_SHRINKAGE = 4.0  # toward equal weights


class Regression(NamedTuple):
    part: str
    held_out: Vectors  # (examples, classes): scores from the fit without the example's fold
    weights: list[Vectors]  # (classes, inputs and a bias): without each fold, then of all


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

    def linear(self, parts: Sequence[str], weighing: Weighing, fold: int) -> Linear:
        """The weighed sum of the fits that left that fold out. The last weights are theirs."""
        sums, bias = dict[str, Any](), weighing.bias
        for one, weight in zip(self.of(parts)[::-1], weighing.weights[::-1], strict=False):
            sums[one.part] = sums.get(one.part, 0) + weight * one.weights[fold][:, :-1]
            bias = bias + weight * one.weights[fold][:, -1]
        unused = np.empty((self.classes, 0), np.float32)
        none = Phrases(np.empty(0, np.int32), np.empty(0, np.float32))
        phrases = self._phrases[0] if "phrases" in sums else none
        of_phrases, of_vector = (sums.get(part, unused) for part in PENALTIES)
        return Linear(phrases, of_phrases, of_vector, bias)

    @cached_property
    def _phrases(self) -> tuple[Phrases, Any]:
        return learn_phrases(self.texts, min(_MOST_PHRASES, _MOST_WEIGHTS // self.classes))

    def _regression(self, part: str, c: float) -> Regression:
        inputs = self._phrases[1] if part == "phrases" else self.keys
        fits = [self._fit(inputs, self.folds != fold, c) for fold in range(self.folds.max() + 2)]
        scores = np.zeros((len(self.truth), self.classes), np.float32)
        for fold, weights in enumerate(fits[:-1]):
            held = self.folds == fold
            scores[held] = inputs[held] @ weights[:, :-1].T + weights[:, -1]
        return Regression(part, scores, fits)

    def _fit(self, inputs: Any, rows: NDArray[np.bool_], c: float) -> Vectors:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        weights, truth = np.zeros((self.classes, inputs.shape[1] + 1), np.float32), self.truth[rows]
        weights[np.bincount(truth, minlength=self.classes) == 0, -1] = -10
        if len(present := np.unique(truth)) > 1:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                fit = LogisticRegression(C=c, class_weight="balanced").fit(inputs[rows], truth)
            scored = present[-len(fit.coef_) :]  # of two classes, only the second has weights
            weights[scored] = np.column_stack([fit.coef_, fit.intercept_])
        return weights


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

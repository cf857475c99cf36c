"""Trains a classifier once without each fold of its examples, and once on all of them.

What the fold's models predict for the examples that they left out serves twice: it weighs a
variant's parts, and it scores a table that is too small to spare a test split.

Regressions of a text's label, and how to weigh several models by held-out predictions.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import compress
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.data.dataset import Dataset, Example, families
from retaug.data.splitting import fold_count
from retaug.evaluation import metrics
from retaug.evaluation.evaluator import answers
from retaug.evaluation.held_out import Evaluation, evaluate_folds
from retaug.model import Model
from retaug.networks.classifier import log_votes
from retaug.readers.lstm_classifier import LstmClassifier
from retaug.retrieval.memory import Memory
from retaug.retrieval.ngrams import (
    NO_NGRAMS,
    LinearModel,
    Ngrams,
    learn_ngrams,
    logistic,
    out_of_fold,
)
from retaug.retrieval.packed import Vectors, unit
from retaug.store.cards import Card
from retaug.tasks.splits import Split, features_of
from retaug.training.loop import History, Snapshot, fit
from retaug.training.objectives import Labeling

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


Classifier = Model[LstmClassifier]
_VOTERS = (1, 3, 5, 9, 15, 25, 50)


class Folded(NamedTuple):
    model: Classifier  # trained on all
    history: History  # its validation scores are the means over the folds
    held_out: Evaluation  # a row for each training example


def snapshots(card: Card, settings: str | None = None) -> list[Snapshot]:
    """Of each fold's network, and of the last one."""
    return [Snapshot(card.folder / str(fold), settings) for fold in range(card.data.folds + 1)]


@lru_cache(maxsize=1)  # a study's arms share them
def regressions_of(examples: tuple[Example, ...], encoder: str) -> Regressions:
    dataset = Dataset("", examples, (), (), task="label", has_labels=True)
    truth = np.searchsorted(dataset.labels, [example.targets[0] for example in examples])
    family = families([e.id for e in examples], [e.group for e in examples])
    keys, texts = features_of(dataset, examples, encoder).keys(), [e.input for e in examples]
    return Regressions(texts, keys, truth, folds_of(truth, family, fold_count(len(examples))))


def fit_folds(
    dataset: Dataset,
    card: Card,
    memory: Memory,
    fresh: Callable[[Memory], Classifier],
    settings: str,
) -> Folded:
    """`fresh` gives the untrained model around a memory."""
    known = regressions_of(tuple(dataset.train), card.data.encoder)
    folds, models, held, histories = known.folds, [], [], []
    for fold in range(folds.max() + 2):
        kept, out = (list(compress(dataset.train, rows)) for rows in (folds != fold, folds == fold))
        models.append(model := fresh(memory.subset({e.id for e in kept}.__contains__)))
        held.append(model.look_up(dataset, out or kept[:1]))  # the last has nothing left out
        if model.reader.has_lstm:
            objective = Labeling(model, model.look_up(dataset, kept), held[-1], card.recipe)
            histories.append(fit(objective, card, snapshots(card, settings)[fold]))
    order = np.argsort(np.argsort(folds, kind="stable"))  # undoes the sorting by fold
    if card.variant.parts:
        models, held = _stacked(models, held, known, order)
    found = evaluate_folds(list(zip(models[:-1], held, strict=False)), full=True, order=order)
    history = [
        {
            **epochs[-1],
            "validation": mean(one["validation"] for one in epochs[:-1]),
            "seconds": sum(one["seconds"] for one in epochs),
        }
        for epochs in zip(*histories, strict=True)
    ] or [{"epoch": 1, "loss": 0, "seconds": 0}]
    history[-1]["validation"] = found.scores["accuracy"]
    return Folded(models[-1], history, found)


def _stacked(
    models: Sequence[Classifier], held: Sequence[Split], known: Regressions, order: np.ndarray
) -> tuple[list[Classifier], list[Split]]:
    """Each fold's weights, and its number of voters, are chosen on the other folds alone."""
    variant, pairs = models[0].reader.variant, list(zip(models[:-1], held, strict=False))
    tunes_voters = not models[0].reader.has_lstm and variant.neighbors > 1
    choices = {}
    for voters in _VOTERS if tunes_voters else [variant.neighbors]:
        own = np.concatenate([_own_scores(m, split.nearest(voters)) for m, split in pairs])[order]
        choices[voters] = np.dstack([own, *(one.held_out for one in known.of(variant.parts))])
    stacked, splits = [], []
    for fold, (model, split) in enumerate(zip(models, held, strict=True)):
        truth, merit = known.truth[rows := known.folds != fold], {}
        # A lone neighbor's label is copied as it is, however rare its class.
        biased = variant.parts != ("vote",) or tunes_voters
        weighings = {n: weigh(scores[rows], truth, biased=biased) for n, scores in choices.items()}
        for voters, weighing in weighings.items():
            columns = {"truth": truth, "answer": weighing(choices[voters][rows]).argmax(1)}
            merit[voters] = metrics.scores(columns)[metrics.label_metric(truth)]
        voters = max(merit, key=merit.__getitem__)
        _weigh_network(model, weighings[voters])
        retrieval = variant.retrieval and replace(variant.retrieval, neighbors=voters)
        linear = known.linear(variant.parts, weighings[voters], fold)
        reader = replace(model.reader, variant=replace(variant, retrieval=retrieval), linear=linear)
        stacked.append(Model(model.card, replace(model.retriever, k=voters), reader))
        splits.append(split.nearest(voters))
    return stacked, splits


def _own_scores(model: Classifier, split: Split) -> Vectors:
    """(examples, classes, parts): the LSTM's and the vote's, as far as the model has them."""
    parts, reader = [], model.reader
    if reader.has_lstm:
        parts.append(np.log(answers(model, split).probabilities + 1e-9))
    if reader.network.votes:
        batches = np.array_split(split.neighbors, len(split.examples) // 256 + 1)
        targets = (np.asarray(reader.targets(split.memory, rows)) for rows in batches)
        votes = (log_votes(reader.tensor(one), reader.network.targets) for one in targets)
        parts.append(np.concatenate([vote.cpu().numpy() for vote in votes]))
    return np.dstack([np.empty((len(split.examples), len(model.memory.labels), 0), "f"), *parts])


def _weigh_network(model: Classifier, weighing: Weighing) -> None:
    weights = iter(weighing.weights.tolist())
    if model.reader.has_lstm:
        factor = next(weights)
        for part in model.reader.network.emit.parameters():
            part.data *= factor
    if model.reader.network.votes:
        model.reader.network.vote_weight.data.fill_(next(weights))

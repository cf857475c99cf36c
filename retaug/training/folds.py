"""Trains a classifier on a small table: once without each fold of its rows, and once on all.

What the folds' models predict for the rows that they left out serves twice. It scores a table that
is too small to spare a test split. And it weighs the parts of a model that has several (an LSTM, a
vote, regressions on phrases and on the sentence vector), which is known as stacking.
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
from retaug.evaluation.evaluator import Evaluation, answers, evaluate_folds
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

Classifier = Model[LstmClassifier]
Numbers = NDArray[np.int64]
WRONG_LABELS = 0.03  # the share of a table's labels that are taken to be wrong
# scikit-learn's C, by part. Each gives a regression, and weighing those tunes it.
PENALTIES = {"phrases": (1, 30), "sentence vector": (2, 30)}
_SHRINKAGE = 4.0  # toward equal weights
_VOTERS = (1, 3, 5, 9, 15, 25, 50)  # the numbers of neighbors that a vote may have


def folds_of(truth: Numbers, families: NDArray[np.int32], count: int) -> Numbers:
    """Each example's fold. A family stays in one, and each class is spread over all."""
    shuffled = np.random.RandomState(0).permutation(families.max() + 1)  # a stream NumPy keeps
    sizes = np.bincount(families)
    class_of_family = np.zeros(len(shuffled), np.int64)
    class_of_family[families] = truth
    fold_of_family = np.zeros(len(shuffled), np.int64)
    filled = np.zeros((truth.max() + 1, count))  # (classes, folds): examples so far
    for family in sorted(shuffled, key=lambda family: -sizes[family]):
        filled_by_class = filled[class_of_family[family]]
        emptiest = np.lexsort((filled.sum(0), filled_by_class))[0]
        fold_of_family[family] = emptiest
        filled_by_class[emptiest] += sizes[family]
    return np.asarray(np.unique(fold_of_family[families], return_inverse=True)[1])


class Weighing(NamedTuple):
    """Makes one score of several models' scores."""

    weights: Vectors  # (models,)
    bias: Vectors  # (classes,)

    def __call__(self, scores: Vectors) -> Vectors:
        """The weighed sum over the models of `scores` (examples, classes, models)."""
        return np.asarray(scores @ self.weights + self.bias, np.float32)


def weigh(scores: Vectors, truth: Numbers, balance: float = 0.5, biased: bool = True) -> Weighing:
    """The likeliest weights, all positive, for held-out `scores` (examples, classes, models).

    An example counts by its class's rarity to the power `balance`. A half suits macro F1.
    """
    from scipy.optimize import minimize
    from scipy.special import softmax

    _, classes, models = scores.shape
    rows = np.arange(len(truth))
    importance = np.bincount(truth)[truth] ** -float(balance)
    importance /= importance.mean()
    spreads = np.maximum((scores - scores.mean(1, keepdims=True)).std((0, 1)), 1e-3)
    scaled = scores / spreads
    # The parameters are the models' weights, and then the classes' bias.
    start = np.concatenate([np.full(models, 1 / models), np.zeros(classes)])
    pull = np.concatenate([np.full(models, _SHRINKAGE), np.full(classes, 1.0)])

    def loss_and_slope(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        probabilities = softmax(scaled @ parameters[:models] + parameters[models:], axis=1)
        if_right = (1 - WRONG_LABELS) * probabilities[rows, truth]
        likelihood = if_right + WRONG_LABELS / classes  # so a wrong label's cost has a bound
        probabilities[rows, truth] -= 1
        errors = probabilities * (importance * if_right / likelihood)[:, None]
        slope = np.concatenate([np.einsum("ec,ecm->m", errors, scaled), errors.sum(0)])
        moved = parameters - start
        return pull @ moved**2 - importance @ np.log(likelihood), slope + 2 * pull * moved

    bounds = [(1e-3, None)] * models + [(None, None) if biased else (0, 0)] * classes
    best = minimize(loss_and_slope, start, jac=True, bounds=bounds).x.astype(np.float32)
    return Weighing(best[:models] / spreads, best[models:])


class Regression(NamedTuple):
    part: str
    held_out: Vectors  # (examples, classes): scores from the fit without the example's fold
    fits: list[tuple[Vectors, Vectors]]  # weights and bias: without each fold, then of all


class Regressions:
    """Logistic regressions of a table's labels. Each is fitted when it is first asked for."""

    def __init__(self, texts: Sequence[str], keys: Vectors, truth: Numbers, folds: Numbers) -> None:
        self.texts = texts
        self.keys = unit(keys)
        self.truth = truth
        self.folds = folds
        self.classes = int(truth.max()) + 1
        self._fitted: dict[str, list[Regression]] = {}

    def of(self, parts: Sequence[str]) -> list[Regression]:
        """The regressions among a variant's parts, one for each penalty."""
        for part in parts:
            if part in PENALTIES and part not in self._fitted:
                self._fitted[part] = [self._fit(part, penalty) for penalty in PENALTIES[part]]
        return [regression for part in parts for regression in self._fitted.get(part, ())]

    def linear(self, parts: Sequence[str], weighing: Weighing, fold: int) -> LinearModel:
        """The weighed sum of the fits that left that fold out. The last weights are theirs."""
        sums: dict[str, Any] = {}
        bias = weighing.bias
        for regression, weight in zip(self.of(parts)[::-1], weighing.weights[::-1], strict=False):
            fitted_weights, fitted_bias = regression.fits[fold]
            sums[regression.part] = sums.get(regression.part, 0) + weight * fitted_weights
            bias = bias + weight * fitted_bias
        unused = np.empty((self.classes, 0), np.float32)
        of_ngrams = sums.get("phrases", unused)
        of_key = sums.get("sentence vector", unused)
        ngrams = self._ngrams_and_counts[0] if of_ngrams.size else NO_NGRAMS
        return LinearModel(ngrams, of_ngrams, of_key, bias)

    @cached_property
    def _ngrams_and_counts(self) -> tuple[Ngrams, Any]:
        return learn_ngrams(self.texts, "tfidf", self.classes)

    def _fit(self, part: str, penalty: float) -> Regression:
        inputs = self._ngrams_and_counts[1] if part == "phrases" else self.keys

        def fit_rows(rows: Numbers) -> tuple[Vectors, Vectors]:
            truth = self.truth[rows]
            return logistic(inputs[rows], truth, self.classes, penalty, class_weight="balanced")

        return Regression(part, *out_of_fold(inputs, self.folds, fit_rows))


@lru_cache(maxsize=1)  # a study's arms share them
def regressions_of(examples: tuple[Example, ...], encoder: str) -> Regressions:
    dataset = Dataset("", examples, (), (), task="label", has_labels=True)
    texts = [example.input for example in examples]
    keys = features_of(dataset, examples, encoder).keys()
    truth = np.searchsorted(dataset.labels, [example.targets[0] for example in examples])
    family = families([e.id for e in examples], [e.group for e in examples])
    return Regressions(texts, keys, truth, folds_of(truth, family, fold_count(len(examples))))


class Folded(NamedTuple):
    model: Classifier  # trained on all
    history: History  # its validation scores are the means over the folds
    held_out: Evaluation  # a row for each training example


def fold_snapshots(card: Card, settings: str | None = None) -> list[Snapshot]:
    """The snapshot of each fold's network, and then that of the network of all examples."""
    return [Snapshot(card.folder / str(fold), settings) for fold in range(card.data.folds + 1)]


def fit_folds(
    dataset: Dataset,
    card: Card,
    memory: Memory,
    untrained: Callable[[Memory], Classifier],
    settings: str,
) -> Folded:
    """Trains a model without each fold, and one on all the examples.

    `untrained` gives a new model around a memory. `settings` is the digest for the snapshots.
    """
    regressions = regressions_of(tuple(dataset.train), card.data.encoder)
    folds = regressions.folds
    models: list[Classifier] = []
    left_out: list[Split] = []
    histories: list[History] = []
    for fold in range(folds.max() + 2):  # the last number is no fold's, and leaves nothing out
        kept = list(compress(dataset.train, folds != fold))
        held = list(compress(dataset.train, folds == fold))
        kept_ids = {example.id for example in kept}
        model = untrained(memory.subset(kept_ids.__contains__))
        models.append(model)
        left_out.append(model.look_up(dataset, held or kept[:1]))
        if model.reader.has_lstm:
            objective = Labeling(model, model.look_up(dataset, kept), left_out[-1], card.recipe)
            histories.append(fit(objective, card, fold_snapshots(card, settings)[fold]))
    order = np.argsort(np.argsort(folds, kind="stable"))  # undoes the sorting by fold
    if card.variant.parts:
        models, left_out = _stacked(models, left_out, regressions, order)
    of_folds = list(zip(models[:-1], left_out[:-1], strict=True))
    held_out = evaluate_folds(of_folds, full=True, order=order)
    history = _joined(histories)
    history[-1]["validation"] = held_out.scores["accuracy"]
    return Folded(models[-1], history, held_out)


def _joined(histories: Sequence[History]) -> History:
    """The last network's history, with the folds' mean score and the seconds of all."""
    if not histories:  # the model has no LSTM
        return [{"epoch": 1, "loss": 0, "seconds": 0}]
    return [
        {
            **entries[-1],
            "validation": mean(entry["validation"] for entry in entries[:-1]),
            "seconds": sum(entry["seconds"] for entry in entries),
        }
        for entries in zip(*histories, strict=True)
    ]


def _stacked(
    models: Sequence[Classifier],
    left_out: Sequence[Split],
    regressions: Regressions,
    order: Numbers,
) -> tuple[list[Classifier], list[Split]]:
    """The models with their parts weighed, and their splits with as many neighbors as they read.

    Each fold's weights, and its number of voters, are chosen on the other folds alone.
    """
    variant = models[0].reader.variant
    tunes_voters = not models[0].reader.has_lstm and variant.neighbors > 1
    # A lone neighbor's label is copied as it is, however rare its class.
    biased = variant.parts != ("vote",) or tunes_voters
    regression_scores = [regression.held_out for regression in regressions.of(variant.parts)]
    scores_by_voters = {}
    for voters in _VOTERS if tunes_voters else [variant.neighbors]:
        of_folds = zip(models[:-1], left_out[:-1], strict=True)
        by_fold = [_network_scores(model, split.nearest(voters)) for model, split in of_folds]
        scores_by_voters[voters] = np.dstack([np.concatenate(by_fold)[order], *regression_scores])
    stacked_models = []
    splits = []
    for fold, (model, split) in enumerate(zip(models, left_out, strict=True)):
        rows = regressions.folds != fold
        choices = {voters: scores[rows] for voters, scores in scores_by_voters.items()}
        voters, weighing = _best_weighing(choices, regressions.truth[rows], biased)
        _weigh_network(model, weighing)
        retrieval = variant.retrieval and replace(variant.retrieval, neighbors=voters)
        linear = regressions.linear(variant.parts, weighing, fold)
        reader = replace(model.reader, variant=replace(variant, retrieval=retrieval), linear=linear)
        stacked_models.append(Model(model.card, replace(model.retriever, k=voters), reader))
        splits.append(split.nearest(voters))
    return stacked_models, splits


def _best_weighing(
    scores_by_voters: dict[int, Vectors], truth: Numbers, biased: bool
) -> tuple[int, Weighing]:
    """The number of voters that scores best once the parts are weighed, and that weighing."""
    weighings = {}
    merits = {}
    for voters, scores in scores_by_voters.items():
        weighings[voters] = weigh(scores, truth, biased=biased)
        columns = {"truth": truth, "answer": weighings[voters](scores).argmax(1)}
        merits[voters] = metrics.scores(columns)[metrics.label_metric(truth)]
    best = max(merits, key=merits.__getitem__)
    return best, weighings[best]


def _network_scores(model: Classifier, split: Split) -> Vectors:
    """(examples, classes, parts): the LSTM's scores and the vote's, as far as it has them."""
    reader = model.reader
    parts = [np.empty((len(split.examples), len(model.memory.labels), 0), np.float32)]
    if reader.has_lstm:
        parts.append(np.log(answers(model, split).probabilities + 1e-9))
    if reader.network.votes:
        votes = []
        for rows in np.array_split(split.neighbors, len(split.examples) // 256 + 1):
            targets = reader.tensor(np.asarray(reader.targets(split.memory, rows)))
            votes.append(log_votes(targets, reader.network.targets).cpu().numpy())
        parts.append(np.concatenate(votes))
    return np.dstack(parts)


def _weigh_network(model: Classifier, weighing: Weighing) -> None:
    """Builds the first weights, those of the LSTM and of the vote, into the network."""
    network = model.reader.network
    weights = iter(weighing.weights.tolist())
    if model.reader.has_lstm:
        factor = next(weights)
        for parameter in network.emit.parameters():
            parameter.data *= factor
    if network.votes:
        network.vote_weight.data.fill_(next(weights))

"""Trains a classifier once without each fold of its examples, and once on all of them.

What the fold's models predict for the examples that they left out serves twice: it weighs a
variant's parts, and it scores a table that is too small to spare a test split.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from statistics import mean
from typing import NamedTuple

import numpy as np

from retaug.data.dataset import Dataset, Example, families
from retaug.data.splitting import fold_count
from retaug.evaluation import metrics
from retaug.evaluation.evaluator import answers
from retaug.evaluation.held_out import Evaluation, evaluate_folds
from retaug.networks.classifier import log_votes
from retaug.pipeline import Pipeline
from retaug.readers.lstm_classifier import LstmClassifier
from retaug.retrieval.memory import Memory
from retaug.retrieval.packed import Vectors
from retaug.store.cards import Card
from retaug.tasks.splits import Split, features_of
from retaug.training.loop import fit
from retaug.training.objectives import Labeling
from retaug.training.snapshots import History, Snapshot
from retaug.training.stacking import Regressions, Weighing, folds_of, weigh

Classifier = Pipeline[LstmClassifier]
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
        stacked.append(Pipeline(replace(model.retriever, k=voters), reader))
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

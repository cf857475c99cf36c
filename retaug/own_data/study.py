"""Trains several variants and seeds in one resumable go: a study, or one of the papers' tables.

The simple baselines that a network has to beat are here too. `verdicts.py` reads the results.
"""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from retaug.common.errors import RetaugError
from retaug.common.progress import console
from retaug.data.dataset import Dataset
from retaug.evaluation import metrics
from retaug.evaluation.evaluator import Evaluation, look_up_test
from retaug.evaluation.judges import bertscores
from retaug.evaluation.results import baseline_path, result_paths, seed_path
from retaug.exposure import sweep
from retaug.exposure.measuring import assess
from retaug.model import Model
from retaug.own_data.verdicts import Study, read_study
from retaug.retrieval.memory import Memory
from retaug.retrieval.ngrams import learn_ngrams, logistic
from retaug.retrieval.retriever import Retriever
from retaug.store.arrays import load_arrays, save_arrays
from retaug.store.cards import Card, read_card
from retaug.store.checkpoints import load_shared
from retaug.store.collections import Collection
from retaug.tasks import TASKS
from retaug.tasks.splits import look_up
from retaug.tasks.task import Task
from retaug.training.loop import processes
from retaug.training.preparation import Setup, prepare
from retaug.training.recording import save_evaluation
from retaug.training.runs import Run, train, trained_weights
from retaug.training.sweep import train_sweep

_PENALTIES = (1, 10, 100)  # scikit-learn's C


def copy_neighbor(dataset: Dataset, memory: Memory) -> Evaluation:
    """Answers with the nearest neighbor's target. Such captions are the dataset's: none is kept."""
    rows = look_up(dataset, dataset.test, Retriever(memory)).neighbors[:, 0]
    if dataset.has_labels:
        return Evaluation({"answer": memory.target_rows[rows].astype(np.int16)}, {})
    copied = [entry.captions[0] for entry in memory.entries([memory.ids[row] for row in rows])]
    references = [example.targets for example in dataset.test]
    return Evaluation(dict(metrics.caption_columns(copied, references)), {})


def tfidf(dataset: Dataset, memory: Memory) -> Evaluation:
    """The n-gram classifier on words and word pairs, its penalty chosen on validation data."""
    from scipy.special import softmax

    texts = [[example.input for example in split] for split in dataset.splits.values()]
    truths = [
        np.array([dataset.labels.index(e.targets[0]) for e in s]) for s in dataset.splits.values()
    ]
    classes = len(dataset.labels)
    ngrams, training = learn_ngrams(texts[0], "words", classes)
    validation = ngrams.matrix(texts[1])
    test = ngrams.matrix(texts[2])
    weights, bias = max(
        (logistic(training, truths[0], classes, penalty, max_iter=1000) for penalty in _PENALTIES),
        key=lambda fit: np.mean((validation @ fit[0].T + fit[1]).argmax(1) == truths[1]),
    )
    probabilities = softmax(test @ weights.T + bias, axis=1)
    return Evaluation(dict(metrics.label_columns(probabilities, truths[2])), {})


BASELINES = {"copy": copy_neighbor, "tfidf": tfidf}


SEEDS = 3


def planned(
    task: Task, variants: Sequence[str], recipe: str = "default", seeds: int = SEEDS
) -> list[Run]:
    """Seed 0 of each variant, then the other seeds of those that a study contrasts."""
    contrasted = [name for name in task.arms if name in variants]
    runs = [Run(name, recipe=recipe) for name in variants]
    for seed in range(1, seeds):
        runs += [Run(name, seed, recipe, hidden=True) for name in contrasted]
    return runs


def train_all(dataset: Dataset, collection: Collection, runs: Sequence[Run]) -> None:
    """A hidden run leaves only its scores, beside the model of its first seed."""
    for run in runs:
        if not run.hidden:
            train(dataset, collection, run)
            continue
        first_seed = read_card(Run(run.variant, recipe=run.recipe).folder(collection))
        path = seed_path(first_seed, run.seed)
        if not path.is_file():
            card = trained_weights(dataset, collection, run)
            model = Model.of(card)
            if processes.is_main():
                result = assess(model, look_up_test(card, model, dataset))
                result.notes |= {"scores": result.scores, "history": card.history}
                save_evaluation(path, result)
    processes.wait()
    for run in runs:
        if run.hidden:  # only now, because a second stage starts from the first one's weights
            shutil.rmtree(run.folder(collection), ignore_errors=True)


def score_baselines(dataset: Dataset, collection: Collection) -> None:
    if collection.tuned:  # a tuned memory is no simple baseline
        return
    for name in collection.task.baselines:
        path = baseline_path(collection, name)
        if not path.is_file():
            console.print(f"Scoring the simple baseline {name}")
            save_evaluation(path, BASELINES[name](dataset, load_shared(collection).memory))


def add_bertscores(dataset: Dataset, cards: Sequence[Card]) -> None:
    """Scores the stored captions of every seed in one go, as the references take the longest."""
    stored = {path: load_arrays(path) for card in cards for path in result_paths(card)}
    lacking = {path: file for path, file in stored.items() if "bertscore" not in file[0]}
    if lacking:
        console.print("Measuring BERTScore, with a model of 1.4 GB that is downloaded once")
        written = [notes["outputs"] for _, notes in lacking.values()]
        columns = bertscores(written, [example.targets for example in dataset.test])
        for (path, (arrays, notes)), column in zip(lacking.items(), columns, strict=True):
            arrays["bertscore"] = column
            save_arrays(path, arrays, **notes)
    for card in cards:
        first_seed, _ = stored[result_paths(card)[0]]
        measured = metrics.scores({"bertscore": first_seed["bertscore"]})
        replace(card, scores=card.scores | measured).save(card.folder)


def join_processes() -> bool:
    """Under torchrun, joins the other processes. Says whether this one is the main one."""
    processes.join()
    return processes.is_main()


def reproduce_table(
    dataset: Dataset, variants: Sequence[str], seeds: int, recipe: str, out: Path | None
) -> list[Card]:
    """Plans the runs of one table of results, prepares their collection, and trains them."""
    task = TASKS[dataset.task]
    runs = planned(task, variants, recipe, seeds)
    collection = prepare(dataset, Setup(out=out), runs[0].settings(task, dataset.name))
    return reproduce(dataset, collection, runs)


def reproduce(dataset: Dataset, collection: Collection, runs: Sequence[Run]) -> list[Card]:
    """Trains and scores all that one table of results shows."""
    folders = [run.folder(collection) for run in runs if not run.hidden]
    cards = {run: train(dataset, collection, run) for run in runs if not run.hidden}
    for arnet, control in sweep.CONTROLS.items():
        if Run(arnet) in cards and Run(control) in cards:  # so not under the paper's recipe
            train_sweep(dataset, cards[Run(arnet)], cards[Run(control)])
    processes.wait()
    train_all(dataset, collection, runs)
    with processes.main_first():
        score_baselines(dataset, collection)
        if collection.task.has_bertscore:
            add_bertscores(dataset, [read_card(folder) for folder in folders])
    return [read_card(folder) for folder in folders]


def study_runs(collection: Collection) -> list[Run]:
    """Folds train each network several times over, so they need no further seeds."""
    task = collection.task
    return planned(task, [*task.arms, *task.finalists], seeds=1 if collection.folds else SEEDS)


def run_study(dataset: Dataset, setup: Setup) -> Study:
    """Trains what the dataset's study still lacks, and gives its verdict."""
    collection = prepare(dataset, setup)
    study = read_study(collection)
    if study:
        return study
    task = collection.task
    runs = study_runs(collection)
    train_all(dataset, collection, [run for run in runs if run.variant in task.arms])
    for name in task.finalists:  # some need a memory of their own
        train(dataset, prepare(dataset, setup, task.variant(name, dataset.name)), Run(name))
    if not task.cheap:
        with processes.main_first():
            score_baselines(dataset, collection)
    study = read_study(collection)
    if study is None:
        raise RetaugError(f"Models of {collection.name} were deleted meanwhile; run this again.")
    return study

"""Trains several variants and seeds in one resumable go: a study, or one of the papers' tables."""

import shutil
from collections.abc import Sequence

from retaug.analysis import rivals
from retaug.analysis.evaluation import evaluate, look_up_test
from retaug.analysis.results import rival_path, seed_path
from retaug.analysis.studies import Study, arm_names, read_study
from retaug.data.dataset import Dataset, Task
from retaug.errors import RetaugError
from retaug.models import checkpoints
from retaug.models.cards import read_card
from retaug.models.collections import Collection
from retaug.progress import console
from retaug.training.recording import save_evaluation
from retaug.training.runs import Run, train, trained_weights

SEEDS = 3


def planned(task: Task, variants: Sequence[str], recipe: str = "default") -> list[Run]:
    """Seed 0 of each variant, then the other seeds of those that a study contrasts."""
    contrasted = [name for name in arm_names(task) if name in variants]
    return [Run(name, recipe=recipe) for name in variants] + [
        Run(name, seed, recipe, hidden=True) for seed in range(1, SEEDS) for name in contrasted
    ]


def train_all(dataset: Dataset, collection: Collection, runs: Sequence[Run]) -> None:
    for run in runs:
        if not run.hidden:
            train(dataset, collection, run)
            continue
        first_seed = read_card(Run(run.variant, recipe=run.recipe).folder(collection))
        if not (path := seed_path(first_seed, run.seed)).is_file():
            model = checkpoints.load(trained_weights(dataset, collection, run))
            result = evaluate(model, dataset, look_up_test(model, dataset), full=False)
            result.notes = {"scores": result.scores, "history": model.card.history}
            save_evaluation(path, result)
    for run in runs:
        if run.hidden:  # only now, because a second stage starts from the first one's weights
            shutil.rmtree(run.folder(collection), ignore_errors=True)


def score_rivals(dataset: Dataset, collection: Collection) -> None:
    console.print("Scoring the cheap rivals")
    if not (path := rival_path(collection, "copy")).is_file():
        memory = checkpoints.load_shared(collection)[1]
        save_evaluation(path, rivals.copy_neighbor(dataset, memory))
    if dataset.task == "label" and not (path := rival_path(collection, "tfidf")).is_file():
        save_evaluation(path, rivals.tfidf(dataset))


def run_study(dataset: Dataset, collection: Collection) -> Study:
    train_all(dataset, collection, planned(dataset.task, arm_names(dataset.task)))
    score_rivals(dataset, collection)
    if (study := read_study(collection)) is None:
        raise RetaugError(f"Models of {collection.name} were deleted meanwhile; run this again.")
    return study

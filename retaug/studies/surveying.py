"""Surveys a model on a dataset's test examples, or on a sample of them."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from retaug.analysis.experiment import Experiment
from retaug.analysis.survey import survey
from retaug.data.dataset import Dataset, Example
from retaug.data.splitting import pooled
from retaug.errors import RetaugError
from retaug.files import lock, write_json
from retaug.memory.catalog import Listed
from retaug.store.arrays import FORMAT
from retaug.studies.surveys import read_surveys
from retaug.tasks import TASKS
from retaug.tasks.guest import Guest
from retaug.tasks.predictor import Predictor
from retaug.tasks.splits import keyed


def sampled(examples: Sequence[Example], limit: int | None) -> list[Example]:
    """Files are often sorted by label, so the first ones would not do."""
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise RetaugError(f"Cannot score {limit} examples; ask for at least one.")
    return (
        random.Random(0).sample(examples, limit) if limit and limit < len(examples) else [*examples]
    )


def on_dataset(
    model: Predictor, dataset: Dataset, counts: Sequence[int] | None, limit: int | None
) -> Experiment:
    """A guest learns nothing, so each of a user's texts can have all the others as its memory."""
    if dataset.task != model.task.name:
        own, other = model.task.examples_noun, TASKS[dataset.task].examples_noun
        raise RetaugError(f"{model.name} is scored on {own}, and those are {other}.")
    if isinstance(model, Guest) and dataset.has_labels and dataset.fingerprint:
        memory, examples = keyed(dataset := pooled(dataset), model.memory.encoder)
        classes = np.searchsorted(dataset.labels, [example.targets[0] for example in examples])
        catalog = Listed(
            {example.id: model.task.shown(example.id, example) for example in examples}
        )
        unread = {str(model.target_kind): np.empty((len(dataset.labels), 0), np.float32)}
        memory = replace(
            memory, target_rows=classes.astype(np.int32), targets=unread, catalog=catalog
        )
        model = replace(model, memory=memory, far_distance=None)
    return survey(model, dataset, sampled(dataset.test, limit), counts)


def keep_survey(path: Path, dataset: str, found: Experiment) -> None:
    scores = {str(count): scores for count, scores in found.by_neighbors.items()} | found.controls
    kept = {
        "dataset": dataset,
        "examples": len(found.cases),
        "scores": scores,
        **found.share_against_effect,
    }
    with lock(path):
        write_json(path, {"format": FORMAT, "models": read_surveys(path) | {found.model: kept}})

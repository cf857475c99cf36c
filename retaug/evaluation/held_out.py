"""What is measured of a trained model on its held-out examples, and stored beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from retaug.common.errors import RetaugError
from retaug.data.dataset import Dataset
from retaug.evaluation import metrics
from retaug.evaluation.attention import share_against_effect
from retaug.evaluation.controls import Controls
from retaug.evaluation.evaluator import Answers, answers_under
from retaug.evaluation.intervals import Rows
from retaug.evaluation.metrics import meteor, spice
from retaug.exposure import discrepancy, recovery
from retaug.model import Model
from retaug.readers.lstm_generator import generator_of
from retaug.store.arrays import Arrays
from retaug.store.cards import Card
from retaug.tasks.splits import Split


@dataclass
class Evaluation:
    columns: Arrays  # a row for each test example
    scores: dict[str, float]
    notes: dict[str, Any] = field(default_factory=dict)


def look_up_test(card: Card, model: Model, dataset: Dataset) -> Split:
    if dataset.digest != card.data.data_digest:
        raise RetaugError(
            f"The data differ from those that {card.name} was trained on; restore them, or "
            "train the model again."
        )
    return model.look_up(dataset, dataset.test)


def evaluate(model: Model, split: Split, *, full: bool, java: bool = True) -> Evaluation:
    """`full` adds the controls and share against effect, and `java` METEOR and SPICE."""
    result = evaluate_folds([(model, split)], full=full)
    if model.task.writes:
        _add_caption_measures(result, model, split, java)
    return result


def evaluate_folds(
    folds: Sequence[tuple[Model, Split]], *, full: bool, order: Rows | slice = slice(None)
) -> Evaluation:
    """Each model answers its own examples, and `order` arranges them all."""
    model, parts = folds[0][0], [_with_controls(*fold, full) for fold in folds]
    found = {name: Answers.joined([one[name] for one in parts], order) for name in parts[0]}
    own = found["true"]
    result = Evaluation(dict(own.columns), own.scores)
    if model.task.writes:
        result.notes["outputs"] = list(own.outputs)
    if len(found) > 1:
        result.notes["controls"] = {
            name: (one.scores if model.task.writes else {"accuracy": one.scores["accuracy"]})
            | {"changed": float(np.mean(np.array(one.outputs) != np.array(own.outputs)))}
            for name, one in found.items()
        }
        if fit := share_against_effect(folds):
            result.notes["share_against_effect"] = fit
    return result


def _with_controls(model: Model, split: Split, full: bool) -> dict[str, Answers]:
    controls = Controls(model, split)
    conditions = {"true": controls.nearest(split.neighbors.shape[1])}
    if not (full and model.reader.reads_neighbors):
        return answers_under(model, split, conditions)
    conditions |= {"random": controls.random, "absent": controls.absent, "oracle": controls.oracle}
    if model.task.has_regions:
        conditions["blind"] = controls.withheld
    elif not model.task.writes:
        conditions["opposite"] = controls.opposite
    stated = {"copy": controls.copied(), "typical": controls.typical()}
    return answers_under(model, split, conditions) | {
        name: Answers.stated(model.reader, split.examples, outputs)
        for name, outputs in stated.items()
        if outputs
    }


def _add_caption_measures(result: Evaluation, model: Model, split: Split, java: bool) -> None:
    reader = generator_of(model.reader).knowing_inputs(split.examples)
    outputs, references = result.notes["outputs"], [e.targets for e in split.examples]
    u, v = discrepancy.end_states(discrepancy.split_paths(reader, split, outputs))
    result.columns |= {
        **(spice(outputs, references) if java else {}),
        **discrepancy.pair_columns(u, v),
        "mistake_cost": recovery.costs(recovery.split_mistakes(reader, split)),
    }
    unseen = np.flatnonzero(split.dataset.unseen).tolist() if model.task.repeats_targets else []
    result.scores = metrics.scores(result.columns) | {"d_mc": discrepancy.mean_centroid(u, v).value}
    result.scores |= meteor(outputs, references, unseen) if java else {}
    if unseen:
        result.scores |= metrics.unseen_scores(result.columns, split.dataset.unseen)
        result.scores[f"d_mc{metrics.UNSEEN}"] = discrepancy.mean_centroid(
            u[unseen], v[unseen]
        ).value

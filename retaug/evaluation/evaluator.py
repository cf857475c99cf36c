"""The one evaluator: any model answers any examples under any conditions, and is scored.

`evaluate` is its use on a trained model's held-out examples, whose outcome is stored beside the
weights.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from retaug.common.errors import RetaugError
from retaug.common.progress import tracked
from retaug.data.dataset import Dataset, Example
from retaug.evaluation import metrics
from retaug.evaluation.attention import share_against_effect
from retaug.evaluation.conditions import CONTROLS, Condition, Neighborhood, control
from retaug.evaluation.intervals import Rows
from retaug.evaluation.judges import meteor, spice
from retaug.model import Model
from retaug.readers.base import UNSTEERED, Array, Context, Output
from retaug.store.arrays import Arrays
from retaug.store.cards import Card
from retaug.tasks.splits import Split


@dataclass(frozen=True, eq=False)
class Answers:
    """What a model answered to some examples, under one condition."""

    examples: Sequence[Example]
    outputs: Sequence[str]
    truth: Rows  # each example's class; empty for captions
    probabilities: Array  # (examples, labels)
    task_metric: str

    @classmethod
    def joined(cls, parts: Sequence["Answers"], order: Rows | slice = slice(None)) -> "Answers":
        """The parts one after the other, and then rearranged by `order`."""
        examples = [example for part in parts for example in part.examples]
        outputs = [output for part in parts for output in part.outputs]
        truth = np.concatenate([part.truth for part in parts])
        rows = np.arange(len(examples))[order]
        return cls(
            [examples[row] for row in rows],
            [outputs[row] for row in rows],
            truth[rows] if len(truth) else truth,
            np.concatenate([part.probabilities for part in parts])[rows],
            parts[0].task_metric,
        )

    @property
    def are_labels(self) -> bool:
        return len(self.truth) > 0

    @property
    def metric(self) -> str:
        """The metric to judge by."""
        return metrics.label_metric(self.truth) if self.are_labels else self.task_metric

    @cached_property
    def columns(self) -> metrics.Columns:
        if self.are_labels:
            return metrics.label_columns(self.probabilities, self.truth)
        references = [example.targets for example in self.examples]
        if self.task_metric == "answer_f1":
            return {"answer_f1": np.array([*map(metrics.answer_f1, self.outputs, references)])}
        return metrics.caption_columns(self.outputs, references)

    @property
    def scores(self) -> dict[str, float]:
        return metrics.scores(self.columns)

    @property
    def credit(self) -> Array:
        """How well each example went: its true label's probability, its F1 or its CIDEr."""
        if self.are_labels:
            return self.probabilities[np.arange(len(self.truth)), self.truth]
        return self.columns["answer_f1" if "answer_f1" in self.columns else "cider"]


def answers_under(
    model: Model, split: Split, conditions: Iterable[Condition]
) -> dict[Condition, Answers]:
    """The answers under each of these conditions that applies to the model."""
    reader = model.reader
    size = len(split.examples)
    labels = [example.targets[0] for example in split.examples] if reader.labels else []
    truth = np.array([*map(reader.label_id, labels)], np.int64)  # refuses an unknown one at once
    neighborhood = Neighborhood(model, split)
    applying = [name for name in conditions if control(name).applies(neighborhood)]
    outputs: dict[Condition, list[str]] = {name: [] for name in applying}
    tables = {name: np.empty((size, len(reader.labels)), np.float32) for name in applying}

    # A batch goes through all the conditions before the next, so that it is read only once.
    starts = range(0, size, reader.batch_size)
    for start in tracked(starts, f"Asking {model.name}") if len(starts) > 4 else starts:
        rows = range(start, min(start + reader.batch_size, size))
        sources = split.encoded(rows)
        for name in applying:
            given = [control(name).gives(neighborhood, row) for row in rows]
            if contexts := [context for context in given if isinstance(context, Context)]:
                batch = reader.generate(sources, contexts, UNSTEERED)
            else:  # an answer that needs no model counts as certain
                batch = [Output(output=str(text), probabilities={str(text): 1.0}) for text in given]
            outputs[name] += [output.output for output in batch]
            tables[name][rows] = [
                [output.probabilities.get(label, 0.0) for label in reader.labels]
                for output in batch
            ]
    return {
        name: Answers(split.examples, outputs[name], truth, tables[name], model.task.metric)
        for name in applying
    }


def answers(model: Model, split: Split) -> Answers:
    """The answers with all the neighbors that the split holds."""
    return answers_under(model, split, ["true"])["true"]


@dataclass
class Evaluation:
    """What is measured of a trained model on its held-out examples."""

    columns: Arrays  # a row for each example
    scores: dict[str, float]
    notes: dict[str, Any] = field(default_factory=dict)  # with "outputs", if the model writes


def look_up_test(card: Card, model: Model, dataset: Dataset) -> Split:
    if dataset.digest != card.data.data_digest:
        raise RetaugError(
            f"The data differ from those that {card.name} was trained on; restore them, or "
            "train the model again."
        )
    return model.look_up(dataset, dataset.test)


def evaluate(model: Model, split: Split, *, full: bool, java: bool = True) -> Evaluation:
    """Scores a model. `full` adds the controls and share against effect, and `java` the metrics
    that need Java."""
    result = evaluate_folds([(model, split)], full=full)
    if "outputs" not in result.notes:
        return result
    unseen = unseen_rows(model, split)
    if java:
        references = [example.targets for example in split.examples]
        result.columns |= spice(result.notes["outputs"], references)
        result.scores = metrics.scores(result.columns)
        result.scores |= meteor(result.notes["outputs"], references, unseen.tolist())
    if len(unseen):
        result.scores |= metrics.unseen_scores(result.columns, unseen)
    return result


def evaluate_folds(
    folds: Sequence[tuple[Model, Split]], *, full: bool, order: Rows | slice = slice(None)
) -> Evaluation:
    """Scores several models as one. Each answers its own examples, and `order` arranges them."""
    with_controls = full and folds[0][0].reader.reads_neighbors
    conditions = list(CONTROLS) if with_controls else ["true"]
    parts = [answers_under(model, split, conditions) for model, split in folds]
    answered = {name: Answers.joined([part[name] for part in parts], order) for name in parts[0]}
    true = answered["true"]
    result = Evaluation(dict(true.columns), true.scores)
    if not true.are_labels:
        result.notes["outputs"] = list(true.outputs)
    if with_controls:
        result.notes["controls"] = {
            name: _control_scores(other, true) for name, other in answered.items()
        }
        fit = share_against_effect(folds)
        if fit:
            result.notes["share_against_effect"] = fit
    return result


def unseen_rows(model: Model, split: Split) -> Rows:
    """The test examples whose target training never had, where a task scores those apart."""
    return np.flatnonzero(split.dataset.unseen if model.task.repeats_targets else [])


def _control_scores(answered: Answers, true: Answers) -> dict[str, float]:
    scores = {"accuracy": answered.scores["accuracy"]} if true.are_labels else answered.scores
    changed = np.array(answered.outputs) != np.array(true.outputs)
    return scores | {"changed": float(changed.mean())}

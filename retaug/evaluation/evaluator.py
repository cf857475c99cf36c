"""The one evaluator: any model answers any examples under any conditions, and is scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from retaug.common.progress import tracked
from retaug.data.dataset import Example
from retaug.evaluation import metrics
from retaug.evaluation.controls import Condition, Controls
from retaug.evaluation.intervals import Interval, Rows, bootstrap
from retaug.model import Model
from retaug.readers.base import UNSTEERED, Array, BaseReader
from retaug.tasks.splits import Split

Name = TypeVar("Name")


@dataclass(frozen=True, eq=False)
class Answers:
    """To some examples, under one condition."""

    examples: Sequence[Example]
    outputs: Sequence[str]
    truth: Rows  # each example's class; empty for captions
    probabilities: Array  # (examples, labels)
    metric: str = ""  # the task's

    @classmethod
    def stated(
        cls, reader: BaseReader, examples: Sequence[Example], outputs: Sequence[str]
    ) -> "Answers":
        """Outputs that come with no probabilities, and so count as certain."""
        labels = np.array(reader.labels, str)
        certain = (np.array(outputs)[:, None] == labels).astype(np.float32)
        return cls(examples, outputs, _truth(reader, examples), certain)

    @classmethod
    def joined(cls, parts: Sequence["Answers"], order: Rows | slice = slice(None)) -> "Answers":
        pairs = [pair for one in parts for pair in zip(one.examples, one.outputs, strict=True)]
        examples, outputs = zip(*(pairs[n] for n in np.arange(len(pairs))[order]), strict=True)
        truth = np.concatenate([one.truth for one in parts])
        table = np.concatenate([one.probabilities for one in parts])[order]
        return cls(examples, outputs, truth[order] if len(truth) else truth, table, parts[0].metric)

    @cached_property
    def columns(self) -> metrics.Columns:
        if len(self.truth):
            return metrics.label_columns(self.probabilities, self.truth)
        if self.metric == "answer_f1":
            pairs = zip(self.outputs, self.examples, strict=True)
            return {self.metric: np.array([metrics.answer_f1(own, e.targets) for own, e in pairs])}
        return metrics.caption_columns(self.outputs, [e.targets for e in self.examples])

    @property
    def scores(self) -> dict[str, float]:
        return metrics.scores(self.columns)

    @property
    def credit(self) -> Array:
        """How well each example went: its true label's probability, its F1 or its CIDEr."""
        if len(self.truth):
            return self.probabilities[np.arange(len(self.truth)), self.truth]
        return self.columns["answer_f1" if "answer_f1" in self.columns else "cider"]

    def interval(self, metric: str) -> Interval:
        return bootstrap(lambda rows: metrics.score(metric, self.columns, rows), len(self.outputs))

    def minus(self, other: "Answers", metric: str) -> Interval:
        """The paired difference."""

        def difference(rows: Rows) -> float:
            return metrics.score(metric, self.columns, rows) - metrics.score(
                metric, other.columns, rows
            )

        return bootstrap(difference, len(self.outputs))


def answers_under(
    model: Model, split: Split, conditions: Mapping[Name, Condition]
) -> dict[Name, Answers]:
    """A batch goes through all the conditions before the next, so that it is read only once."""
    reader, size = model.reader, len(split.examples)
    truth = _truth(reader, split.examples)  # refuses an unknown label before the work
    outputs = {name: list[str]() for name in conditions}
    tables = {name: np.empty((size, len(reader.labels)), np.float32) for name in conditions}
    starts = range(0, size, reader.batch_size)
    for start in tracked(starts, f"Asking {model.name}") if len(starts) > 4 else starts:
        rows = range(start, min(start + reader.batch_size, size))
        sources = split.encoded(rows)
        for name, condition in conditions.items():
            found = reader.generate(sources, [*map(condition, rows)], UNSTEERED)
            outputs[name] += [one.output for one in found]
            tables[name][rows] = [[one.probabilities[n] for n in reader.labels] for one in found]
    return {
        name: Answers(split.examples, outputs[name], truth, tables[name], model.task.metric)
        for name in conditions
    }


def answers(model: Model, split: Split) -> Answers:
    """With all the neighbors that the split holds."""
    own = Controls(model, split).nearest(split.neighbors.shape[1])
    return answers_under(model, split, {"": own})[""]


def _truth(reader: BaseReader, examples: Sequence[Example]) -> Rows:
    return np.array([reader.label_id(e.targets[0]) for e in examples if reader.labels], np.int64)

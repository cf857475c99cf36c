"""Does retrieval help this model on these examples, and does it survive wrong neighbors?"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from retaug.analysis.intervals import Interval, mean_interval
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.grids import Skipped
from retaug.data.formats.parsed import ParsedDataset
from retaug.errors import RetaugError
from retaug.evaluation.attention import share_against_effect
from retaug.evaluation.controls import Condition, Controls
from retaug.evaluation.evaluator import Answers, answers_under
from retaug.evaluation.metrics import label_metric
from retaug.pipeline import MAX_NEIGHBORS, Pipeline
from retaug.tasks import TASKS

if TYPE_CHECKING:
    from pandas import DataFrame

_COUNTS, _COUNTS_IF_SLOW = (1, 2, 4, 8, 16), (1, 4, 8)
Scores = dict[str, float]


@dataclass(frozen=True)
class Case:
    """One example. `gain` is what retrieval added to its CIDEr, or to its label's probability."""

    where: str
    input: str  # a text, or a photo's file name
    references: tuple[str, ...]
    output: str
    without_retrieval: str | None
    gain: float | None
    far_from_memory: bool

    def row(self) -> dict[str, object]:
        return asdict(self) | {"references": " | ".join(self.references)}


@dataclass(frozen=True)
class Experiment:
    """A condition is a number of nearest neighbors, a control's name, or "wrong N"."""

    model: str
    metric: str  # the one to judge by
    usual: int  # the number of neighbors that the model reads
    answers: dict[int | str, Answers] = field(repr=False)  # by condition
    cases: list[Case] = field(repr=False)  # those that retrieval hurt most come first
    majority_written: Interval | None  # how often a word that most neighbors share is written
    share_against_effect: dict[str, Any]
    skipped: Sequence[Skipped] = ()  # the rows whose label the model does not have
    memory: ParsedDataset | None = field(default=None, repr=False)  # if the data served as one
    note: str = ""  # says so, if only the data's own test split was scored

    @property
    def scores(self) -> Scores:
        return self.answers[self.usual].scores

    @property
    def by_neighbors(self) -> dict[int, Scores]:
        """0 is none. Empty for a model without retrieval."""
        return {
            n: one.scores for n, one in self.answers.items() if isinstance(n, int) and self.usual
        }

    @property
    def controls(self) -> dict[str, Scores]:
        return {name: one.scores for name, one in self.answers.items() if isinstance(name, str)}

    def interval(self, condition: int | str | None = None, metric: str | None = None) -> Interval:
        """A score with its 95% interval; by default the usual one."""
        condition = self.usual if condition is None else condition
        return self.answers[condition].interval(self._metric(metric))

    def difference(self, condition: int | str, metric: str | None = None) -> Interval:
        """That condition's score minus the usual one, paired by example."""
        return self.answers[condition].minus(self.answers[self.usual], self._metric(metric))

    def to_frame(self) -> "DataFrame":
        """A row for each case."""
        from pandas import DataFrame

        return DataFrame(case.row() for case in self.cases)

    def _metric(self, asked: str | None) -> str:
        if asked not in (None, *self.scores):
            raise RetaugError(f"There is no score {asked!r}; use one of {', '.join(self.scores)}.")
        return asked or self.metric


def experiment(
    model: Pipeline[Any],
    dataset: Dataset,
    examples: Sequence[Example],
    counts: Sequence[int] | None = None,
) -> Experiment:
    task, reader = model.task, model.reader
    if dataset.task != task.name:
        other = TASKS[dataset.task].examples_noun
        raise RetaugError(f"{model.name} is scored on {task.examples_noun}, and those are {other}.")
    if counts is None:
        counts = _COUNTS if reader.batch_size > 1 else _COUNTS_IF_SLOW
    if not all(0 <= count <= MAX_NEIGHBORS for count in counts):
        raise RetaugError(f"A model reads 0 to {MAX_NEIGHBORS} neighbors; ask for so many.")
    usual = model.retriever.k if reader.reads_neighbors else 0
    counts = sorted({0, usual, *counts}) if usual else [0]
    split = model.look_up(dataset, examples, max(counts))
    controls = Controls(model, split)
    conditions: dict[int | str, Condition] = {count: controls.nearest(count) for count in counts}
    if usual:
        conditions["random"] = controls.random
        for count in sorted({math.ceil(usual / 4), math.ceil(usual / 2), usual}):
            conditions[f"wrong {count}"] = controls.wrong(count)
    if task.has_regions:
        conditions["blind"] = controls.withheld
    found = answers_under(model, split, conditions)
    if typical := controls.typical():
        found["typical"] = Answers.stated(reader, examples, typical)
    own, without = found[usual], found[0]
    gains, distances = (own.credit - without.credit).tolist(), split.distances.tolist()
    cases = [
        Case(
            example.origin or example.id,
            example.input,
            example.targets,
            own.outputs[n],
            without.outputs[n] if usual else None,
            gains[n] if usual else None,
            bool(distances) and model.is_far(distances[n], example.input),
        )
        for n, example in enumerate(examples)
    ]
    majority = controls.majority_written(own.outputs) if usual else []
    return Experiment(
        model.name,
        task.metric if task.writes else label_metric(own.truth),
        usual,
        found,
        sorted(cases, key=lambda case: case.gain or 0),
        mean_interval(np.array(majority)) if majority else None,
        share_against_effect([(model, split)]) if usual else {},
    )

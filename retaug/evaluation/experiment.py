"""Does retrieval help this model on these examples, and does it survive wrong neighbors?

The model runs as it is, edits and all, on a dataset's test examples or on the user's own.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from retaug.common.errors import RetaugError
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.grids import Skipped
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.splitting import pooled
from retaug.evaluation.attention import share_against_effect
from retaug.evaluation.conditions import Condition, Neighborhood, with_wrong
from retaug.evaluation.evaluator import Answers, answers_under
from retaug.evaluation.intervals import Interval, mean_interval, paired_difference, score_interval
from retaug.model import Model
from retaug.selection import MAX_NEIGHBORS
from retaug.tasks import TASKS
from retaug.tasks.splits import Split

if TYPE_CHECKING:
    from pandas import DataFrame

_COUNTS = (1, 2, 4, 8, 16)  # of neighbors
_COUNTS_IF_SLOW = (1, 4, 8)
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
    """A model's answers under each condition: a number of neighbors, a control, or "wrong N"."""

    model: str
    metric: str  # the one to judge by
    usual: int  # the number of neighbors that the model reads
    answers: dict[Condition, Answers] = field(repr=False)  # by condition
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
        """The scores for each number of neighbors, from 0. Empty for a model without retrieval."""
        return {
            n: answers.scores
            for n, answers in self.answers.items()
            if isinstance(n, int) and self.usual
        }

    @property
    def controls(self) -> dict[str, Scores]:
        return {
            name: answers.scores for name, answers in self.answers.items() if isinstance(name, str)
        }

    def interval(self, condition: Condition | None = None, metric: str | None = None) -> Interval:
        """A score with its 95% interval; by default the usual one."""
        condition = self.usual if condition is None else condition
        return score_interval(self._metric(metric), self.answers[condition].columns)

    def difference(self, condition: Condition, metric: str | None = None) -> Interval:
        """That condition's score minus the usual one, paired by example."""
        usual = self.answers[self.usual].columns
        return paired_difference(self._metric(metric), [usual], [self.answers[condition].columns])

    def to_frame(self) -> "DataFrame":
        """A row for each case."""
        from pandas import DataFrame

        return DataFrame(case.row() for case in self.cases)

    def _metric(self, asked: str | None) -> str:
        if asked not in (None, *self.scores):
            raise RetaugError(f"There is no score {asked!r}; use one of {', '.join(self.scores)}.")
        return asked or self.metric


def experiment(
    model: Model,
    dataset: Dataset,
    examples: Sequence[Example],
    counts: Sequence[int] | None = None,
) -> Experiment:
    """Scores the examples with each of `counts` neighbors, and under the controls."""
    if dataset.task != model.task.name:
        theirs = TASKS[dataset.task].examples_noun
        raise RetaugError(
            f"{model.name} is scored on {model.task.examples_noun}, and those are {theirs}."
        )
    if counts is None:
        counts = _COUNTS if model.reader.batch_size > 1 else _COUNTS_IF_SLOW
    if not all(0 <= count <= MAX_NEIGHBORS for count in counts):
        raise RetaugError(f"A model reads 0 to {MAX_NEIGHBORS} neighbors; ask for so many.")
    usual = model.retriever.k if model.reader.reads_neighbors else 0
    counts = sorted({0, usual, *counts}) if usual else [0]
    conditions: list[Condition] = [*counts]
    if usual:
        spoiled = sorted({math.ceil(usual / 4), math.ceil(usual / 2), usual})
        conditions += ["random", *map(with_wrong, spoiled)]

    split = model.look_up(dataset, examples, max(counts))
    answers = answers_under(model, split, [*conditions, "blind", "typical"])
    majority = Neighborhood(model, split).majority_written(answers[usual].outputs) if usual else []
    return Experiment(
        model=model.name,
        metric=answers[usual].metric,
        usual=usual,
        answers=answers,
        cases=_cases(model, split, answers[usual], answers[0] if usual else None),
        majority_written=mean_interval(np.array(majority)) if majority else None,
        share_against_effect=share_against_effect([(model, split)]) if usual else {},
    )


def _cases(model: Model, split: Split, usual: Answers, without: Answers | None) -> list[Case]:
    """The examples, with those that retrieval hurt most first."""
    gains = (usual.credit - without.credit).tolist() if without else []
    distances = split.distances.tolist()
    cases = [
        Case(
            where=example.origin or example.id,
            input=example.input,
            references=example.targets,
            output=usual.outputs[n],
            without_retrieval=without.outputs[n] if without else None,
            gain=gains[n] if without else None,
            far_from_memory=bool(distances) and model.is_far(distances[n], example.input),
        )
        for n, example in enumerate(split.examples)
    ]
    return sorted(cases, key=lambda case: case.gain or 0)


_MOST_UNKNOWN = 0.1  # of a table's rows


def sampled(examples: Sequence[Example], limit: int | None) -> list[Example]:
    """A fixed random sample. Files are often sorted by label, so the first ones would not do."""
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise RetaugError(f"Cannot score {limit} examples; ask for at least one.")
    return (
        random.Random(0).sample(examples, limit) if limit and limit < len(examples) else [*examples]
    )


def experiment_on(
    model: Model,
    data: Dataset | ParsedDataset,
    counts: Sequence[int] | None = None,
    limit: int | None = None,
) -> Experiment:
    """Scores the test split that the data name, or all their examples if they name none.

    A reader that needs no training gets a labelled table as its memory too, unless it was given
    another: each row then retrieves from the others, or from the table's training rows.
    """
    if isinstance(data, Dataset):
        return experiment(model, data, sampled(data.test, limit), counts)
    task = TASKS[data.task]
    memory = None
    skipped: list[Skipped] = []
    if data.has_labels and model.reader.takes_any_labels and model.memory.added is None:
        dataset = pooled(task.split(data, ""))
        memory = replace(data, examples=[*dataset.train])
        model = model.with_edits(()).with_memory(memory)
    else:
        if data.has_labels and task is model.task:
            data, skipped = with_known_labels(data, model)
        dataset = task.own_dataset("", {"test": data.examples}, data.photos)
    examples = scored_examples(data)
    note = ""
    if len(examples) < len(data.examples):
        model = _without_entries(model, {task.example_id(dataset, e) for e in examples})
        note = (
            f"The data name {len(examples):,} of their {len(data.examples):,} examples as the test "
            "split. Only those are scored, and none of them is retrieved."
        )
    else:
        examples = list(dataset.test)
    result = experiment(model, dataset, sampled(examples, limit), counts)
    return replace(result, skipped=skipped, memory=memory, note=note)


def scored_examples(data: ParsedDataset) -> list[Example]:
    """The examples of the test split that the data name, or else all."""
    named = [example for example in data.examples if data.splits.get(example.origin) == "test"]
    return named or data.examples


def _without_entries(model: Model, content_ids: set[str]) -> Model:
    """The model without these among the entries that the user added to its memory."""
    memory = model.memory
    if memory.added is None:
        return model
    entries = zip(memory.ids, memory.contents, memory.added, strict=True)
    hidden = {name for name, content, added in entries if added and content in content_ids}
    if len(hidden) == len(memory):
        raise RetaugError("The memory holds only the test examples; give it the training ones.")
    return model.with_memory(memory.subset(lambda name: name not in hidden)) if hidden else model


def with_known_labels(data: ParsedDataset, model: Model) -> tuple[ParsedDataset, list[Skipped]]:
    """The data without a few rows of other labels. Many such rows mean another task: an error."""
    labels = model.reader.labels
    known = {label.lower() for label in labels}
    others = [example for example in data.examples if example.targets[0].lower() not in known]
    if len(others) > _MOST_UNKNOWN * len(data.examples) + 1 or len(others) == len(data.examples):
        raise RetaugError(
            f"{model.name} does not have the label of {len(others):,} rows, such as "
            f"{others[0].targets[0]!r} in {others[0].origin}; use only {', '.join(labels)}."
        )
    skipped = [Skipped(e.origin, f"{model.name} has no label {e.targets[0]!r}") for e in others]
    return data.fixed({example.origin: None for example in others}), skipped

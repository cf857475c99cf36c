"""Does retrieval help this model on these examples, and does it survive wrong neighbors?

Runs a model as it is, edits and all, on a dataset's test examples or on the user's own.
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
from retaug.evaluation.controls import Condition, Controls
from retaug.evaluation.evaluator import Answers, answers_under
from retaug.evaluation.held_out import evaluate, look_up_test
from retaug.evaluation.intervals import Interval, mean_interval
from retaug.evaluation.metrics import label_metric
from retaug.evaluation.results import Results, load_results
from retaug.model import Model
from retaug.selection import MAX_NEIGHBORS
from retaug.store.cards import Card
from retaug.store.datasets import dataset_of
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
    model: Model,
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


_MOST_UNKNOWN = 0.1  # of a table's rows


def sampled(examples: Sequence[Example], limit: int | None) -> list[Example]:
    """Files are often sorted by label, so the first ones would not do."""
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
    task, memory, skipped = TASKS[data.task], None, list[Skipped]()
    if data.has_labels and model.reader.takes_any_labels and model.memory.added is None:
        dataset = pooled(task.split(data, ""))
        memory = replace(data, examples=[*dataset.train])
        model = model.with_edits(()).with_memory(memory)
    else:
        if data.has_labels and task is model.task:
            data, skipped = _with_known_labels(data, model)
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
    found = experiment(model, dataset, sampled(examples, limit), counts)
    return replace(found, skipped=skipped, memory=memory, note=note)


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


def _with_known_labels(data: ParsedDataset, model: Model) -> tuple[ParsedDataset, list[Skipped]]:
    """A few rows with another label are left out. Many mean that the table is of another task."""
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


def measured_results(card: Card, model: Model, *, full: bool = False) -> Results:
    """In place of the stored ones, for a model whose memory was edited or swapped."""
    if card.data.cross_validated:
        raise RetaugError(
            f"{card.name} was trained on all its examples, so with another memory it has no test "
            "split; score it on new data with `retaug evaluate --data`, or retaug.experiment."
        )
    stored, split = load_results(card), look_up_test(card, model, dataset_of(card.data))
    found = evaluate(model, split, full=full, java=False)
    return replace(
        stored,
        name=f"{card.name} with its memory changed",
        scores=found.scores,
        columns=found.columns,
        seeds=[found.columns],
        notes=found.notes,
    )

"""Runs a model as it is, edits and all, on a dataset's test examples or on the user's own."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from retaug.data.dataset import Dataset, Example
from retaug.data.formats.grids import Skipped
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.splitting import pooled
from retaug.errors import RetaugError
from retaug.evaluation.experiment import Experiment, experiment
from retaug.evaluation.held_out import evaluate, look_up_test
from retaug.memories import with_examples
from retaug.pipeline import Pipeline
from retaug.store.cards import Card
from retaug.store.datasets import dataset_of
from retaug.studies.results import Results, load_results
from retaug.tasks import TASKS

_MOST_UNKNOWN = 0.1  # of a table's rows


def sampled(examples: Sequence[Example], limit: int | None) -> list[Example]:
    """Files are often sorted by label, so the first ones would not do."""
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise RetaugError(f"Cannot score {limit} examples; ask for at least one.")
    return (
        random.Random(0).sample(examples, limit) if limit and limit < len(examples) else [*examples]
    )


def experiment_on(
    model: Pipeline[Any],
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
        model = with_examples(model, memory, add=False)[0]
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


def _without_entries(model: Pipeline[Any], content_ids: set[str]) -> Pipeline[Any]:
    """The model without these among the entries that the user added to its memory."""
    memory = model.memory
    if memory.added is None:
        return model
    entries = zip(memory.ids, memory.contents, memory.added, strict=True)
    hidden = {name for name, content, added in entries if added and content in content_ids}
    if len(hidden) == len(memory):
        raise RetaugError("The memory holds only the test examples; give it the training ones.")
    return model.reading(memory.subset(lambda name: name not in hidden)) if hidden else model


def _with_known_labels(
    data: ParsedDataset, model: Pipeline[Any]
) -> tuple[ParsedDataset, list[Skipped]]:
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


def measured_results(card: Card, model: Pipeline[Any], *, full: bool = False) -> Results:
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

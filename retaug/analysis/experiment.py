"""Scores a model on a user's own examples: with each number of neighbors, and one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from retaug.analysis import metrics
from retaug.analysis.controls import most_typical
from retaug.data.formats.intake import Intake
from retaug.errors import RetaugError
from retaug.tasks import TASKS
from retaug.tasks.labeler import Labeler
from retaug.tasks.predictor import MAX_NEIGHBORS, Predictor
from retaug.tasks.splits import Split
from retaug.tasks.writer import Writer

_COUNTS = (0, 1, 2, 4, 8, 16)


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


@dataclass(frozen=True)
class Experiment:
    model: str
    scores: dict[str, float]  # with as many neighbors as the model usually reads
    by_neighbors: dict[int, dict[str, float]]  # 0 is none; empty for a model without retrieval
    controls: dict[str, dict[str, float]]  # for captions: "blind", and "typical" if it can be had
    cases: list[Case]  # those that retrieval hurt most come first
    share_against_effect: dict[str, Any] = field(default_factory=dict)  # where it was surveyed


def experiment(model: Predictor, intake: Intake, counts: Sequence[int] | None = None) -> Experiment:
    task, usual = model.task, model.variant.neighbors
    if intake.task != task.name:
        other = TASKS[intake.task].examples_noun
        raise RetaugError(f"{model.name} is scored on {task.examples_noun}, and those are {other}.")
    counts = (
        sorted({0, usual, *(_COUNTS if counts is None else counts)}) if model.target_kind else []
    )
    if not all(0 <= count <= MAX_NEIGHBORS for count in counts):
        raise RetaugError(f"A model reads 0 to {MAX_NEIGHBORS} neighbors; ask for so many.")
    dataset = task.own_dataset("", {"test": intake.examples}, intake.photos)
    split = model.look_up(dataset, dataset.test, max(counts, default=0))
    runs = {count: _run(model, split, count) for count in counts or [usual]}
    outputs, scores, credit = runs[usual]
    others, _, credit_without = runs.get(0, ([None] * len(outputs), None, None))
    gains = [None] * len(outputs) if credit_without is None else (credit - credit_without).tolist()
    far = (model.is_far(d, e.input) for d, e in zip(split.distances, split.examples, strict=True))
    found = zip(split.examples, outputs, others, gains, far, strict=True)
    cases = [
        Case(example.origin, example.input, example.targets, output, without, gain, is_far)
        for example, output, without, gain, is_far in found
    ]
    by_neighbors = {count: runs[count][1] for count in counts}
    controls = _controls(model, split.nearest(usual)) if isinstance(model, Writer) else {}
    return Experiment(
        model.name, scores, by_neighbors, controls, sorted(cases, key=lambda c: c.gain or 0)
    )


def _run(
    model: Predictor, split: Split, count: int
) -> tuple[list[str], dict[str, float], np.ndarray]:
    """The outputs, their scores, and how well each example went."""
    split, examples = split.nearest(count or 1), split.examples
    absent = None if count else model.absent(len(examples))
    if isinstance(model, Writer):
        outputs = model.captions(split, absent)
        columns = metrics.caption_columns(outputs, [example.targets for example in examples])
        return outputs, metrics.scores(columns), columns["cider"]
    assert isinstance(model, Labeler)
    truth, texts = model.label_numbers(examples), model.texts(split)
    chances = model.answers(
        texts, model.of_rows(split.neighbors) if count else absent
    ).probabilities
    scores = metrics.scores(metrics.label_columns(chances, truth))
    outputs = [model.memory.labels[answer] for answer in chances.argmax(1)]
    return outputs, scores, chances[np.arange(len(truth)), truth]


def _controls(model: Writer, split: Split) -> dict[str, dict[str, float]]:
    written, memory = {}, model.memory
    if model.task.has_regions:
        written["blind"] = model.captions(split, blind=True)
    near = [[*memory.entries([memory.ids[n] for n in rows if n >= 0])] for rows in split.neighbors]
    if all(entry.captions for entries in near for entry in entries):
        written["typical"] = [most_typical([c for e in one for c in e.captions]) for one in near]
    references = [example.targets for example in split.examples]
    return {name: metrics.caption_scores(texts, references) for name, texts in written.items()}

"""Looks for faults in a dataset by itself: doubtful labels, copies, leaks and outliers.

It needs the examples' keys and, for labels, regressions. No LSTM is trained.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.data.dataset import Dataset, Example
from retaug.data.formats.parsed import misspellings
from retaug.data.splitting import folds_for
from retaug.retrieval.keys import LARGE, WITH_FAISS, Index, Keys
from retaug.tasks import TASKS
from retaug.tasks.splits import features_of
from retaug.training.folds import PENALTIES, WRONG_LABELS, regressions_of, weigh

Kind = Literal[
    "disputed label", "misspelt label", "conflicting labels", "duplicate", "near duplicate", "leak",
    "outlier", "accepted label",
]  # fmt: skip
_NEIGHBORS = 10
_QUOTED_NEIGHBORS = 3
_DISPUTED = 0.2  # of doubt; a look costs little, and a wrong label more
_NEAR = 0.32  # between unit keys: a cosine of 0.95


@dataclass(frozen=True)
class Finding:
    kind: Kind
    id: str
    where: str  # the line or file, for a user's data; else the id
    split: str
    reason: str
    other: str | None = None  # where its twin is
    suggested_label: str | None = None  # only where its own is disputed
    score: float | None = None  # its doubt: the probability that its label is wrong
    suggested: str | None = None  # the likeliest label, which may be its own
    neighbors: tuple[str, ...] = ()  # the nearest rows, each with its label and its opening


class Audit(NamedTuple):
    findings: list[Finding]
    ranking: list[Finding]  # of every row with a label, by doubt


def audit(dataset: Dataset, encoder: str | None = None, by_phrases: bool = True) -> Audit:
    """Without `by_phrases`, labels are judged by the sentence vectors alone, which is quicker."""
    task = TASKS[dataset.task]
    task.check_memory([])  # a task without a memory has no keys either
    rows = _Rows(dataset, encoder or task.default_encoder, by_phrases)
    findings = [finding for finding in rows.judged if finding.kind != "accepted label"]
    findings += rows.exact_copies()
    findings += rows.near_copies_and_outliers()
    ranking = rows.judged if dataset.has_labels else []
    return Audit(_by_doubt(findings), _by_doubt(ranking))


def held_out_chances(
    examples: Sequence[Example], encoder: str, by_phrases: bool = True
) -> NDArray[np.float64]:
    """Each example's probability of each label, in sorted order, by fits that never saw it."""
    from scipy.special import softmax

    regressions = regressions_of(tuple(examples), encoder)
    parts = [part for part in PENALTIES if by_phrases or part != "phrases"]
    scores = np.dstack([regression.held_out for regression in regressions.of(parts)])
    weighing = weigh(scores, regressions.truth, balance=0)
    return np.asarray(softmax(weighing(scores).astype(float), axis=1))


def place_of(example: Example) -> str:
    """The line or file of a user's example, or else its id."""
    return example.origin or example.id


class _Rows:
    """The examples of all splits, numbered in one row, with their copies and their neighbors."""

    def __init__(self, dataset: Dataset, encoder: str, by_phrases: bool) -> None:
        self.has_labels = dataset.has_labels
        self.examples = [example for split in dataset.splits.values() for example in split]
        self.splits = [name for name, split in dataset.splits.items() for _ in split]
        # A table that is cross-validated as a whole has no splits to leak across.
        self.can_leak = not folds_for(dataset) or dataset.own_test
        by_content = defaultdict[str, list[int]](list)
        for row, example in enumerate(self.examples):
            by_content[TASKS[dataset.task].example_id(dataset, example)].append(row)
        self.copies = list(by_content.values())  # the rows of each distinct input
        self.distinct = np.array([rows[0] for rows in self.copies])
        distinct_examples = [self.examples[row] for row in self.distinct]
        self.distances, positions = _nearest(dataset, distinct_examples, encoder)
        self.neighbors = self.distinct[positions]
        self.judged = [
            Finding("accepted label", example.id, place_of(example), split, "")
            for example, split in zip(self.examples, self.splits, strict=True)
        ]
        if self.has_labels:
            self.judged = list(self._with_doubts(encoder, by_phrases))

    def exact_copies(self) -> Iterator[Finding]:
        for rows in self.copies:
            first_by_label: dict[object, int] = {}
            for row in rows:
                label = self.examples[row].targets if self.has_labels else None
                first = first_by_label.setdefault(label, row)
                if first != row:
                    yield self._twin("duplicate", row, first, "the same as")
                elif self.can_leak and self.splits[row] != self.splits[rows[0]]:
                    yield self._twin("duplicate", row, rows[0], "the same as")
            if len(first_by_label) == 1:
                continue
            for row in rows:
                label = self.examples[row].targets
                other = next(first for theirs, first in first_by_label.items() if theirs != label)
                yield self._twin("conflicting labels", row, other, "the same as")

    def near_copies_and_outliers(self) -> Iterator[Finding]:
        lower, upper = np.percentile(self.distances[:, 0], [25, 75])
        fence = max(upper + 1.5 * (upper - lower), _NEAR)  # Tukey's
        first_of_group: dict[str, int] = {}
        for row, distances, neighbors in zip(
            self.distinct.tolist(), self.distances, self.neighbors, strict=True
        ):
            group = self.examples[row].group
            first = first_of_group.setdefault(group, row) if group else row
            if self.splits[first] != self.splits[row]:
                yield self._twin("leak", row, first, "in one group with")
            near_and_earlier = neighbors[(distances < _NEAR) & (neighbors < row)]
            if len(near_and_earlier):
                yield self._twin("near duplicate", row, near_and_earlier[0], "nearly the same as")
            if distances[0] > fence:
                reason = "far from every other example"
                yield replace(self.judged[row], kind="outlier", reason=reason)

    def _twin(self, kind: Kind, row: int, other: int, relation: str) -> Finding:
        """A finding on two rows that belong together. Across two splits, it is a leak."""
        twin = self.examples[other]
        reason = f"{relation} {place_of(twin)}"
        if self.has_labels and self.examples[row].targets != twin.targets:
            reason += f", which is labelled {twin.targets[0]}"
        across_splits = self.splits[row] != self.splits[other]
        if across_splits and self.can_leak and kind != "conflicting labels":
            kind = "leak"
            reason += f", in the {self.splits[other]} split"
        return replace(self.judged[row], kind=kind, reason=reason, other=place_of(twin))

    def _with_doubts(self, encoder: str, by_phrases: bool) -> Iterator[Finding]:
        """Each row, with how likely its label is wrong, and what speaks for another."""
        given = [example.targets[0] for example in self.examples]
        meant = misspellings(Counter(given))
        respelt = [
            replace(example, targets=(meant.get(label, label),))
            for example, label in zip(self.examples, given, strict=True)
        ]
        labels = sorted({example.targets[0] for example in respelt})
        neighbors_of = {
            row: neighbors
            for rows, neighbors in zip(self.copies, self.neighbors, strict=True)
            for row in rows
        }
        for row, chances in enumerate(held_out_chances(respelt, encoder, by_phrases)):
            label = given[row]
            likeliest = labels[chances.argmax()]
            chance = chances[labels.index(respelt[row].targets[0])]
            doubt = _doubt(chance, len(labels))
            neighbors = [self.examples[neighbor] for neighbor in neighbors_of[row]]
            agreeing = sum(neighbor.targets[0] == likeliest for neighbor in neighbors)
            reason = (
                f"it is labelled {label}; other rows make that {chance:.0%} likely, and "
                f"{agreeing} of its {len(neighbors)} neighbors are labelled {likeliest}"
            )
            kind: Kind = "accepted label"
            if label in meant:
                kind = "misspelt label"
                doubt = 1.0
                likeliest = meant[label]
                reason = f"{label} looks like a misspelling of {likeliest}"
            elif doubt > _DISPUTED and likeliest != label:
                kind = "disputed label"
            yield replace(
                self.judged[row],
                kind=kind,
                reason=reason,
                suggested_label=None if kind == "accepted label" else likeliest,
                score=doubt,
                suggested=likeliest,
                neighbors=tuple(map(_quoted, neighbors[:_QUOTED_NEIGHBORS])),
            )


def _doubt(chance: float, classes: int) -> float:
    """By Bayes' rule, the probability that a label is wrong, if other rows give it this chance."""
    if_wrong = (1 - chance) * WRONG_LABELS / max(classes - 1, 1)
    if_right = chance * (1 - WRONG_LABELS)
    return float(if_wrong / (if_wrong + if_right))


def _by_doubt(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -(finding.score or 0))


def _quoted(example: Example) -> str:
    return f"{place_of(example)} ({example.targets[0]}): {example.input[:80]}"


def _nearest(
    dataset: Dataset, examples: Sequence[Example], encoder: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each example's distances to the nearest others, and their positions."""
    keys = features_of(dataset, examples, encoder).keys()
    keys /= np.linalg.norm(keys, axis=1, keepdims=True)
    searched = Index(keys) if len(keys) >= LARGE and WITH_FAISS else Keys(keys)
    distances, positions = searched.nearest(keys, _NEIGHBORS + 1)
    is_itself = positions == np.arange(len(keys))[:, None]
    others = np.argsort(is_itself, axis=1, kind="stable")[:, :-1]
    return np.take_along_axis(distances, others, 1), np.take_along_axis(positions, others, 1)

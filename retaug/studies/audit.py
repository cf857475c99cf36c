"""Looks for faults in a dataset with its keys alone: nothing is trained."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from retaug.data.dataset import Dataset, Example
from retaug.errors import RetaugError
from retaug.memory.index import Index
from retaug.memory.keys import LARGE, Keys
from retaug.memory.search import WITH_FAISS
from retaug.tasks import TASKS
from retaug.tasks.splits import features_of

Kind = Literal["duplicate", "near duplicate", "leak", "disputed label", "outlier"]
_VOTERS = 10
_DISPUTING_MAJORITY, _OWN_SUPPORT = 0.7, 0.1
_NEAR = 0.32  # between unit keys: a cosine of 0.95


@dataclass(frozen=True)
class Finding:
    kind: Kind
    id: str
    where: str  # the line or file, for a user's data; else the id
    split: str
    reason: str
    other: str | None = None  # where its twin is
    suggested_label: str | None = None


def audit(dataset: Dataset, encoder: str | None = None) -> list[Finding]:
    task, named = TASKS[dataset.task], dataset.splits
    if not task.has_memory:
        raise RetaugError(
            f"The {task.examples_noun} have no keys to audit; choose another dataset."
        )
    examples = [example for split in named.values() for example in split]
    splits = [name for name, split in named.items() for _ in split]

    def finding(kind: Kind, row: int, reason: str, other: int | None = None) -> Finding:
        twin = None if other is None else _where(examples[other])
        return Finding(kind, examples[row].id, _where(examples[row]), splits[row], reason, twin)

    def twin(kind: Kind, row: int, first: int, relation: str) -> Finding:
        reason = f"{relation} {_where(examples[first])}"
        if dataset.has_labels and examples[row].targets != examples[first].targets:
            reason += f", which is labelled {examples[first].targets[0]}"
        if splits[row] != splits[first]:
            return finding("leak", row, f"{reason}, in the {splits[first]} split", first)
        return finding(kind, row, reason, first)

    findings, distinct, groups = [], dict[str, int](), dict[str | None, int]()
    for row, example in enumerate(examples):
        if (first := distinct.setdefault(task.example_id(dataset, example), row)) != row:
            findings.append(twin("duplicate", row, first, "the same as"))
        elif (
            example.group and splits[first := groups.setdefault(example.group, row)] != splits[row]
        ):
            findings.append(twin("leak", row, first, "in one group with"))

    rows = np.array(list(distinct.values()))
    keys = features_of(dataset, [examples[n] for n in rows], encoder or task.default_encoder).keys()
    keys /= np.linalg.norm(keys, axis=1, keepdims=True)
    searched = Index(keys) if len(keys) >= LARGE and WITH_FAISS else Keys(keys)
    distances, found = searched.nearest(keys, _VOTERS + 1)
    others_first = np.argsort(found == np.arange(len(rows))[:, None], axis=1, kind="stable")[:, :-1]
    distances = np.take_along_axis(distances, others_first, 1)
    neighbors = rows[np.take_along_axis(found, others_first, 1)]
    lower, upper = np.percentile(distances[:, 0], [25, 75])
    for row, near, others in zip(rows.tolist(), distances, neighbors, strict=True):
        if len(earlier := others[(near < _NEAR) & (others < row)]):
            findings.append(twin("near duplicate", row, earlier[0], "nearly the same as"))
        if near[0] > max(upper + 1.5 * (upper - lower), _NEAR):  # Tukey's fence
            findings.append(finding("outlier", row, "far from every other example"))
        if dataset.has_labels:
            findings += _disputed(examples[row], splits[row], [examples[n] for n in others])
    return findings


def _disputed(example: Example, split: str, voters: list[Example]) -> Iterator[Finding]:
    votes = Counter(voter.targets[0] for voter in voters)
    label, count = votes.most_common(1)[0]
    supported = votes[example.targets[0]] > _OWN_SUPPORT * len(voters)
    if count >= _DISPUTING_MAJORITY * len(voters) and not supported:
        reason = f"{count} of its {len(voters)} neighbors are labelled {label}"
        yield Finding("disputed label", example.id, _where(example), split, reason, None, label)


def _where(example: Example) -> str:
    return example.origin or example.id

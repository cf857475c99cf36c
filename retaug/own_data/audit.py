"""Looks for faults in a dataset with its keys and, for labels, regressions. No LSTM is trained."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.parsed import misspellings
from retaug.data.splitting import folds_for
from retaug.retrieval.keys import LARGE, WITH_FAISS, Index, Keys
from retaug.tasks import TASKS
from retaug.tasks.splits import features_of
from retaug.training.folds import PENALTIES, WRONG, regressions_of, weigh

Kind = Literal[
    "disputed label", "misspelt label", "conflicting labels", "duplicate", "near duplicate", "leak",
    "outlier", "accepted label",
]  # fmt: skip
_NEIGHBORS, _QUOTED = 10, 3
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
    score: float | None = None  # the probability that its label is wrong
    suggested: str | None = None  # the likeliest label, which may be its own
    neighbors: tuple[str, ...] = ()  # the nearest rows, each with its label and its opening


class Audit(NamedTuple):
    findings: list[Finding]
    ranking: list[Finding]  # of every row with a label, by doubt


def audit(dataset: Dataset, encoder: str | None = None) -> Audit:
    task, named = TASKS[dataset.task], dataset.splits
    if not task.has_memory:
        raise RetaugError(
            f"The {task.examples_noun} have no keys to audit; choose another dataset."
        )
    examples, encoder = (
        [e for split in named.values() for e in split],
        encoder or task.default_encoder,
    )
    splits = [name for name, split in named.items() for _ in split]
    placed = zip(examples, splits, strict=True)
    rows = [Finding("accepted label", e.id, _where(e), split, "") for e, split in placed]
    copies = defaultdict[str, list[int]](list)
    for row, example in enumerate(examples):
        copies[task.example_id(dataset, example)].append(row)
    distinct = np.array([same[0] for same in copies.values()])
    distances, neighbors = _nearest(dataset, [examples[n] for n in distinct], encoder)
    neighbors = distinct[neighbors]
    if dataset.has_labels:
        near = {n: its for same, its in zip(copies.values(), neighbors, strict=True) for n in same}
        rows = list(_judged(rows, examples, near, encoder))
    pooled = folds_for(dataset) and not dataset.own_test  # then there are no splits to leak across

    def twin(kind: Kind, row: int, first: int, relation: str) -> Finding:
        reason = f"{relation} {rows[first].where}"
        if dataset.has_labels and examples[row].targets != examples[first].targets:
            reason += f", which is labelled {examples[first].targets[0]}"
        if splits[row] != splits[first] and not pooled and kind != "conflicting labels":
            kind, reason = "leak", f"{reason}, in the {splits[first]} split"
        return replace(rows[row], kind=kind, reason=reason, other=rows[first].where)

    findings, groups = [row for row in rows if row.kind != "accepted label"], dict[str, int]()
    for same in copies.values():
        by_label = dict[object, int]()
        for row in same:
            first = by_label.setdefault(dataset.has_labels and examples[row].targets, row)
            if first != row or (splits[row] != splits[first := same[0]] and not pooled):
                findings.append(twin("duplicate", row, first, "the same as"))
        for row in same * (len(by_label) > 1):
            other = next(n for label, n in by_label.items() if label != examples[row].targets)
            findings.append(twin("conflicting labels", row, other, "the same as"))
    lower, upper = np.percentile(distances[:, 0], [25, 75])
    for row, apart, others in zip(distinct.tolist(), distances, neighbors, strict=True):
        if (group := examples[row].group) and splits[groups.setdefault(group, row)] != splits[row]:
            findings.append(twin("leak", row, groups[group], "in one group with"))
        if len(earlier := others[(apart < _NEAR) & (others < row)]):
            findings.append(twin("near duplicate", row, earlier[0], "nearly the same as"))
        if apart[0] > max(upper + 1.5 * (upper - lower), _NEAR):  # Tukey's fence
            findings.append(
                replace(rows[row], kind="outlier", reason="far from every other example")
            )
    ranking = rows if dataset.has_labels else []
    return Audit(*(sorted(one, key=lambda f: -(f.score or 0)) for one in (findings, ranking)))


def held_out_chances(examples: Sequence[Example], encoder: str) -> NDArray[np.float64]:
    """Each example's probability of each label, in sorted order, by fits that never saw it."""
    from scipy.special import softmax

    known = regressions_of(tuple(examples), encoder)
    scores = np.dstack([one.held_out for one in known.of(list(PENALTIES))])
    return np.asarray(softmax(weigh(scores, known.truth, balance=0)(scores).astype(float), axis=1))


def _judged(
    rows: Sequence[Finding], examples: Sequence[Example], near: dict[int, np.ndarray], encoder: str
) -> Iterator[Finding]:
    meant = misspellings(Counter(example.targets[0] for example in examples))
    mended = [replace(e, targets=(meant.get(e.targets[0], e.targets[0]),)) for e in examples]
    labels = sorted({example.targets[0] for example in mended})
    for n, probabilities in enumerate(held_out_chances(mended, encoder)):
        own, likeliest = examples[n].targets[0], labels[probabilities.argmax()]
        right = probabilities[labels.index(mended[n].targets[0])]
        wrong = (1 - right) * WRONG / max(len(labels) - 1, 1)  # by Bayes' rule, with `right` below
        doubt, voters = float(wrong / (wrong + right * (1 - WRONG))), [examples[m] for m in near[n]]
        agree = sum(voter.targets[0] == likeliest for voter in voters)
        reason = (
            f"it is labelled {own}; other rows make that {right:.0%} likely, and {agree} of its "
            f"{len(voters)} neighbors are labelled {likeliest}"
        )
        kind: Kind = "disputed label" if doubt > _DISPUTED and likeliest != own else rows[n].kind
        if own in meant:
            kind, doubt, likeliest = "misspelt label", 1.0, meant[own]
            reason = f"{own} looks like a misspelling of {likeliest}"
        yield replace(
            rows[n],
            kind=kind,
            reason=reason,
            suggested_label=None if kind == "accepted label" else likeliest,
            score=doubt,
            suggested=likeliest,
            neighbors=tuple(
                f"{_where(e)} ({e.targets[0]}): {e.input[:80]}" for e in voters[:_QUOTED]
            ),
        )


def _nearest(
    dataset: Dataset, examples: Sequence[Example], encoder: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each example's distances to the nearest others, and their positions."""
    keys = features_of(dataset, examples, encoder).keys()
    keys /= np.linalg.norm(keys, axis=1, keepdims=True)
    searched = Index(keys) if len(keys) >= LARGE and WITH_FAISS else Keys(keys)
    distances, found = searched.nearest(keys, _NEIGHBORS + 1)
    others_first = np.argsort(found == np.arange(len(keys))[:, None], axis=1, kind="stable")[:, :-1]
    return np.take_along_axis(distances, others_first, 1), np.take_along_axis(
        found, others_first, 1
    )


def _where(example: Example) -> str:
    return example.origin or example.id

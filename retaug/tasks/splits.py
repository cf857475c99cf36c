"""Many examples at once: encoded, made into a memory, or looked up in one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug.data.dataset import Dataset, Example, families
from retaug.files import digest
from retaug.memory import building
from retaug.memory.features import Features
from retaug.memory.keys import Keys
from retaug.memory.memory import Memory
from retaug.memory.targets import telling_words
from retaug.memory.words import Words
from retaug.tasks import TASKS

_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Split:
    examples: Sequence[Example]
    features: Features
    neighbors: NDArray[np.int64]  # (examples, k): rows in the memory, nearest first
    distances: NDArray[np.float32]  # to the nearest

    def nearest(self, count: int) -> "Split":
        return replace(self, neighbors=self.neighbors[:, :count])


def features_of(dataset: Dataset, examples: Sequence[Example], encoder: str) -> Features:
    task = TASKS[dataset.task]

    def load(row: int) -> Any:
        return task.for_encoder(task.loaded(dataset, examples[row]))

    # A photo is named by its bytes, which spares decoding it.
    raw = (dataset.source(e) if dataset.photo_bytes else load(n) for n, e in enumerate(examples))
    return Features(task.encoder(encoder), [digest(one) for one in raw], load)


def look_up(
    dataset: Dataset, examples: Sequence[Example], memory: Memory, k: int = 1, groups: bool = True
) -> Split:
    if not len(memory):
        nowhere = np.empty((len(examples), 0), np.int64)
        return Split(examples, features_of(dataset, [], ""), nowhere, np.empty(0, np.float32))
    task, features = TASKS[dataset.task], features_of(dataset, examples, memory.encoder)
    known = memory.rows if dataset.name else {}  # other data may happen to use the same ids
    names = [e.id if e.id in known else task.example_id(dataset, e) for e in examples]
    found = []
    for part in (slice(start, start + _AT_ONCE) for start in range(0, len(names), _AT_ONCE)):
        keys = memory.queries(features.keys(part), [e.input for e in examples[part]], names[part])
        found.append(memory.search(keys, k, names[part], groups=groups))
    fewest = min(rows.shape[1] for _, rows in found)  # in a small memory, parts may differ
    rows = np.concatenate([rows[:, :fewest] for _, rows in found])
    return Split(examples, features, rows, np.concatenate([near[:, 0] for near, _ in found]))


def keyed(dataset: Dataset, encoder: str) -> tuple[Memory, list[Example]]:
    """An entry for each id in the training split, still without targets; and their examples."""
    task, train = TASKS[dataset.task], dataset.train
    contents = [task.example_id(dataset, example) for example in train]
    kept = sorted({example.id: row for row, example in reversed(list(enumerate(train)))}.values())
    examples = [train[row] for row in kept]
    return Memory(
        encoder=encoder,
        ids=[example.id for example in examples],
        contents=[contents[row] for row in kept],
        families=families(contents, [example.group for example in train])[kept],
        keys=Keys(features_of(dataset, examples, encoder).keys()),
        labels=dataset.labels,
        target_rows=np.arange(len(kept), dtype=np.int32),
        targets={},
    ), examples


def training_memory(dataset: Dataset, encoder: str, words: Words, tuned: bool) -> Memory:
    """With the targets of every variant that shares these keys."""
    task = TASKS[dataset.task]
    if not task.has_memory:
        none, keys = np.empty(0, np.int32), Keys(np.empty((0, 1), np.float32))
        return Memory(encoder, [], [], none, keys, dataset.labels, none, {})
    memory, examples = keyed(dataset, encoder)
    if dataset.has_labels:
        return building.with_labels(memory, examples, words, tuned)
    if dataset.captions_alone:
        examples = [*examples, *dataset.captions_alone]
        memory = building.keyed_by_captions(memory, examples)
    if words.written:
        loose = telling_words([example.targets for example in examples], words, task.loose_words)
        return replace(memory, targets={"words": loose})
    if tuned:
        return building.with_tuned_keys(memory, examples, words)
    return building.with_first_captions(memory, examples, words, task.target_kinds)

"""Many examples at once: encoded, made into a memory, or looked up in one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug.common.files import digest
from retaug.data.dataset import Dataset, Example, families
from retaug.retrieval import targets
from retaug.retrieval.encoders import Features
from retaug.retrieval.memory import Memory
from retaug.retrieval.retriever import Retriever
from retaug.retrieval.targets import keywords_of
from retaug.retrieval.vocabulary import Vocabulary
from retaug.tasks import TASKS
from retaug.tasks.task import NO_ENCODER, Encoded

_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Split:
    """Examples with their features and their neighbors."""

    dataset: Dataset
    examples: Sequence[Example]
    names: Sequence[str]  # by which the memory knows each, if it does
    features: Features
    memory: Memory
    neighbors: NDArray[np.int64]  # (examples, k): rows in the memory, nearest first, or -1
    distances: NDArray[np.float32]  # to the nearest

    def nearest(self, count: int) -> "Split":
        return replace(self, neighbors=self.neighbors[:, :count])

    def encoded(self, rows: Sequence[int]) -> list[Encoded]:
        task = TASKS[self.dataset.task]
        encoder = self.features.encoder
        features = self.features.take(rows) if len(self.memory) else encoder.encode(rows)
        keys = encoder.keys(features)
        regions = encoder.regions(features)
        return [
            Encoded(
                task,
                partial(task.loaded, self.dataset, self.examples[row]),
                self.names[row],
                encoder.name,
                keys[n],
                None if regions is None else regions[n],
            )
            for n, row in enumerate(rows)
        ]


def features_of(dataset: Dataset, examples: Sequence[Example], encoder: str) -> Features:
    task = TASKS[dataset.task]

    def load(row: int) -> Any:
        return task.for_encoder(task.loaded(dataset, examples[row]))

    # A photo is named by its bytes, which spares decoding it.
    raw = (dataset.source(e) if dataset.photo_bytes else load(n) for n, e in enumerate(examples))
    return Features(task.encoder(encoder), [digest(content) for content in raw], load)


def look_up(
    dataset: Dataset, examples: Sequence[Example], retriever: Retriever, k: int = 0
) -> Split:
    memory = retriever.memory
    k = k or retriever.k
    if not len(memory):
        nowhere = np.empty((len(examples), 0), np.int64), np.empty(0, np.float32)
        ids = [example.id for example in examples]
        return Split(dataset, examples, ids, features_of(dataset, [], ""), memory, *nowhere)
    task = TASKS[dataset.task]
    features = features_of(dataset, examples, memory.encoder)
    known = memory.rows if dataset.name else {}  # other data may happen to use the same ids
    names = [e.id if e.id in known else task.example_id(dataset, e) for e in examples]
    nearest = []
    for part in (slice(start, start + _AT_ONCE) for start in range(0, len(names), _AT_ONCE)):
        texts = [example.input for example in examples[part]]
        nearest.append(
            retriever.nearest(retriever.queries(features.keys(part), texts, names[part]), k)
        )
    # In a small memory, the parts may differ in how many neighbors they find.
    fewest = min(part_nearest.read.shape[1] for part_nearest in nearest)
    rows = np.concatenate([part_nearest.read[:, :fewest] for part_nearest in nearest])
    distances = np.concatenate([part_nearest.distances[:, 0] for part_nearest in nearest])
    return Split(dataset, examples, names, features, memory, rows, distances)


def keyed(dataset: Dataset, encoder: str) -> tuple[Memory, list[Example]]:
    """An entry for each id in the training split, still without targets; and their examples."""
    task = TASKS[dataset.task]
    train = dataset.train
    contents = [task.example_id(dataset, example) for example in train]
    kept = sorted({example.id: row for row, example in reversed(list(enumerate(train)))}.values())
    examples = [train[row] for row in kept]
    return Memory.of(
        encoder,
        [example.id for example in examples],
        features_of(dataset, examples, encoder).keys(),
        contents=[contents[row] for row in kept],
        families=families(contents, [example.group for example in train])[kept],
        labels=dataset.labels,
    ), examples


def training_memory(dataset: Dataset, encoder: str, vocabulary: Vocabulary, tuned: bool) -> Memory:
    """The memory of a training split, with the targets of every variant that shares its keys."""
    task = TASKS[dataset.task]
    if encoder == NO_ENCODER:
        return Memory.of(encoder, [], np.empty((0, 1), np.float32), labels=dataset.labels)
    memory, examples = keyed(dataset, encoder)
    if dataset.has_labels:
        return targets.with_labels(memory, examples, vocabulary, tuned)
    if vocabulary.written:
        keywords = keywords_of([example.targets for example in examples], vocabulary, task.keywords)
        return replace(memory, targets={"words": keywords})
    if tuned:
        return targets.with_tuned_keys(memory, examples, vocabulary)
    return targets.with_first_captions(memory, examples, vocabulary, task.target_kinds)

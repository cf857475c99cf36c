"""A dataset's training keys and target vectors. Holds no photo, caption or text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug.data.dataset import Dataset, Task, families
from retaug.errors import RetaugError
from retaug.memory.features import Features
from retaug.memory.keys import LARGE, Extended, Keys
from retaug.memory.search import Found
from retaug.memory.targets import Vectors, class_means, class_signs, telling_words, text_vectors
from retaug.memory.tuning import Tuning, tune_on_captions, tune_on_labels
from retaug.memory.words import TargetKind, Words
from retaug.storage import Matrix, load_arrays, save_arrays

_QUERIES_AT_ONCE = 1024
_FIRST_TARGET: dict[Task, tuple[TargetKind, ...]] = {
    "caption": ("avg", "weighted", "contextual"),
    "comment": ("weighted",),
}


@dataclass(frozen=True, eq=False)
class Memory:
    encoder: str
    ids: Sequence[str]
    contents: Sequence[str]  # content ids: equal for duplicates
    families: NDArray[np.int32]  # equal for duplicates and within a group
    keys: Keys
    labels: Sequence[str]  # class names; empty for captions
    target_rows: NDArray[np.int32]  # each entry's row in the tables of `targets`: its class, if any
    targets: Mapping[str, Matrix | Extended]
    tuning: Tuning | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def encoder_channels(self) -> int:
        return len(self.tuning.center) if self.tuning else self.keys.channels

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    @cached_property
    def by_id(self) -> NDArray[np.int64]:
        """The rows in the order of their ids."""
        return np.argsort(np.array(self.ids))

    def row(self, example_id: str) -> int:
        if example_id not in self.rows:
            raise RetaugError(
                f"The memory has no example {example_id!r}; use the id of a training example."
            )
        return self.rows[example_id]

    def label(self, row: int) -> str | None:
        return self.labels[self.target_rows[row]] if self.labels else None

    def target(self, kind: TargetKind, rows: NDArray[np.integer] | slice) -> Vectors:
        return self.targets[kind][self.target_rows[rows]]

    def queries(self, encoded: Vectors, texts: Sequence[str], names: Sequence[str]) -> Vectors:
        """An encoder's keys as this memory's. An example that is in it keeps its stored key."""
        if self.tuning is None:
            return encoded
        keys = self.tuning.keys(encoded, texts)
        known = [n for n, name in enumerate(names) if name in self._named]
        keys[known] = self.keys[np.array([self._named[names[n]] for n in known], np.int64)]
        return keys

    def search(self, keys: Vectors, k: int, names: Sequence[str], *, groups: bool = True) -> Found:
        """The nearest entries for each key, nearest first; fewer than `k` if the memory is small.

        `names` holds each query's id or content id. A query that is itself in the memory never
        gets itself or a duplicate, nor a member of its group unless `groups` is off.
        """
        kin = self.families if groups else self._duplicates
        own = np.array([kin[self._named[name]] if name in self._named else -1 for name in names])
        barred = int(np.bincount(kin)[own[own >= 0]].max()) if own.max() >= 0 else 0
        k = min(k, len(self) - barred)
        if k < 1:
            raise RetaugError("The memory holds nothing outside this input's group; add examples.")
        distances, rows = np.empty((len(keys), k), np.float32), np.empty((len(keys), k), np.int64)
        for start in range(0, len(keys), _QUERIES_AT_ONCE):
            part = slice(start, start + _QUERIES_AT_ONCE)
            near, found = self.keys.nearest(keys[part], k + barred)
            allowed_first = np.argsort(kin[found] == own[part, None], axis=1, kind="stable")[:, :k]
            distances[part] = np.take_along_axis(near, allowed_first, 1)
            rows[part] = np.take_along_axis(found, allowed_first, 1)
        return distances, rows

    @cached_property
    def _named(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.contents)} | self.rows

    @cached_property
    def _duplicates(self) -> NDArray[np.int32]:
        return np.array([self._named[content] for content in self.contents], np.int32)

    def save(self, path: Path) -> None:
        tables = {f"targets/{kind}": table[:] for kind, table in self.targets.items()}
        if self.tuning:
            tables |= {f"tuning/{name}": array for name, array in vars(self.tuning).items()}
        save_arrays(
            path,
            dict(tables, keys=self.keys[:], families=self.families, target_rows=self.target_rows),
            encoder=self.encoder,
            labels=self.labels,
            ids=self.ids,
            contents=None if self.contents == self.ids else self.contents,
        )

    @classmethod
    def load(cls, path: Path) -> "Memory":
        arrays, notes = load_arrays(path, mapped_from=LARGE)
        tuning = {name: table[:] for name, table in _under("tuning/", arrays).items()}
        return cls(
            encoder=notes["encoder"],
            ids=notes["ids"],
            contents=notes["contents"] or notes["ids"],
            labels=notes["labels"],
            families=arrays.pop("families"),
            keys=Keys(arrays.pop("keys")),
            target_rows=arrays.pop("target_rows"),
            targets=_under("targets/", arrays),
            tuning=Tuning(**tuning) if tuning else None,
        )


def _under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)}


def build_memory(dataset: Dataset, encoder: str, words: Words, tuned: bool = False) -> Memory:
    """One entry for each id in the training split. Digits retrieve nothing, and get no entry."""
    if dataset.task == "digit":
        none, keys = np.empty(0, np.int32), Keys(np.empty((0, 1), np.float32))
        return Memory(encoder, [], [], none, keys, dataset.labels, none, {})
    train = dataset.train
    contents = [dataset.content_id(example) for example in train]
    kept = sorted({example.id: row for row, example in reversed(list(enumerate(train)))}.values())
    examples, kin = [train[row] for row in kept], families(contents, [e.group for e in train])[kept]
    encoded = Features(dataset, examples, encoder).keys()
    targets: dict[str, NDArray[Any]] = {}
    tuning, tuned_keys = None, None
    if dataset.task == "label":
        target_rows = np.array([dataset.labels.index(e.targets[0]) for e in examples], np.int32)
        texts = [example.input for example in examples]
        targets["signs"] = class_signs(len(dataset.labels))
        targets["avg"] = class_means(text_vectors("avg", texts, words), target_rows)
        targets["weighted"] = class_means(text_vectors("weighted", texts, words), target_rows)
        targets["contextual"] = class_means(encoded, target_rows)
        if tuned:
            tuning, tuned_keys = tune_on_labels(encoded, texts, target_rows, kin)
    else:
        target_rows = np.arange(len(kept), dtype=np.int32)
        if tuned:
            targets["words"] = telling_words([e.targets for e in examples], words)
            joined = [" ".join(example.targets) for example in examples]
            tuning, tuned_keys = tune_on_captions(encoded, joined, kin)
        for kind in () if tuned else _FIRST_TARGET[dataset.task]:
            targets[kind] = text_vectors(kind, [e.targets[0] for e in examples], words)
    return Memory(
        encoder=encoder,
        ids=[example.id for example in examples],
        contents=[contents[row] for row in kept],
        families=kin,
        keys=Keys(encoded if tuned_keys is None else tuned_keys),
        labels=dataset.labels,
        target_rows=target_rows,
        targets=targets,
        tuning=tuning,
    )

"""A dataset's training keys and target vectors. Holds no photo, caption or text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from retaug.data.dataset import Dataset, families
from retaug.errors import RetaugError
from retaug.retrieval.features import Features
from retaug.retrieval.keys import LARGE, Extended, Keys
from retaug.retrieval.search import Found
from retaug.retrieval.targets import Vectors, class_means, class_signs, text_vectors
from retaug.retrieval.words import TargetKind, Words
from retaug.storage import Matrix, load_arrays, save_arrays

_QUERIES_AT_ONCE = 1024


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

    def __len__(self) -> int:
        return len(self.ids)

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
        return cls(
            encoder=notes["encoder"],
            ids=notes["ids"],
            contents=notes["contents"] or notes["ids"],
            labels=notes["labels"],
            families=arrays.pop("families"),
            keys=Keys(arrays.pop("keys")),
            target_rows=arrays.pop("target_rows"),
            targets={name.removeprefix("targets/"): table for name, table in arrays.items()},
        )


def build_memory(dataset: Dataset, encoder: str, words: Words) -> Memory:
    """One entry for each id in the training split."""
    train = dataset.train
    contents = [dataset.content_id(example) for example in train]
    kept = sorted({example.id: row for row, example in reversed(list(enumerate(train)))}.values())
    keys = Features(dataset, [train[row] for row in kept], encoder).keys()
    targets: dict[str, Vectors] = {}
    if dataset.task == "caption":
        target_rows = np.arange(len(kept), dtype=np.int32)
        captions = [train[row].targets[0] for row in kept]
        for kind in ("avg", "weighted", "contextual"):
            targets[kind] = text_vectors(kind, captions, words)
    else:
        target_rows = np.array([dataset.labels.index(train[r].targets[0]) for r in kept], np.int32)
        texts = [train[row].input for row in kept]
        targets["signs"] = class_signs(len(dataset.labels))
        targets["avg"] = class_means(text_vectors("avg", texts, words), target_rows)
        targets["weighted"] = class_means(text_vectors("weighted", texts, words), target_rows)
        targets["contextual"] = class_means(keys, target_rows)
    return Memory(
        encoder=encoder,
        ids=[train[row].id for row in kept],
        contents=[contents[row] for row in kept],
        families=families(contents, [example.group for example in train])[kept],
        keys=Keys(keys),
        labels=dataset.labels,
        target_rows=target_rows,
        targets=targets,
    )

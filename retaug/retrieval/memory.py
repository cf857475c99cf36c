"""Keys, targets and a way to show an entry. Knows no network, and holds no photo or text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.retrieval.catalog import Catalog, Content, Joined
from retaug.retrieval.keys import EditedKeys, Extended, Found, Keys
from retaug.retrieval.packed import Matrix, Vectors
from retaug.retrieval.tuning import ByLength, Centering, Tuning, placed
from retaug.retrieval.vocabulary import TargetKind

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
    targets: Mapping[str, NDArray[Any] | Matrix | Extended]
    tuning: Tuning | ByLength | Centering | None = None
    catalog: Catalog = field(default_factory=Catalog)
    added: NDArray[np.bool_] | None = None  # which entries are the user's own

    @classmethod
    def of(
        cls,
        encoder: str,
        ids: Sequence[str],
        keys: Vectors,
        *,
        contents: Sequence[str] | None = None,
        families: NDArray[np.int32] | None = None,
        **more: Any,
    ) -> "Memory":
        """New entries, still without targets. By default none is another's duplicate or kin."""
        rows = np.arange(len(ids), dtype=np.int32)
        kin = rows if families is None else families
        fields: dict[str, Any] = {"labels": (), "targets": {}} | more
        return cls(encoder, ids, contents or ids, kin, Keys(keys), target_rows=rows, **fields)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def encoder_channels(self) -> int:
        return len(self.tuning.center) if self.tuning else self.keys.shape[1]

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

    def entries(self, ids: Sequence[str]) -> Iterator[Content]:
        for content in self.catalog.contents(ids):
            yield replace(content, label=self.label(self.row(content.id)))

    def label(self, row: int) -> str | None:
        return self.labels[self.target_rows[row]] if self.labels else None

    def target(self, kind: TargetKind, rows: NDArray[np.integer] | slice) -> Vectors:
        return self.targets[kind][self.target_rows[rows]]

    def queries(self, encoded: Vectors, texts: Sequence[str], names: Sequence[str]) -> Vectors:
        """An encoder's keys as this memory's. An example that is in it keeps its stored key."""
        if self.tuning is None:
            return encoded
        keys = self.tuning.keys(encoded, texts)
        if isinstance(self.tuning, Centering):  # there, a stored key is that of the captions
            return keys
        known = [n for n, name in enumerate(names) if name in self._named]
        keys[known] = self.keys[np.array([self._named[names[n]] for n in known], np.int64)]
        return keys

    def search(self, keys: Vectors, k: int, names: Sequence[str], *, groups: bool = True) -> Found:
        """The nearest entries for each key, nearest first; fewer than `k` if the memory is small.

        `names` holds each query's id or content id. A query that is itself in the memory never
        gets itself or a duplicate, nor a member of its group unless `groups` is off.
        """
        families = self.families if groups else self._duplicates
        own = np.array(
            [families[self._named[name]] if name in self._named else -1 for name in names]
        )
        barred = int(np.bincount(families)[own[own >= 0]].max()) if own.max() >= 0 else 0
        k = min(k, len(self) - barred)
        if k < 1:
            raise RetaugError("The memory holds nothing outside this input's group; add examples.")
        distances, rows = np.empty((len(keys), k), np.float32), np.empty((len(keys), k), np.int64)
        for start in range(0, len(keys), _QUERIES_AT_ONCE):
            part = slice(start, start + _QUERIES_AT_ONCE)
            near, found = self.keys.nearest(keys[part], k + barred)
            allowed_first = np.argsort(families[found] == own[part, None], axis=1, kind="stable")[
                :, :k
            ]
            distances[part] = np.take_along_axis(near, allowed_first, 1)
            rows[part] = np.take_along_axis(found, allowed_first, 1)
        return distances, rows

    def barred(self, name: str) -> NDArray[np.bool_]:
        """The entries that the input with this id or content id may not retrieve."""
        own = self.families[self._named[name]] if name in self._named else -1
        return np.asarray(self.families == own)

    @cached_property
    def _named(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.contents)} | self.rows

    @cached_property
    def _duplicates(self) -> NDArray[np.int32]:
        return np.array([self._named[content] for content in self.contents], np.int32)

    def with_sentences(self, sentences: "Memory") -> "Memory":
        """Both have tuned keys. A sentence is of its review's family."""
        assert isinstance(self.tuning, Tuning)
        assert isinstance(sentences.tuning, Tuning)
        keys = [placed(self.keys[:], short=False), placed(sentences.keys[:], short=True)]
        return replace(
            self,
            ids=[*self.ids, *sentences.ids],
            contents=[*self.contents, *sentences.contents],
            families=np.concatenate([self.families, sentences.families]),
            keys=Keys(np.concatenate(keys)),
            target_rows=np.concatenate([self.target_rows, sentences.target_rows]),
            tuning=ByLength(self.tuning, sentences.tuning),
        )

    def subset(self, keeps: Callable[[str], bool]) -> "Memory":
        none = Memory.of(self.encoder, [], self.keys[:0])
        return self.joined(none, np.flatnonzero(list(map(keeps, self.ids))))

    def extended(self, new: "Memory") -> "Memory":
        """A new entry replaces one that has its id."""
        new = replace(new, families=new.families + self.families.max(initial=0) + 1)
        kept = [row for name, row in self.rows.items() if name not in new.rows]
        return self.joined(new, np.array([*kept, *range(len(self), len(self) + len(new))]))

    def joined(self, added: "Memory", kept: NDArray[np.int64]) -> "Memory":
        """`kept` picks from this memory's rows, followed by those of `added`. Copies no key.

        With labels, the two share their targets: a vector for each class.
        """
        rows, targets = added.target_rows, dict(self.targets)
        if added.targets and not self.labels:
            targets = {k: _joined(self.targets[k], table[:]) for k, table in added.targets.items()}
            rows = rows + max((self.targets[kind].shape[0] for kind in targets), default=0)
        ids, contents = [*self.ids, *added.ids], [*self.contents, *added.contents]
        return replace(
            self,
            ids=[ids[row] for row in kept],
            contents=[contents[row] for row in kept],
            families=np.concatenate([self.families, added.families])[kept],
            keys=EditedKeys(added.keys[:], self.keys, kept)
            if len(self)
            else Keys(added.keys[kept]),
            target_rows=np.concatenate([self.target_rows, rows])[kept],
            targets=targets,
            added=np.concatenate([_added(self), _added(added)])[kept],
            catalog=Joined(self.catalog, added.catalog, frozenset(added.ids)),
        )


def _added(memory: Memory) -> NDArray[np.bool_]:
    return np.zeros(len(memory), bool) if memory.added is None else memory.added


def _joined(table: Any, added: NDArray[Any]) -> NDArray[Any] | Extended:
    if added.dtype.kind == "f":
        return Extended(table, added)
    width = max(table.shape[1], added.shape[1])  # rows of words are padded to the longest
    return np.concatenate([np.pad(t[:], [(0, 0), (0, width - t.shape[1])]) for t in (table, added)])

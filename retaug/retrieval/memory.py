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
        entry_families = rows if families is None else families
        fields: dict[str, Any] = {"labels": (), "targets": {}} | more
        return cls(
            encoder, ids, contents or ids, entry_families, Keys(keys), target_rows=rows, **fields
        )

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
        query_families = np.array(
            [families[self._named[name]] if name in self._named else -1 for name in names]
        )
        barred = (
            int(np.bincount(families)[query_families[query_families >= 0]].max())
            if query_families.max() >= 0
            else 0
        )
        k = min(k, len(self) - barred)
        if k < 1:
            raise RetaugError("The memory holds nothing outside this input's group; add examples.")
        distances = np.empty((len(keys), k), np.float32)
        rows = np.empty((len(keys), k), np.int64)
        for start in range(0, len(keys), _QUERIES_AT_ONCE):
            part = slice(start, start + _QUERIES_AT_ONCE)
            candidate_distances, candidates = self.keys.nearest(keys[part], k + barred)
            is_barred = families[candidates] == query_families[part, None]
            allowed_first = np.argsort(is_barred, axis=1, kind="stable")[:, :k]
            distances[part] = np.take_along_axis(candidate_distances, allowed_first, 1)
            rows[part] = np.take_along_axis(candidates, allowed_first, 1)
        return distances, rows

    def barred(self, name: str) -> NDArray[np.bool_]:
        """The entries that the input with this id or content id may not retrieve."""
        family = self.families[self._named[name]] if name in self._named else -1
        return np.asarray(self.families == family)

    @cached_property
    def _named(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.contents)} | self.rows

    @cached_property
    def _duplicates(self) -> NDArray[np.int32]:
        return np.array([self._named[content] for content in self.contents], np.int32)

    def subset(self, keeps: Callable[[str], bool]) -> "Memory":
        """This memory with only the entries whose ids pass the test."""
        nothing = Memory.of(self.encoder, [], self.keys[:0])
        return self.joined(nothing, np.flatnonzero(list(map(keeps, self.ids))))

    def extended(self, new: "Memory") -> "Memory":
        """This memory with entries that are no kin of its own. One replaces any that has its id."""
        new = replace(new, families=new.families + self.families.max(initial=0) + 1)
        kept = [row for name, row in self.rows.items() if name not in new.rows]
        return self.joined(new, np.array([*kept, *range(len(self), len(self) + len(new))]))

    def joined(self, new: "Memory", kept: NDArray[np.int64] | None = None) -> "Memory":
        """This memory's entries, and then those of `new`. All joining of memories ends here.

        `kept` picks rows from the two. The result then lies over this memory's keys, which all
        visitors share, and copies none. With labels, the two have the same targets: one a class.
        """
        target_rows = new.target_rows
        targets = dict(self.targets)
        if new.targets and not self.labels:
            targets = {k: _joined(self.targets[k], table[:]) for k, table in new.targets.items()}
            target_rows = target_rows + max(self.targets[kind].shape[0] for kind in targets)

        added = None
        if kept is None:
            kept = np.arange(len(self) + len(new))
            keys = Keys(np.concatenate([self.keys[:], new.keys[:]]))
        else:
            added = np.concatenate([_added(self), _added(new)])[kept]
            keys = EditedKeys(new.keys[:], self.keys, kept) if len(self) else Keys(new.keys[kept])
        ids = [*self.ids, *new.ids]
        contents = [*self.contents, *new.contents]
        return replace(
            self,
            ids=[ids[row] for row in kept.tolist()],
            contents=[contents[row] for row in kept.tolist()],
            families=np.concatenate([self.families, new.families])[kept],
            keys=keys,
            target_rows=np.concatenate([self.target_rows, target_rows])[kept],
            targets=targets,
            added=added,
            catalog=Joined(self.catalog, new.catalog, frozenset(new.ids)),
        )


def with_sentences(reviews: Memory, sentences: Memory) -> Memory:
    """Two memories with tuned keys as one, in which short texts retrieve only sentences."""
    assert isinstance(reviews.tuning, Tuning)
    assert isinstance(sentences.tuning, Tuning)
    long = replace(reviews, keys=Keys(placed(reviews.keys[:], short=False)))
    short = replace(sentences, keys=Keys(placed(sentences.keys[:], short=True)))
    return replace(long.joined(short), tuning=ByLength(reviews.tuning, sentences.tuning))


def _added(memory: Memory) -> NDArray[np.bool_]:
    return np.zeros(len(memory), bool) if memory.added is None else memory.added


def _joined(table: Any, added: NDArray[Any]) -> NDArray[Any] | Extended:
    if added.dtype.kind == "f":
        return Extended(table, added)
    width = max(table.shape[1], added.shape[1])  # rows of words are padded to the longest
    return np.concatenate([np.pad(t[:], [(0, 0), (0, width - t.shape[1])]) for t in (table, added)])

"""A retriever and a reader, put together: from an encoded input to its explanation."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Generic, Self, TypeVar

import numpy as np

from retaug.common.errors import RetaugError
from retaug.data.dataset import Dataset, Example
from retaug.explanation import Explanation, Given
from retaug.readers.base import BaseReader, Context, Steering
from retaug.retrieval.catalog import Content
from retaug.retrieval.memory import Memory
from retaug.retrieval.retriever import Neighbor, Retriever
from retaug.retrieval.vocabulary import UNKNOWN
from retaug.tasks.splits import Split, look_up
from retaug.tasks.task import Encoded, Task

MAX_NEIGHBORS = 100
R = TypeVar("R", bound=BaseReader, covariant=True)


@dataclass(frozen=True)
class Selection:
    """Which neighbors are listed, and which are read. `Model.explain` documents the options."""

    k: int = 5
    neighbor: str | Sequence[str] = "nearest"
    target: str | Sequence[str] | None = None
    seed: int = 0
    read: int | None = None

    def __post_init__(self) -> None:
        for option in (self.neighbor, () if self.target is None else self.target):
            if not isinstance(option, Sequence) or not all(isinstance(one, str) for one in option):
                raise RetaugError("A neighbor and a target are given as text; pass strings.")
        read = 0 if self.read is None else self.read
        for name, number in {"k": self.k, "seed": self.seed, "read": read}.items():
            if not isinstance(number, Integral):
                raise RetaugError(f"{name} is {number!r}; give a whole number.")
        if not 1 <= self.k <= MAX_NEIGHBORS:
            raise RetaugError(f"k is {self.k}; ask for 1 to {MAX_NEIGHBORS} neighbors.")
        if self.neighbor != "nearest" and self.target is not None:
            raise RetaugError("Both a neighbor and a target were given; pass one of them.")
        if not all(0 <= n <= MAX_NEIGHBORS for n in (read, len(self.ids), len(self.targets))):
            raise RetaugError(f"A model reads 0 to {MAX_NEIGHBORS} neighbors; ask for so many.")

    @property
    def ids(self) -> list[str]:
        if self.neighbor in ("nearest", "random", "none"):
            return []
        return [
            *dict.fromkeys([self.neighbor] if isinstance(self.neighbor, str) else self.neighbor)
        ]

    @property
    def targets(self) -> list[str]:
        if self.target is None:
            return []
        return [self.target] if isinstance(self.target, str) else [*self.target] or [""]


@dataclass(frozen=True, eq=False)
class Pipeline(Generic[R]):
    retriever: Retriever
    reader: R

    @property
    def name(self) -> str:
        return self.reader.name

    @property
    def task(self) -> Task:
        return self.reader.task

    @property
    def memory(self) -> Memory:
        return self.retriever.memory

    def explain(self, encoded: Encoded, selection: Selection, steering: Steering) -> Explanation:
        if (knowing := self.knowing(selection.targets)) is not self:
            return knowing.explain(encoded, selection, steering)
        self.check(selection, steering)
        listed, given, context = self._retrieve(encoded, selection)
        (output,) = self.reader.generate([encoded], [context], steering)
        if output.refusal and (labels := output.probabilities):  # no label is likelier than another
            output = replace(output, probabilities=dict.fromkeys(labels, 1 / len(labels)))
        if given and len(given.neighbors) > 1 and output.neighbor_attention is not None:
            shares = zip(given.neighbors, output.neighbor_attention.mean(0).tolist(), strict=True)
            read = {one.id: replace(one, share=share) for one, share in shares}
            given = replace(given, neighbor=read[context.ids[0]], neighbors=tuple(read.values()))
            listed = [read.get(one.id, one) for one in listed]
        return Explanation(
            **vars(self.reader.respelled(output, context, self.memory)),
            model=self.name,
            neighbors=tuple(listed),
            given=given,
            far_from_memory=bool(listed) and self.is_far(listed[0].distance, encoded.content),
            unknown_words=self.reader.unknown_words(selection.targets),
            reader=self.reader,
            memory=self.memory,
            encoded=encoded,
            context=context,
            steering=steering,
        )

    def check(self, selection: Selection, steering: Steering) -> None:
        """Refuses what no input could be answered with."""
        if replace(selection, k=5, seed=0) != Selection() and not self.reader.reads_neighbors:
            raise RetaugError(
                f"{self.name} reads no neighbor; choose a retrieval model to swap one."
            )
        if selection.targets and not self.task.has_targets:
            raise RetaugError(f"{self.name} reads passages; pass passages, in place of a target.")
        self.reader.check(steering)
        for example_id in selection.ids:
            self.memory.row(example_id)
        if selection.targets:
            self.reader.knowing(selection.targets).typed_context(self.memory, selection.targets, [])

    def look_up(self, dataset: Dataset, examples: Sequence[Example], k: int = 0) -> Split:
        return look_up(dataset, examples, self.retriever, k)

    def entries(self, ids: Sequence[str]) -> Iterator[Content]:
        return self.reader.entries(self.memory, ids)

    def knowing(self, texts: Iterable[str]) -> Self:
        reader = self.reader.knowing(texts)
        return self if reader is self.reader else replace(self, reader=reader)

    def reading(self, memory: Memory) -> Self:
        """With another memory, if it can read that one."""
        if not self.task.has_memory:
            raise RetaugError(f"{self.name} has no memory; choose another dataset's model.")
        if memory.encoder != self.memory.encoder:
            raise RetaugError(
                f"{self.name} looks up its inputs by {self.memory.encoder}, but that memory's keys "
                f"are from {memory.encoder}; pass the memory's data, and they are keyed anew."
            )
        self.reader.check_memory(memory)
        return replace(self, retriever=replace(self.retriever, memory=memory))

    def is_far(self, distance: float, content: object) -> bool:
        limit = self.retriever.far_distance
        return limit is not None and bool(self.remoteness(distance, content) > limit)

    def remoteness(self, distance: float, content: object) -> float:
        """The distance to the nearest neighbor. A text's is stretched by its share of unknown
        words, since an encoder puts any language somewhere."""
        if self.task.writes:
            return distance
        token_ids = self.task.token_ids(content, self.reader.vocabulary) or [UNKNOWN]
        return distance * (1 + float(np.mean(np.equal(token_ids, UNKNOWN))))

    def _retrieve(
        self, encoded: Encoded, selection: Selection
    ) -> tuple[list[Neighbor], Given | None, Context]:
        """The neighbors to list, and those that are read."""
        retriever, memory, reader = self.retriever, self.memory, self.reader
        if not len(memory):
            return [], None if self.task.has_targets else Given("none"), Context()
        count = max(selection.read or retriever.k, len(selection.targets))
        (query,) = retriever.queries(
            encoded.key[None], [str(encoded.content)], [encoded.content_id]
        )
        found = retriever.nearest([query], max(selection.k, count))
        nearest, rows = (
            found.rows[0].tolist(),
            [n for n in found.read[0, :count].tolist() if n >= 0],
        )
        listed = retriever.neighbors(query, nearest[: selection.k])
        if not reader.reads_neighbors:
            return listed, None, Context()
        if selection.targets:
            given = Given("typed", target=" | ".join(selection.targets))
            return listed, given, reader.typed_context(memory, selection.targets, rows)
        given = Given("nearest")
        if selection.neighbor == "random":
            given, rows = Given("random"), retriever.random(query.name, count, int(selection.seed))
        elif selection.neighbor != "nearest":
            given, rows = Given("chosen"), [*map(memory.row, selection.ids)]
        if not rows or selection.read == 0:
            return listed, Given("none"), Context()
        read = {one.id: one for one in retriever.neighbors(query, rows, used=True)}
        by_id = {neighbor.id: neighbor for neighbor in listed} | read
        label = Counter(one.label for one in read.values()).most_common(1)[0][0]
        given = Given(given.kind, next(iter(read.values())), label, tuple(read.values()))
        return list(by_id.values()), given, reader.context(memory, rows)

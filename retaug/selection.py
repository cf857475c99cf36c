"""Which neighbors a reader gets for one input: the nearest, or those that a user asks for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import NamedTuple

from retaug.common.errors import RetaugError
from retaug.explanation import Given
from retaug.readers.base import BaseReader, Context
from retaug.retrieval.catalog import Content
from retaug.retrieval.retriever import Neighbor, Retriever
from retaug.tasks.task import Encoded

MAX_NEIGHBORS = 100


@dataclass(frozen=True)
class Selection:
    """Which neighbors are listed, and which are read. `Model.explain` documents the options."""

    k: int = 5
    neighbor: str | Sequence[str] = "nearest"
    target: str | Sequence[str] | None = None
    seed: int = 0
    read: int | None = None

    def __post_init__(self) -> None:
        if not _is_text(self.neighbor) or not (self.target is None or _is_text(self.target)):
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
        """The examples that were chosen by their ids, each once."""
        if self.neighbor in ("nearest", "random", "none"):
            return []
        if isinstance(self.neighbor, str):
            return [self.neighbor]
        return list(dict.fromkeys(self.neighbor))

    @property
    def targets(self) -> list[str]:
        """The captions or labels that were typed."""
        if self.target is None:
            return []
        if isinstance(self.target, str):
            return [self.target]
        return list(self.target) or [""]  # which a reader refuses

    @property
    def changes_what_is_read(self) -> bool:
        return self.neighbor != "nearest" or self.target is not None or self.read is not None


class Selected(NamedTuple):
    listed: list[Neighbor]  # the k nearest, and then all others that are read
    given: Given | None  # None for a reader that takes no neighbors
    context: Context


def select(
    selection: Selection, encoded: Encoded, retriever: Retriever, reader: BaseReader
) -> Selected:
    memory = retriever.memory
    if not len(memory):
        return Selected([], Given("none") if reader.reads_neighbors else None, Context())

    count = max(selection.read or retriever.k, len(selection.targets))
    (query,) = retriever.queries(encoded.key[None], [str(encoded.content)], [encoded.content_id])
    nearest = retriever.nearest([query], max(selection.k, count))

    def entry(example_id: str) -> Content:
        return next(reader.entries(memory, [example_id]))

    def neighbors(rows: list[int], used: bool) -> list[Neighbor]:
        return [replace(n, look_up=entry) for n in retriever.neighbors(query, rows, used)]

    listed = neighbors(nearest.rows[0, : selection.k].tolist(), used=False)
    rows = [row for row in nearest.read[0, :count].tolist() if row >= 0]
    if not reader.reads_neighbors:
        return Selected(listed, None, Context())
    if selection.targets:
        typed = Given("typed", target=" | ".join(selection.targets))
        return Selected(listed, typed, reader.typed_context(memory, selection.targets, rows))

    given = Given("nearest")
    if selection.neighbor == "random":
        given = Given("random")
        rows = retriever.random(query.name, count, int(selection.seed))
    elif selection.neighbor != "nearest":
        given = Given("chosen")
        rows = [memory.row(example_id) for example_id in selection.ids]
    if not rows or selection.read == 0:
        return Selected(listed, Given("none"), Context())

    read = neighbors(rows, used=True)
    commonest_label = Counter(neighbor.label for neighbor in read).most_common(1)[0][0]
    given = Given(given.kind, read[0], commonest_label, tuple(read))
    by_id = {neighbor.id: neighbor for neighbor in (*listed, *read)}
    return Selected(list(by_id.values()), given, reader.context(memory, rows))


def _is_text(option: object) -> bool:
    """Whether it is a string, or a list of them."""
    return isinstance(option, Sequence) and all(isinstance(part, str) for part in option)

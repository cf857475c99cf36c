"""A task, a network and a memory, put together. What writers and labelers share is here."""

import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from retaug.data.dataset import Dataset, Example
from retaug.errors import RetaugError
from retaug.memory.catalog import Content
from retaug.memory.memory import Memory
from retaug.memory.packed import Vectors
from retaug.memory.words import PAD, TargetKind, Words
from retaug.networks.attention import Augmentation, Retrieved
from retaug.tasks.explanation import Conditions, Explanation, Given, Neighbor
from retaug.tasks.inputs import Encoded
from retaug.tasks.splits import Split, look_up
from retaug.tasks.task import Task
from retaug.tasks.variants import Variant

if TYPE_CHECKING:
    from retaug.tasks.edits import Edit

MAX_NEIGHBORS = 100
MAX_BEAM = 10


@dataclass(frozen=True)
class Request:
    """The options of `Model.explain`, which documents them."""

    k: int = 5
    neighbor: str = "nearest"
    target: str | None = None
    share: float | None = None
    seed: int = 0
    beam: int | None = None
    prefix: str = ""


class Lookup(NamedTuple):
    """What the memory gave for one input."""

    shown: tuple[Neighbor, ...]
    given: Given | None = None
    targets: Vectors | None = None  # (neighbors, dimensions)

    def with_shares(self, attention: Tensor | None) -> "Lookup":
        """Notes each neighbor's part of the attention over all their candidates."""
        if attention is None or self.given is None or len(self.given.neighbors) < 2:
            return self
        parts = attention.view(len(self.given.neighbors), -1).sum(1).tolist()
        read = {n.id: replace(n, share=s) for n, s in zip(self.given.neighbors, parts, strict=True)}
        given = replace(self.given, neighbor=next(iter(read.values())), neighbors=(*read.values(),))
        return Lookup(tuple(read.get(n.id, n) for n in self.shown), given, self.targets)


@dataclass(frozen=True, eq=False)
class Predictor(ABC):
    name: str
    task: Task
    variant: Variant
    network: Any
    words: Words
    memory: Memory
    far_distance: float | None = None  # 99% of validation inputs are less remote
    edits: tuple["Edit", ...] = ()  # that gave this memory

    @abstractmethod
    def explain(self, encoded: Encoded, request: Request) -> Explanation: ...

    @abstractmethod
    def answer_under(self, seen: Explanation, retrieved: Retrieved) -> tuple[list[str], Tensor]:
        """The answer's words, and their probabilities (batch, words) with each of `retrieved`."""

    @abstractmethod
    def typed_target(self, kind: TargetKind, text: str) -> Vectors:
        """f(y) of a caption or label that need not be in the memory: (dimensions,)."""

    @abstractmethod
    def with_targets(self, keyed: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        """Gives new entries their captions, or their label, in the form that this model reads."""

    @property
    def target_kind(self) -> TargetKind | None:
        return self.variant.retrieval.target if self.variant.retrieval else None

    @property
    def augmentation(self) -> Augmentation | None:
        return next((m for m in self.network.children() if isinstance(m, Augmentation)), None)

    def reading(self, memory: Memory) -> Self:
        """This model with another memory, if it can read that one."""
        own, kind = self.memory, self.target_kind
        if not self.task.has_memory:
            raise RetaugError(f"{self.name} has no memory; choose another dataset's model.")
        if memory.encoder != own.encoder:
            raise RetaugError(
                f"{self.name} looks up its inputs by {own.encoder}, but that memory's keys are "
                f"from {memory.encoder}; pass the memory's data, and they are keyed anew."
            )
        if list(memory.labels) != list(own.labels) or (kind and kind not in memory.targets):
            raise RetaugError(f"That memory lacks the targets that {self.name} reads.")
        if len(set(memory.families.tolist())) < 2:  # else some input would have no neighbor
            raise RetaugError("The memory needs examples of two groups at least; add one first.")
        return replace(self, memory=memory)

    def entries(self, ids: Sequence[str]) -> Iterator[Content]:
        """Those of the memory, with the loose words that this model gets of each."""
        for content in self.memory.entries(ids):
            if self.target_kind == "words":
                numbers = self.memory.target("words", np.array(self.memory.row(content.id)))
                content = replace(content, handed=(*self.words.sentence(numbers.tolist()).split(),))
            yield content

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(next(self.network.parameters()).device)

    def padded(self, texts: Sequence[Sequence[int]]) -> Tensor:
        return pad_sequence([self.tensor(np.array(text, np.int64)) for text in texts], True, PAD)

    def look_up(self, dataset: Dataset, examples: Sequence[Example]) -> Split:
        return look_up(dataset, examples, self.memory, self.variant.neighbors, self._groups)

    def targets(self, rows: NDArray[np.int64]) -> Vectors | None:
        """(inputs, neighbors, dimensions), for one row or several of each input."""
        kind = self.target_kind
        return self.memory.target(kind, rows.reshape(len(rows), -1)) if kind else None

    def average_target(self) -> Vectors:
        """Stands for "no neighbor": the slot is filled, but says nothing about any example."""
        kind, augmentation = self.target_kind, self.augmentation
        if augmentation and kind != "words":
            return augmentation.center.cpu().numpy()
        return np.zeros_like(self.memory.targets[str(kind)][0])

    def absent(self, inputs: int) -> Vectors:
        return np.tile(self.average_target(), (inputs, 1, 1))

    def retrieved(self, targets: Vectors | None, share: float | None = None) -> Retrieved | None:
        """`targets` are those of a batch, of one input, or of its one neighbor."""
        if targets is None:
            return None
        both = self.tensor(np.array(targets, ndmin=3))
        return Retrieved(both, both, share)

    def retrieve(self, encoded: Encoded, request: Request) -> Lookup:
        self.check(request)
        memory, kind, count = self.memory, self.target_kind, self.variant.neighbors
        if not len(memory):
            return Lookup(())
        names = [encoded.content_id]
        key = memory.queries(encoded.key[None], [str(encoded.content)], names)
        rows = memory.search(key, max(request.k, count), names, groups=self._groups)[1][0].tolist()
        shown = self._neighbors(key, rows[: request.k])
        if kind is None:
            return Lookup(tuple(shown.values()))
        if request.target is not None:
            typed = self.typed_target(kind, request.target)[None]
            return Lookup(tuple(shown.values()), Given("typed", target=request.target), typed)
        if request.neighbor == "none":
            return Lookup(tuple(shown.values()), Given("none"), self.average_target()[None])
        if request.neighbor == "nearest":
            given, rows = Given("nearest"), rows[:count]
        elif request.neighbor == "random":
            given, rows = Given("random"), [random.Random(request.seed).randrange(len(memory))]
        else:
            given, rows = Given("chosen"), [memory.row(request.neighbor)]
        read: dict[int, Neighbor] = self._neighbors(key, rows, used=True)
        shown |= {row: one for row, one in read.items() if row in shown or row == rows[0]}
        labels = Counter(neighbor.label for neighbor in read.values())
        given = Given(given.kind, read[rows[0]], labels.most_common(1)[0][0], (*read.values(),))
        return Lookup(tuple(shown.values()), given, memory.target(kind, np.array(rows)))

    def explanation(self, conditions: Conditions, lookup: Lookup, **answer: Any) -> Explanation:
        content, limit = str(conditions.encoded.content), self.far_distance
        far = limit is not None and self.remoteness(lookup.shown[0].distance, content) > limit
        return Explanation(
            model=self.name,
            neighbors=lookup.shown,
            given=lookup.given,
            far_from_memory=far,
            _conditions=conditions,
            **answer,
        )

    def remoteness(self, distance: float, content: str) -> float:
        """How far an input is from the memory, given its nearest neighbor's distance."""
        return distance

    def check(self, request: Request) -> None:
        name, kind = self.name, self.target_kind
        if not 1 <= request.k <= MAX_NEIGHBORS:
            raise RetaugError(f"k is {request.k}; ask for 1 to {MAX_NEIGHBORS} neighbors.")
        swaps = (request.neighbor != "nearest") + (request.target is not None)
        if swaps and kind is None:
            raise RetaugError(f"{name} reads no neighbor; choose a retrieval model to swap one.")
        if swaps > 1:
            raise RetaugError("Both a neighbor and a target were given; pass one of them.")
        if request.neighbor not in ("nearest", "random", "none"):
            self.memory.row(request.neighbor)
        if request.target is not None and kind:
            self.typed_target(kind, request.target)
        if request.beam is not None and not 1 <= request.beam <= MAX_BEAM:
            raise RetaugError(f"The beam is {request.beam}; use 1 to {MAX_BEAM}.")
        if request.share is not None and not self.variant.multi_level:
            raise RetaugError(f"{name} has no retrieved share; use a model with both levels.")
        if request.share is not None and not 0 <= request.share <= 1:
            raise RetaugError(f"The share is {request.share}; use a value from 0 to 1.")

    @property
    def _groups(self) -> bool:
        return not self.variant.retrieval or self.variant.retrieval.exclude_group

    def _neighbors(self, key: Vectors, rows: list[int], used: bool = False) -> dict[int, Neighbor]:
        memory = self.memory
        distances = np.linalg.norm(memory.keys[rows] - key, axis=1).tolist()
        return {
            row: Neighbor(memory.ids[row], distance, memory.label(row), used)
            for row, distance in zip(rows, distances, strict=True)
        }

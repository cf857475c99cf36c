"""What captioners and labelers share: a network, its words and memory, and choosing a neighbor."""

import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from retaug.data.dataset import Dataset, Example
from retaug.errors import RetaugError
from retaug.memory.inputs import Encoded
from retaug.memory.memory import Memory
from retaug.memory.splits import Split, look_up
from retaug.memory.targets import Vectors
from retaug.memory.words import TargetKind, Words
from retaug.networks.attention import Retrieved
from retaug.networks.classifier import Classifier
from retaug.networks.lstm_decoder import Generator
from retaug.store.cards import Card
from retaug.tasks.explanation import Explanation, Given, Neighbor

Network = TypeVar("Network", Generator, Classifier)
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


class Consulted(NamedTuple):
    shown: tuple[Neighbor, ...]
    given: Given | None = None
    targets: Vectors | None = None  # (neighbors, dimensions)

    def weighed(self, drawn: Tensor | None) -> "Consulted":
        """Notes each neighbor's part of `drawn`, the attention over all their candidates."""
        if drawn is None or self.given is None or len(self.given.neighbors) < 2:
            return self
        parts = drawn.view(len(self.given.neighbors), -1).sum(1).tolist()
        read = {n.id: replace(n, share=s) for n, s in zip(self.given.neighbors, parts, strict=True)}
        given = replace(self.given, neighbor=next(iter(read.values())), neighbors=(*read.values(),))
        return Consulted(tuple(read.get(n.id, n) for n in self.shown), given, self.targets)


@dataclass(frozen=True, eq=False)
class Predictor(ABC, Generic[Network]):
    card: Card
    network: Network
    words: Words
    memory: Memory

    @abstractmethod
    def explain(self, encoded: Encoded, request: Request) -> Explanation: ...

    @abstractmethod
    def typed_target(self, kind: TargetKind, text: str) -> Vectors:
        """f(y) of a caption or label that need not be in the memory: (dimensions,)."""

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self.network.word_vectors.device)

    def look_up(self, dataset: Dataset, examples: Sequence[Example]) -> Split:
        variant = self.card.variant
        return look_up(dataset, examples, self.memory, variant.neighbors, variant.exclude_group)

    def targets(self, rows: NDArray[np.int64]) -> Vectors | None:
        """(inputs, neighbors, dimensions), for one row or several of each input."""
        kind = self.card.variant.target
        return self.memory.target(kind, rows.reshape(len(rows), -1)) if kind else None

    def average_target(self) -> Vectors:
        """Stands for "no neighbor": the slot is filled, but says nothing about any example."""
        if self.card.variant.target == "words":
            return np.zeros_like(self.memory.targets["words"][0])
        return self.network.augmentation.center.cpu().numpy()

    def absent(self, inputs: int) -> Vectors:
        return np.tile(self.average_target(), (inputs, 1, 1))

    def retrieved(self, targets: Vectors | None, share: float | None = None) -> Retrieved | None:
        """`targets` are those of a batch, of one input, or of its one neighbor."""
        if targets is None:
            return None
        both = self.tensor(np.array(targets, ndmin=3))
        return Retrieved(both, both, share)

    def consult(self, encoded: Encoded, request: Request) -> Consulted:
        self.check(request)
        memory, variant = self.memory, self.card.variant
        if not len(memory):
            return Consulted(())
        names, k = [encoded.content_id], max(request.k, variant.neighbors)
        key = memory.queries(encoded.key[None], [str(encoded.content)], names)
        rows = memory.search(key, k, names, groups=variant.exclude_group)[1][0].tolist()
        shown = self._neighbors(key, rows[: request.k])
        if variant.target is None:
            return Consulted(tuple(shown.values()))
        if request.target is not None:
            typed = self.typed_target(variant.target, request.target)[None]
            return Consulted(tuple(shown.values()), Given("typed", target=request.target), typed)
        if request.neighbor == "none":
            return Consulted(tuple(shown.values()), Given("none"), self.average_target()[None])
        if request.neighbor == "nearest":
            given, rows = Given("nearest"), rows[: variant.neighbors]
        elif request.neighbor == "random":
            given, rows = Given("random"), [random.Random(request.seed).randrange(len(memory))]
        else:
            given, rows = Given("chosen"), [memory.row(request.neighbor)]
        read: dict[int, Neighbor] = self._neighbors(key, rows, used=True)
        shown |= {row: one for row, one in read.items() if row in shown or row == rows[0]}
        labels = Counter(neighbor.label for neighbor in read.values())
        given = Given(given.kind, read[rows[0]], labels.most_common(1)[0][0], (*read.values(),))
        return Consulted(
            tuple(shown.values()), given, memory.target(variant.target, np.array(rows))
        )

    def remoteness(self, distance: float, content: str) -> float:
        """How far an input is from the memory, given its nearest neighbor's distance."""
        return distance

    def is_far(self, encoded: Encoded, shown: Sequence[Neighbor]) -> bool:
        limit = self.card.far_distance
        return (
            limit is not None and self.remoteness(shown[0].distance, str(encoded.content)) > limit
        )

    def _neighbors(self, key: Vectors, rows: list[int], used: bool = False) -> dict[int, Neighbor]:
        memory = self.memory
        distances = np.linalg.norm(memory.keys[rows] - key, axis=1).tolist()
        return {
            row: Neighbor(memory.ids[row], distance, memory.label(row), used)
            for row, distance in zip(rows, distances, strict=True)
        }

    def check(self, request: Request) -> None:
        name, variant = self.card.name, self.card.variant
        if not 1 <= request.k <= MAX_NEIGHBORS:
            raise RetaugError(f"k is {request.k}; ask for 1 to {MAX_NEIGHBORS} neighbors.")
        swaps = (request.neighbor != "nearest") + (request.target is not None)
        if swaps and variant.target is None:
            raise RetaugError(f"{name} reads no neighbor; choose a retrieval model to swap one.")
        if swaps > 1:
            raise RetaugError("Both a neighbor and a target were given; pass one of them.")
        if request.neighbor not in ("nearest", "random", "none"):
            self.memory.row(request.neighbor)
        if request.target is not None and variant.target:
            self.typed_target(variant.target, request.target)
        if request.beam is not None and not 1 <= request.beam <= MAX_BEAM:
            raise RetaugError(f"The beam is {request.beam}; use 1 to {MAX_BEAM}.")
        if request.share is not None and not variant.multi_level:
            raise RetaugError(f"{name} has no retrieved share; use a model with both levels.")
        if request.share is not None and not 0 <= request.share <= 1:
            raise RetaugError(f"The share is {request.share}; use a value from 0 to 1.")

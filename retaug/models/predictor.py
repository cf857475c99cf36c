"""What captioners and labelers share: a network, its words and memory, and choosing a neighbor."""

import random
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from retaug.errors import RetaugError
from retaug.models.attention import Retrieved
from retaug.models.cards import Card
from retaug.models.classifier import Classifier
from retaug.models.explanation import Explanation, Given, Neighbor
from retaug.models.generator import Generator
from retaug.retrieval.inputs import Encoded
from retaug.retrieval.memory import Memory
from retaug.retrieval.targets import Vectors
from retaug.retrieval.words import TargetKind, Words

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
    beam: int = 1
    prefix: str = ""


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

    def targets(self, rows: NDArray[np.int64]) -> Vectors | None:
        kind = self.card.variant.target
        return self.memory.target(kind, rows) if kind else None

    def average_target(self) -> Vectors:
        """Stands for "no neighbor": the slot is filled, but says nothing about any example."""
        return self.network.augmentation.center.cpu().numpy()

    def retrieved(self, targets: Vectors | None, share: float | None = None) -> Retrieved | None:
        if targets is None:
            return None
        both = self.tensor(np.atleast_2d(targets))
        return Retrieved(both, both, share)

    def consult(
        self, encoded: Encoded, request: Request
    ) -> tuple[tuple[Neighbor, ...], Given | None, Vectors | None]:
        """The neighbors to show, what the network is given, and that as a vector."""
        self.check(request)
        memory, variant = self.memory, self.card.variant
        _, found = memory.search(
            encoded.key[None], request.k, [encoded.content_id], groups=variant.exclude_group
        )
        rows = found[0].tolist()
        shown = {row: self._neighbor(encoded, row) for row in rows}
        if variant.target is None:
            return tuple(shown.values()), None, None
        if request.target is not None:
            typed = self.typed_target(variant.target, request.target)
            return tuple(shown.values()), Given("typed", target=request.target), typed
        if request.neighbor == "none":
            return tuple(shown.values()), Given("none"), self.average_target()
        if request.neighbor == "nearest":
            given, row = Given("nearest"), rows[0]
        elif request.neighbor == "random":
            given, row = Given("random"), random.Random(request.seed).randrange(len(memory))
        else:
            given, row = Given("chosen"), memory.row(request.neighbor)
        shown[row] = replace(self._neighbor(encoded, row), used=True)
        given = replace(given, neighbor=shown[row], target=shown[row].label)
        return tuple(shown.values()), given, memory.target(variant.target, np.array([row]))[0]

    def is_far(self, nearest: Neighbor) -> bool:
        return self.card.far_distance is not None and nearest.distance > self.card.far_distance

    def _neighbor(self, encoded: Encoded, row: int) -> Neighbor:
        distance = float(np.linalg.norm(self.memory.keys[row] - encoded.key))
        return Neighbor(self.memory.ids[row], distance, self.memory.label(row))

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
        if not 1 <= request.beam <= MAX_BEAM:
            raise RetaugError(f"The beam is {request.beam}; use 1 to {MAX_BEAM}.")
        if request.share is not None and not variant.multi_level:
            raise RetaugError(f"{name} has no retrieved share; use a model with both levels.")
        if request.share is not None and not 0 <= request.share <= 1:
            raise RetaugError(f"The share is {request.share}; use a value from 0 to 1.")

"""A task, a network and a memory, put together. What writers and labelers share is here."""

import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from retaug.data.dataset import Dataset, Example
from retaug.data.text import tokenize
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
_ABOUT_AS_NEAR = 0.05


@dataclass(frozen=True)
class Request:
    """The options of `Model.explain`, which documents them."""

    k: int = 5
    neighbor: str | Sequence[str] = "nearest"
    target: str | Sequence[str] | None = None
    share: float | None = None
    seed: int = 0
    beam: int | None = None
    prefix: str = ""
    read: int | None = None
    attributes: Mapping[str, float] = field(default_factory=dict)
    prompt: str | None = None
    layer: int | None = None

    def __post_init__(self) -> None:
        for option in (self.neighbor, [self.prefix], () if self.target is None else self.target):
            if not isinstance(option, Sequence) or not all(isinstance(one, str) for one in option):
                raise RetaugError(
                    "A neighbor, a target and a prefix are given as text; pass strings."
                )
        if not isinstance(self.attributes, Mapping):
            raise RetaugError("Attributes are given with probabilities, as in {'dog': 0}.")

    @property
    def ids(self) -> list[str]:
        return (
            [self.neighbor] if isinstance(self.neighbor, str) else [*dict.fromkeys(self.neighbor)]
        )

    @property
    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else [*(self.target or ())]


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
    far_distance: float | None = None  # nearly all validation inputs are less remote
    edits: tuple["Edit", ...] = ()  # that gave this memory

    @abstractmethod
    def explain(self, encoded: Encoded, request: Request) -> Explanation: ...

    @abstractmethod
    def typed_targets(self, kind: TargetKind, texts: Sequence[str]) -> Vectors:
        """f(y) of captions or labels that need not be in the memory: (texts, dimensions)."""

    @abstractmethod
    def with_targets(self, keyed: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        """Gives new entries their captions, or their label, in the form that this model reads."""

    @property
    def target_kind(self) -> TargetKind | None:
        return self.variant.retrieval.target if self.variant.retrieval else None

    @property
    def augmentation(self) -> Augmentation | None:
        return next((m for m in self.network.children() if isinstance(m, Augmentation)), None)

    def knowing(self, texts: Iterable[str]) -> Self:
        """With the words of these captions, if its vocabulary is open."""
        if not self.words.written:
            return self
        words = self.words.with_new(word for t in texts for word in tokenize(t, self.words.style))
        return self if words is self.words else replace(self, words=words)

    def unknown_words(self, texts: Iterable[str]) -> tuple[str, ...]:
        """Those of these captions that never reach the network."""
        if not self.task.writes or self.target_kind in (None, "contextual"):
            return ()
        words = (word for text in texts for word in tokenize(text, self.words.style))
        return tuple(word for word in dict.fromkeys(words) if word not in self.words.numbers)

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
        return replace(self, memory=memory)

    def entries(self, ids: Sequence[str]) -> Iterator[Content]:
        """Those of the memory, with the loose words that this model gets of each."""
        contents = self.memory.entries(ids)
        if self.target_kind != "words":
            return contents
        table = self.memory.target("words", np.array([*map(self.memory.row, ids)], np.int64))
        handed = ((*self.words.sentence(numbers).split(),) for numbers in table.tolist())
        return (replace(one, handed=words) for one, words in zip(contents, handed, strict=True))

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(next(self.network.parameters()).device)

    def padded(self, texts: Sequence[Sequence[int]]) -> Tensor:
        return pad_sequence([self.tensor(np.array(text, np.int64)) for text in texts], True, PAD)

    def look_up(self, dataset: Dataset, examples: Sequence[Example], read: int = 0) -> Split:
        """Where it reads a user's own entries alone, the other places hold the row -1."""
        split = look_up(
            dataset, examples, self.memory, read or self.variant.neighbors, self._groups
        )
        if self._reach:
            keys = self.memory.queries(split.features.keys(), [], [])
            for key, example, rows in zip(keys, examples, split.neighbors, strict=True):
                name = self.task.example_id(dataset, example)
                if len(brought := self._brought(key, name)[: len(rows)]):
                    rows[:] = np.pad(brought, (0, len(rows) - len(brought)), constant_values=-1)
        return split

    def targets(self, rows: NDArray[np.int64]) -> Vectors | None:
        """(inputs, neighbors, dimensions), for one row or several of each input."""
        if not (kind := self.target_kind):
            return None
        targets = self.memory.target(kind, rows := rows.reshape(len(rows), -1))
        targets[rows < 0] = PAD
        return targets

    def average_target(self) -> Vectors:
        """Stands for "no neighbor": the slot is filled, but says nothing about any example."""
        kind, augmentation = self.target_kind, self.augmentation
        if augmentation and kind != "words":
            return augmentation.center.cpu().numpy()
        return np.zeros_like(self.memory.targets[str(kind)][0])

    def absent_like(self, targets: Vectors) -> Vectors:
        return np.zeros_like(targets) + (
            0 if self.target_kind == "words" else self.average_target()
        )

    def absent(self, inputs: int) -> Vectors:
        return np.tile(self.average_target(), (inputs, 1, 1))

    def retrieved(
        self, targets: NDArray[Any] | None, share: float | None = None
    ) -> Retrieved | None:
        """`targets` are those of a batch, of one input, or of its one neighbor."""
        if targets is None:
            return None
        both = self.tensor(np.array(targets, ndmin=3))
        new = self.words.new_vectors
        return Retrieved(both, both, share, None if new is None else self.tensor(new))

    def retrieve(self, encoded: Encoded, request: Request) -> Lookup:
        self.check(request)
        memory, kind = self.memory, self.target_kind
        if not len(memory):
            return Lookup(())
        names, count = [encoded.content_id], request.read or self.variant.neighbors
        key = memory.queries(encoded.key[None], [str(encoded.content)], names)
        found = memory.search(key, max(request.k, count), names, groups=self._groups)[1][0]
        shown = self._neighbors(key, found[: request.k].tolist())
        if kind is None:
            return Lookup(tuple(shown.values()))
        if request.targets:
            given = Given("typed", target=" | ".join(request.targets))
            return Lookup(tuple(shown.values()), given, self.typed_targets(kind, request.targets))
        if request.neighbor == "none" or not request.ids or request.read == 0:
            return Lookup(tuple(shown.values()), Given("none"), self.average_target()[None])
        if request.neighbor == "nearest":
            brought = self._brought(key[0], names[0])[:count]
            given, rows = Given("nearest"), (brought if len(brought) else found[:count]).tolist()
        elif request.neighbor == "random":
            draw = random.Random(int(request.seed))
            drawn = (draw.randrange(len(memory)) for _ in range(request.read or 1))
            given, rows = Given("random"), list(dict.fromkeys(drawn))
        else:
            given, rows = Given("chosen"), [memory.row(name) for name in request.ids]
        read: dict[int, Neighbor] = self._neighbors(key, rows, used=True)
        unlisted = given.kind == "nearest" and rows == found[: len(rows)].tolist()
        shown |= {row: one for row, one in read.items() if row in shown or not unlisted}
        labels = Counter(neighbor.label for neighbor in read.values())
        given = Given(given.kind, read[rows[0]], labels.most_common(1)[0][0], (*read.values(),))
        return Lookup(tuple(shown.values()), given, memory.target(kind, np.array(rows)))

    def explanation(self, conditions: Conditions, lookup: Lookup, **answer: Any) -> Explanation:
        far = bool(lookup.shown) and self.is_far(
            lookup.shown[0].distance, conditions.encoded.content
        )
        return Explanation(
            model=self.name,
            neighbors=lookup.shown,
            given=lookup.given,
            far_from_memory=far,
            _conditions=conditions,
            **answer,
        )

    def is_far(self, distance: float, content: object) -> bool:
        limit = self.far_distance
        return limit is not None and bool(self.remoteness(distance, str(content)) > limit)

    def remoteness(self, distance: float, content: str) -> float:
        """How far an input is from the memory, given its nearest neighbor's distance."""
        return distance

    def check(self, request: Request) -> None:
        name, kind = self.name, self.target_kind
        if request.prompt is not None or request.layer is not None:
            raise RetaugError(f"{name} has no prompt and no layers; those are a transformer's.")
        numbers = {"k": request.k, "seed": request.seed, "beam": request.beam, "read": request.read}
        for option, number in numbers.items():
            if not isinstance(number, Integral) and (number is not None or option in ("k", "seed")):
                raise RetaugError(f"{option} is {number!r}; give a whole number.")
        if not isinstance(request.share, Real | None):
            raise RetaugError(f"The share is {request.share!r}; use a value from 0 to 1.")
        if not 1 <= request.k <= MAX_NEIGHBORS:
            raise RetaugError(f"k is {request.k}; ask for 1 to {MAX_NEIGHBORS} neighbors.")
        swaps = (request.neighbor != "nearest") + (request.target is not None)
        if (swaps or request.read is not None) and kind is None:
            raise RetaugError(f"{name} reads no neighbor; choose a retrieval model to swap one.")
        if swaps > 1:
            raise RetaugError("Both a neighbor and a target were given; pass one of them.")
        counts = request.read or 0, len(request.ids), len(request.targets)
        if not all(0 <= count <= MAX_NEIGHBORS for count in counts):
            raise RetaugError(f"A model reads 0 to {MAX_NEIGHBORS} neighbors; ask for so many.")
        if request.neighbor not in ("nearest", "random", "none"):
            for example_id in request.ids:
                self.memory.row(example_id)
        if request.target is not None and kind:
            self.typed_targets(kind, request.targets or [""])
        if request.beam is not None and not 1 <= request.beam <= MAX_BEAM:
            raise RetaugError(f"The beam is {request.beam}; use 1 to {MAX_BEAM}.")
        if request.share is not None and not self.variant.multi_level:
            raise RetaugError(f"{name} has no retrieved share; use a model with both levels.")
        if request.share is not None and not 0 <= request.share <= 1:
            raise RetaugError(f"The share is {request.share}; use a value from 0 to 1.")

    @property
    def _groups(self) -> bool:
        return not self.variant.retrieval or self.variant.retrieval.exclude_group

    @property
    def _reach(self) -> float | None:
        retrieval = self.variant.retrieval
        return retrieval.reach if retrieval and self.memory.brought is not None else None

    def _brought(self, key: Vectors, name: str) -> NDArray[np.int64]:
        """The user's own entries that fit best, nearest first; none if none is within reach."""
        if not self._reach:
            return np.empty(0, np.int64)
        rows = np.flatnonzero(~self.memory.barred(name) & np.asarray(self.memory.brought))
        distances = np.linalg.norm(self.memory.keys[rows] - key, axis=1)
        near = distances <= min(self._reach, distances.min(initial=np.inf) + _ABOUT_AS_NEAR)
        return np.asarray(rows[near][np.argsort(distances[near], kind="stable")])

    def _neighbors(self, key: Vectors, rows: list[int], used: bool = False) -> dict[int, Neighbor]:
        memory = self.memory
        distances = np.linalg.norm(memory.keys[rows] - key, axis=1).tolist()
        return {
            row: Neighbor(memory.ids[row], distance, memory.label(row), used)
            for row, distance in zip(rows, distances, strict=True)
        }

"""What our generators and classifiers share: a network, and neighbors as tensors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from retaug.common.errors import RetaugError
from retaug.networks.attention import Augmentation, Retrieved
from retaug.readers.base import UNSTEERED, Array, Context, DatasetReader, Steering
from retaug.retrieval.memory import Memory
from retaug.retrieval.vocabulary import PAD, TargetKind
from retaug.tasks.variants import Variant

BATCH = 64


@dataclass(frozen=True, eq=False)
class LstmReader(DatasetReader):
    """A reader with a network of ours.

    A context's targets are f(y): a vector for each neighbor, or the ids of its words.
    """

    variant: Variant
    network: Any
    target_size: int  # of f(y), as its own memory stores it
    input_dropout: float  # in its training

    @property
    def target_kind(self) -> TargetKind | None:
        return self.variant.retrieval.target if self.variant.retrieval else None

    @property
    def reads_neighbors(self) -> bool:
        return self.variant.retrieval is not None

    @property
    def batch_size(self) -> int:
        return 512

    @property
    def trained_without_input(self) -> bool:
        return self.input_dropout > 0

    @property
    def options(self) -> set[str]:
        return {"cut", "share"} if self.variant.multi_level else {"cut"}

    @property
    def augmentation(self) -> Augmentation | None:
        return next((m for m in self.network.children() if isinstance(m, Augmentation)), None)

    def check_memory(self, memory: Memory) -> None:
        super().check_memory(memory)
        if self.target_kind and self.target_kind not in memory.targets:
            raise RetaugError(f"That memory lacks the targets that {self.name} reads.")

    def context(self, memory: Memory, rows: Sequence[int]) -> Context:
        if not self.target_kind:
            return Context()
        targets = memory.target(self.target_kind, np.array(rows, np.int64))
        return Context(tuple(memory.ids[row] for row in rows), tuple(targets))

    def targets(self, memory: Memory, rows: NDArray[np.int64]) -> Array | None:
        """A training batch's targets: (inputs, neighbors, dimensions). The row -1 is padding."""
        if not self.target_kind:
            return None
        targets = memory.target(self.target_kind, rows)
        targets[rows < 0] = PAD
        return targets

    def absent_target(self) -> NDArray[Any]:
        """Stands for "no neighbor": the average target, or no word.

        Closing the slot instead would also remove whatever constant the network keeps there, and
        credit that to the neighbor.
        """
        if self.target_kind == "words":
            return np.zeros(self.target_size, np.int32)
        if self.augmentation:
            return self.augmentation.center.cpu().numpy()
        return np.zeros(self.target_size, np.float32)

    def retrieved(
        self, targets: NDArray[Any] | None, steering: Steering = UNSTEERED
    ) -> Retrieved | None:
        """What the network gets of `targets`, which is (inputs, neighbors, dimensions)."""
        if targets is None:
            return None
        paths = dict.fromkeys(("initial_memory", "attention"), self.tensor(targets))
        if steering.cut:
            absent = PAD if self.target_kind == "words" else self.absent_target()
            paths[steering.cut] = self.tensor(np.full_like(targets, absent))
        new = self.vocabulary.new_vectors
        for_cell_state, for_attention = paths.values()
        new_words = None if new is None else self.tensor(new)
        return Retrieved(for_cell_state, for_attention, steering.share, new_words)

    def stacked(self, contexts: Sequence[Context]) -> Array | None:
        """The targets of contexts of one size: (contexts, neighbors, dimensions)."""
        if not self.reads_neighbors:
            return None
        return np.array([context.targets or (self.absent_target(),) for context in contexts])

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(next(self.network.parameters()).device)

    def padded(self, texts: Sequence[Sequence[int]]) -> Tensor:
        return pad_sequence([self.tensor(np.array(text, np.int64)) for text in texts], True, PAD)


def batches_of(contexts: Sequence[Context], lengths: Sequence[int] = ()) -> Iterator[list[int]]:
    """Positions of contexts that fit into one tensor, with inputs of similar `lengths` together."""
    groups = defaultdict[object, list[int]](list)
    for position in np.argsort(lengths, kind="stable").tolist() or range(len(contexts)):
        context = contexts[position]
        groups[
            len(context), context.targets and np.shape(context.targets[0]), context.withheld
        ].append(position)
    for group in groups.values():
        yield from (group[start : start + BATCH] for start in range(0, len(group), BATCH))

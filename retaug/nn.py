"""The memory and the multi-level attention, for use in a PyTorch model of one's own."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from retaug.common.files import digest
from retaug.data.dataset import families
from retaug.networks.attention import AdditiveAttention, Augmentation
from retaug.networks.settings import Retrieval
from retaug.retrieval.memory import Memory as _Memory

__all__ = ["Memory", "MultiLevelAttention"]


class Memory:
    """Training keys (examples, channels) with their target vectors (examples, dimensions)."""

    def __init__(
        self, keys: Tensor, targets: Tensor, *, groups: Sequence[str | None] | None = None
    ) -> None:
        array = _array(keys)
        contents = _contents(array)
        self.targets = targets
        self._memory = _Memory.of(
            "",
            [str(row) for row in range(len(keys))],
            array,
            contents=contents,
            families=families(contents, [None] * len(keys) if groups is None else groups),
        )

    def retrieve(self, keys: Tensor, *, rows: Tensor | None = None) -> Tensor:
        """Each key's nearest target. A key that is in the memory is a training example's, and
        never gets itself, an equal key or a member of its group. Pass the examples' `rows` in the
        memory if their keys may differ from the stored ones, as under dropout."""
        array = _array(keys)
        names = _contents(array) if rows is None else [str(row) for row in rows.tolist()]
        _, nearest = self._memory.search(array, 1, names)
        return self.targets[torch.from_numpy(nearest[:, 0])]


def _array(keys: Tensor) -> NDArray[np.float32]:
    return np.asarray(keys.detach().float().cpu() + 0)  # + 0 turns -0 into 0: equal bytes


def _contents(keys: NDArray[np.float32]) -> list[str]:
    """A name for each key, which equal keys share."""
    return [f"key {digest(key.tobytes())}" for key in keys]


class MultiLevelAttention(nn.Module):
    """Attends over source vectors, then weighs the result against a retrieved target."""

    def __init__(self, width: int, memory: Memory) -> None:
        super().__init__()
        self._query = nn.Linear(width, width // 2)  # Wh
        self._sources = AdditiveAttention(width)  # level 1
        self._augmentation = Augmentation(Retrieval("avg"), width, memory.targets.shape[1])
        self._augmentation.measure(memory.targets)

    def forward(
        self, sources: Tensor, state: Tensor, target: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Takes (batch, n, width), (batch, width), (batch, dimensions) and which sources are real.

        Gives the context (batch, width), the sources' weights (batch, n) and the retrieved
        share (batch,).
        """
        query = self._query(state)[:, None]
        context, weights = self._sources(sources, self._sources.key(sources), query, mask)
        candidates = self._augmentation.candidates(target[:, None], None)
        mixed, shares, _ = self._augmentation.mix(context, candidates, query)
        return mixed[:, 0], weights[:, 0], shares[:, 0, 1]

"""The memory and the multi-level attention, for use in a PyTorch model of one's own."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from retaug.data.dataset import families
from retaug.memory.keys import Keys
from retaug.memory.memory import Memory as _Memory
from retaug.networks.attention import AdditiveAttention, Augmentation
from retaug.networks.settings import Retrieval

__all__ = ["Memory", "MultiLevelAttention"]


class Memory:
    """Training keys (examples, channels) with their target vectors (examples, dimensions)."""

    def __init__(
        self, keys: Tensor, targets: Tensor, *, groups: Sequence[str | None] | None = None
    ) -> None:
        array = keys.detach().float().cpu().numpy()
        contents = [f"key {n}" for n in np.unique(array, axis=0, return_inverse=True)[1].ravel()]
        self.targets = targets
        self._memory = _Memory(
            encoder="",
            ids=[str(row) for row in range(len(keys))],
            contents=contents,
            families=families(contents, [None] * len(keys) if groups is None else groups),
            keys=Keys(array),
            labels=[],
            target_rows=np.arange(len(keys), dtype=np.int32),
            targets={},
        )

    def retrieve(self, keys: Tensor, *, rows: Tensor | None = None) -> Tensor:
        """Each key's nearest target. For training examples pass their `rows` in the memory:
        none then gets itself, an equal key or a member of its group."""
        names = [""] * len(keys) if rows is None else [str(row) for row in rows.tolist()]
        _, found = self._memory.search(keys.detach().float().cpu().numpy(), 1, names)
        return self.targets[torch.from_numpy(found[:, 0])]


class MultiLevelAttention(nn.Module):
    """Attends over source vectors, then weighs the result against a retrieved target."""

    def __init__(self, width: int, memory: Memory) -> None:
        super().__init__()
        self._query = nn.Linear(width, width // 2)
        self._sources = AdditiveAttention(width)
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

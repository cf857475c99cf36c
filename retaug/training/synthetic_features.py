"""Makes up a photo's regions for captions that have no photo.

In SigLIP's space a photo's key is, roughly, a linear function of its captions' keys plus noise.
Both are measured on the real photos. A stand-in takes some of its captions through that function,
and borrows the noise and the differences between regions from a real photo.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from retaug.data.dataset import Dataset
from retaug.retrieval.building import caption_vectors
from retaug.retrieval.memory import Memory
from retaug.retrieval.ngrams import ridge
from retaug.retrieval.tuning import Centering
from retaug.tasks.splits import Split

_CAPTIONS = 2  # all five would tell more of their words than any photo does


class SyntheticFeatures:
    """Its rows count the training photos, and then the captions alone."""

    def __init__(self, dataset: Dataset, train: Split, memory: Memory) -> None:
        assert isinstance(memory.tuning, Centering)
        each = caption_vectors(memory.encoder, [*dataset.train, *dataset.captions_alone])
        self._captions = [torch.from_numpy(own - memory.tuning.sentences).half() for own in each]
        photos = memory.tuning.keys(train.features.keys(), [])
        texts = memory.tuning.sentence_keys(each[: len(photos)])
        # Shrunk toward a plain scaling, which also holds for subjects that no photo has.
        scale = float((photos * texts).sum(1).mean())
        rest, _ = ridge(texts, photos - scale * texts, 10.0)
        self._to_photo = torch.from_numpy(rest.T + scale * np.eye(len(rest), dtype=np.float32))
        self._noise = torch.from_numpy(photos) - torch.from_numpy(texts) @ self._to_photo
        self._features = train.features

    def draw(self, rows: list[int]) -> Tensor:
        """(rows, regions, channels), each with its key as its mean."""
        chosen = [
            self._captions[r][torch.randperm(len(self._captions[r]))[:_CAPTIONS]] for r in rows
        ]
        texts = normalize(torch.stack([some.float().mean(0) for some in chosen]))
        lenders = torch.randint(len(self._noise), (len(rows),))
        keys = normalize(texts @ self._to_photo + self._noise[lenders])
        regions = torch.from_numpy(self._features.take(lenders.tolist())).float()
        return keys[:, None] + regions - regions.mean(1, keepdim=True)

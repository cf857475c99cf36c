"""Makes up a photo's regions for an entry of the memory that has no photo at hand.

In SigLIP's space a photo's key is, roughly, a linear function of its captions' key plus noise. Both
are measured on the real photos, and one of those lends the noise and the differences between
regions. Some of the entry's words are then planted, each in the whole photo and around one region.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from retaug.retrieval.ngrams import ridge
from retaug.retrieval.tuning import Centering
from retaug.retrieval.vocabulary import Vocabulary
from retaug.tasks.splits import Split

_PLANTED = 10  # of an entry's words
# So strongly that a caption's words have about the support that they have in a real photo.
_IN_WHOLE, _IN_REGIONS = 0.08, 0.2


class SyntheticFeatures:
    def __init__(self, photos: Split, vocabulary: Vocabulary) -> None:
        self._memory = memory = photos.memory
        assert isinstance(memory.tuning, Centering)
        self._center = torch.from_numpy(memory.tuning.center)
        keys = memory.tuning.keys(photos.features.keys(), [])
        texts = memory.keys[np.array([memory.rows[example.id] for example in photos.examples])]
        # Shrunk toward a plain scaling, which also holds for subjects that no photo has.
        scale = float((keys * texts).sum(1).mean())
        rest, _ = ridge(texts, keys - scale * texts, 10.0)
        self._to_photo = torch.from_numpy(rest.T + scale * np.eye(len(rest), dtype=np.float32))
        self._noise = torch.from_numpy(keys) - torch.from_numpy(texts) @ self._to_photo
        self._features, self._visual = (
            photos.features,
            torch.zeros(len(vocabulary.words), len(rest)),
        )
        if visual := vocabulary.visual:
            self._visual[visual.token_ids] = torch.from_numpy(visual.vectors)

    def draw(self, entries: list[int]) -> Tensor:
        """(entries, regions, channels), centered as the decoder reads a real photo's."""
        rows, lenders = np.array(entries), torch.randint(len(self._noise), (len(entries),))
        texts = normalize(torch.from_numpy(self._memory.keys[rows]))
        words = self._visual[self._memory.target("words", rows)[:, :_PLANTED].astype(np.int64)]
        words = words * torch.empty(*words.shape[:2], 1).uniform_(0, 2)
        keys = normalize(texts @ self._to_photo + self._noise[lenders] + _IN_WHOLE * words.sum(1))
        along = keys @ self._center  # SigLIP's vector of a photo has length 1
        length = (along**2 + 1 - self._center.square().sum()).clamp(min=0).sqrt() - along
        parts = torch.from_numpy(self._features.take(lenders.tolist())).float()
        side = torch.arange(parts.shape[1] ** 0.5)
        grid = torch.cartesian_prod(side, side)
        spots = (-torch.cdist(grid, grid).square() / 2).exp()
        parts += _IN_REGIONS * spots[torch.randint(len(grid), words.shape[:2])].mT @ words
        return (length[:, None] * keys)[:, None] + parts - parts.mean(1, keepdim=True)

"""SigLIP, which puts photos and sentences into one space. Each tower is loaded only when needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import normalize

from retaug.common.files import digest
from retaug.common.hub import TEXT_ENCODER, from_hub, import_transformers
from retaug.data.text import tokenize
from retaug.retrieval.encoders import (
    GRID,
    LOCK,
    Encoder,
    Features,
    Half,
    PhotoEncoder,
    TextEncoder,
    device,
    pixels,
    pretrained,
)
from retaug.retrieval.ngrams import ridge
from retaug.retrieval.packed import Vectors, unit

_TOKENS = 64  # it was trained on texts padded to so many, and reads its answer off the last
_PAD = 1
_MOST_EXACT = 3000  # sentences; the tower does about ten a second


class SharedEncoder(PhotoEncoder):
    """A region is the photo's vector plus what sets that region apart, so their mean is the key."""

    @torch.no_grad()
    def encode(self, inputs: Sequence[Image.Image]) -> Half:
        with LOCK:
            tower = photo_tower(self.name)
        output = tower(pixels(self.name, inputs))
        return regions_of(tower.head, output.last_hidden_state, output.pooler_output)

    def sentences(self, sentences: Sequence[str]) -> Vectors:
        """Unit vectors. Of very many, a sample goes through the tower, and the others are mapped
        from a fast encoder's vectors by a regression that is fitted to that sample."""
        if len(sentences) <= _MOST_EXACT:
            return self.exact(sentences)
        sample = np.random.RandomState(0).permutation(len(sentences))[:_MOST_EXACT]  # a kept stream
        exact = self.exact([sentences[row] for row in sample])
        fast = _cached(TextEncoder(TEXT_ENCODER), [*map(_plain, sentences)])
        weights, offset = ridge(fast[sample], exact, 0.1)
        return unit(fast @ weights.T + offset)

    def exact(self, sentences: Sequence[str]) -> Vectors:
        """Unit vectors, all from the tower. A mapped one blurs a rare name, or a small detail."""
        return unit(_cached(_TextTower(f"{self.name} text"), [*map(_plain, sentences)]))

    def names(self, names: Sequence[str]) -> Vectors:
        """Unit vectors of words or names."""
        tower = _TextTower(f"{self.name} text")
        return unit(_cached(tower, [f"a photo of a {name}" for name in names]))


def _plain(sentence: str) -> str:
    return " ".join(tokenize(sentence, "caption"))


def regions_of(head: torch.nn.Module, patches: torch.Tensor, whole: torch.Tensor) -> Half:
    """The head that pools a whole photo is run on each region's own patches."""
    side = round(patches.shape[1] ** 0.5) // GRID
    blocks = patches.unflatten(1, (GRID, side, GRID, side)).transpose(2, 3)
    local = normalize(head(blocks.reshape(-1, side**2, patches.shape[-1])), dim=-1)
    local = local.view(len(patches), GRID**2, -1)
    regions = normalize(whole, dim=-1)[:, None] + local - local.mean(1, keepdim=True)
    return np.asarray(regions.half().cpu())


@dataclass(frozen=True)
class _TextTower(Encoder):
    batch = 16

    @torch.no_grad()
    def encode(self, inputs: Sequence[str]) -> Half:
        with LOCK:
            tokenizer, tower = _text_tower(self.name.removesuffix(" text"))
            numbers = [encoding.ids for encoding in tokenizer.encode_batch(list(inputs))]
        return np.asarray(tower(torch.tensor(numbers, device=device())).pooler_output.half().cpu())


def _cached(encoder: Encoder, texts: Sequence[str]) -> Vectors:
    return Features(encoder, [digest(text) for text in texts], texts.__getitem__).keys()


@cache
def photo_tower(name: str) -> Any:
    import_transformers()
    from transformers import SiglipVisionModel

    return pretrained(name, SiglipVisionModel.from_pretrained).to(device())


@cache
def _text_tower(name: str) -> tuple[Any, Any]:
    from tokenizers import Tokenizer

    import_transformers()
    from transformers import SiglipTextModel
    from transformers.utils import cached_file

    tokenizer = Tokenizer.from_file(from_hub(name, cached_file, filename="tokenizer.json"))
    tokenizer.enable_truncation(_TOKENS)
    tokenizer.enable_padding(length=_TOKENS, pad_id=_PAD)
    return tokenizer, pretrained(name, SiglipTextModel.from_pretrained).to(device())

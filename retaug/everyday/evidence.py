"""How well a photo supports each word, where it does, and what a decoder makes of that.

SigLIP puts a region near the words that describe it. A word's support is a soft maximum of that
nearness over the regions. Nothing in it is learned, so it holds for words that training never met.
"""

from functools import cache
from math import isqrt, log
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad, softplus

from retaug.data.text import STOP_WORDS
from retaug.retrieval.vocabulary import SPECIAL, Vocabulary

_DOUBTFUL = 1.25  # a word is marked if its support is this far below its usual one
_REFUSAL = 1.5  # in use, what each further unit of that shortfall takes from the word's score
_MOST_USUAL = 5.0  # a thing's key is its very name, which no photo matches as well
_USUAL = 0.47, 0.55  # slope and offset from a word's match with its entries' keys to that
_BLUR = 0.5  # in regions
_UNCENTERED = 0.7  # else what the training photos often show, such as people, would lack support
_SHARPNESS = 100.0  # of the soft maximum
_SCALE = 45.0  # a unit of support then multiplies the odds that a caption has the word by about e
_TYPICAL = 3.0  # the support of a word that people do use for the photo
_PACE = 4.0  # the few weights below must move further than the others, in a short training


class Grounding(NamedTuple):
    """The words that can be looked for in a photo's regions."""

    token_ids: Tensor  # ascending
    vectors: Tensor  # (words, channels)
    offsets: Tensor  # (words,): the part of a match that centering the regions took away
    stop_words: Tensor  # the ids of those that name nothing


class Support(NamedTuple):
    """Each is (batch, words). A withheld photo judges no word, and has no support to give."""

    values: Tensor
    judged: Tensor  # whether the word has a vector to look for
    doubt: Tensor  # above 0 where it has far less support than it usually has
    content: Tensor  # whether it is any but a stop word

    def of(self, words: Tensor) -> "Support":
        """That of these (batch, n) words."""
        return Support(*(part.gather(1, words) for part in self))


class Evidence(nn.Module):
    token_ids: Tensor
    vectors: Tensor
    offsets: Tensor
    stop_words: Tensor
    usual: Tensor  # each word's support where it is true: high for "sink", low for "man"

    def __init__(self, grounding: Grounding, width: int, retrieves: bool) -> None:
        super().__init__()
        for name, tensor in grounding._asdict().items():
            self.register_buffer(name, tensor, persistent=False)
        self.register_buffer("usual", torch.zeros(len(self.token_ids)))
        self.gate = nn.Linear(width, 2)  # how much it counts at a step: for writing, for copying
        self.writing = nn.Parameter(torch.tensor([0.5, 0.1, 0.3]) / _PACE)
        zeroed = [self.gate]
        if retrieves:
            self.copying = nn.Parameter(torch.tensor([0.5, 0.1, 0.3]) / _PACE)
            self.trusting = nn.Parameter(torch.tensor([1.75, 0.75, 2.5]) / _PACE)
            self.facts = nn.Linear(3, 32)
            zeroed.append(self.facts)
        for weight in (weight for layer in zeroed for weight in layer.parameters()):
            nn.init.zeros_(weight)

    def forward(self, regions: Tensor, size: int) -> Support:
        """For a lexicon of `size` words."""
        shown, words = regions.flatten(1).any(1), torch.arange(size, device=regions.device)
        scores = self._by_region(regions[shown])
        pooled = (scores.logsumexp(1) - log(scores.shape[1])) * (_SCALE / _SHARPNESS)
        values = pooled.new_zeros(len(regions), size)
        values[shown.nonzero(), self.token_ids] = pooled
        judged, stop = torch.isin(words, self.token_ids), torch.isin(words, self.stop_words)
        judged, content = judged & shown[:, None], ~stop & shown[:, None]
        needed = self.usual.clamp(max=_MOST_USUAL) - _DOUBTFUL
        doubt = values.new_zeros(size).index_copy(0, self.token_ids, needed) - values
        return Support(values, judged, doubt.clamp(min=0) * judged, content)

    def measure(self, keys: Tensor, table: Tensor) -> None:
        """Notes each word's usual support, from the memory's keys and the words of its entries."""
        places = torch.searchsorted(self.token_ids, table).clamp(max=len(self.token_ids) - 1)
        has = self.token_ids[places] == table
        sums = torch.zeros_like(self.vectors)
        for own, found in zip(places.T, has.T, strict=True):
            sums.index_add_(0, own[found], keys[found])
        counts = places[has].bincount(minlength=len(sums)).clamp(min=1)
        self.usual.copy_(_USUAL[0] * _SCALE * (sums * self.vectors).sum(1) / counts + _USUAL[1])

    def maps(self, regions: Tensor, words: Tensor) -> Tensor:
        """(words, regions): each region's weight in the support of these judged words."""
        places = torch.searchsorted(self.token_ids, words)
        return self._by_region(regions[None], places)[0].softmax(0).T

    def gates(self, hidden: Tensor) -> Tensor:
        gates: Tensor = 2 * self.gate(hidden).float().sigmoid()
        return gates

    def for_writing(self, support: Support) -> Tensor:
        """Added to each word's score. A word too rare to be judged counts as unsupported."""
        return _bonus(support.values, self.writing) * support.content - self._refusal(support)

    def for_copying(self, support: Support) -> Tensor:
        """Here a word that cannot be judged, such as a name, has the benefit of the doubt."""
        return _bonus(support.values, self.copying) * support.judged - self._refusal(support)

    def log_trust(self, values: Tensor, judged: Tensor) -> Tensor:
        """(batch, neighbors, 1): the log of how far a neighbor is believed, by its words."""
        mean = (values * judged).sum(-1) / judged.sum(-1).clamp(min=1)
        best = (values * judged).amax(-1)
        both = pad(torch.stack([mean - _TYPICAL, best - _TYPICAL], -1), (0, 1), value=1.0)
        return (logsigmoid((both * self.trusting).sum(-1) * _PACE) * judged.any(-1))[..., None]

    def described(self, values: Tensor, judged: Tensor) -> Tensor:
        """What the attention over the neighbors' words learns of each one's support."""
        facts = torch.stack([values / _TYPICAL, (values - _TYPICAL).tanh(), judged.float()], -1)
        described: Tensor = self.facts(facts * judged[..., None]) * _PACE
        return described

    def _refusal(self, support: Support) -> Tensor:
        """Not in training, where a made-up photo often fails to support a true word."""
        return support.doubt * (0 if self.training else _REFUSAL)

    def _by_region(self, regions: Tensor, places: Tensor | slice = slice(None)) -> Tensor:
        blurred = _blur(regions.shape[1]).to(regions.device) @ regions
        return ((blurred @ self.vectors[places].T).float() + self.offsets[places]) * _SHARPNESS


def grounding_of(vocabulary: Vocabulary, center: NDArray[np.float32]) -> Grounding:
    """`center` is what the regions have had taken from them."""
    assert vocabulary.visual
    token_ids, vectors = map(torch.from_numpy, vocabulary.visual)
    stop_words = torch.tensor(vocabulary.encode([*SPECIAL, *STOP_WORDS]))
    return Grounding(token_ids, vectors, _UNCENTERED * vectors @ torch.tensor(center), stop_words)


def _bonus(support: Tensor, weights: Tensor) -> Tensor:
    """Rises with the support: steeply where that is lacking, and gently beyond."""
    steep, gentle, offset = weights * _PACE
    excess = support - _TYPICAL
    bonus: Tensor = gentle.abs() * excess - steep.abs() * softplus(-excess) + offset
    return bonus


@cache
def _blur(regions: int) -> Tensor:
    with torch.inference_mode(False):
        side = torch.arange(float(isqrt(regions)))
        places = torch.cartesian_prod(side, side)
        return (-torch.cdist(places, places).square() / (2 * _BLUR**2)).softmax(1)

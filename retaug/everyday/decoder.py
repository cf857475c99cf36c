"""The copying decoder, grounded: it weighs each word, and each neighbor, by its evidence.

SigLIP puts a region of a photo near the words that describe it. A word's support is a soft maximum
of that nearness over the regions. Nothing in it is learned, so it holds for words that training
never met. The decoder learns only how much to make of it.

If the first neighbor begins with a user's name, the caption opens with that name.
"""

from dataclasses import dataclass
from functools import cache
from math import isqrt, log
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad, softplus

from retaug.data.text import STOP_WORDS
from retaug.everyday.names import END_OF_NAME
from retaug.networks.config import NetworkConfig
from retaug.networks.copying_decoder import (
    CopyingDecoder,
    Input,
    Lexicon,
    Neighbors,
    Offer,
    State,
    for_each,
    once,
)
from retaug.retrieval.vocabulary import SPECIAL, Vocabulary

_DOUBTFUL = 1.25  # a word is marked if its support is this far below its usual one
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
        shown = regions.flatten(1).any(1)
        words = torch.arange(size, device=regions.device)
        scores = self._by_region(regions[shown])
        pooled = (scores.logsumexp(1) - log(scores.shape[1])) * (_SCALE / _SHARPNESS)
        values = pooled.new_zeros(len(regions), size)
        values[shown.nonzero(), self.token_ids] = pooled
        judged = torch.isin(words, self.token_ids)
        stop = torch.isin(words, self.stop_words)
        judged = judged & shown[:, None]
        content = ~stop & shown[:, None]
        needed = self.usual.clamp(max=_MOST_USUAL) - _DOUBTFUL
        doubt = values.new_zeros(size).index_copy(0, self.token_ids, needed) - values
        return Support(values, judged, doubt.clamp(min=0) * judged, content)

    def measure(self, keys: Tensor, table: Tensor) -> None:
        """Notes each word's usual support, from the memory's keys and the words of its entries."""
        places = torch.searchsorted(self.token_ids, table).clamp(max=len(self.token_ids) - 1)
        has = self.token_ids[places] == table
        sums = torch.zeros_like(self.vectors)
        for column, has_vector in zip(places.T, has.T, strict=True):
            sums.index_add_(0, column[has_vector], keys[has_vector])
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
        return _bonus(support.values, self.writing) * support.content

    def for_copying(self, support: Support) -> Tensor:
        """Here a word that cannot be judged, such as a name, has the benefit of the doubt."""
        return _bonus(support.values, self.copying) * support.judged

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


_FORCED_COPY_BONUS = 100.0  # outweighs whatever the photo has against a word of a name


@dataclass(frozen=True)
class Photo(Input):
    support: Support  # for every word of the lexicon
    for_writing: Tensor  # (photos, written words): what the evidence adds to each word's score


@dataclass(frozen=True)
class JudgedOffer(Offer):
    for_copying: Tensor  # (batch, 1, n): what the evidence adds to each word's score
    log_trust: Tensor  # (batch, 1, n): in each word's neighbor
    name_length: Tensor  # (batch,): 0 if the first neighbor has no name


class EverydayDecoder(CopyingDecoder):
    def __init__(self, config: NetworkConfig, grounding: Grounding) -> None:
        super().__init__(config)
        self.evidence = Evidence(grounding, config.width, self.retrieves)

    def _read_input(self, source: Tensor, lexicon: Lexicon) -> Photo:
        support = self.evidence(once(source), len(lexicon.vectors))
        for_writing = self.evidence.for_writing(support)[:, : len(self.own_vectors)]
        return Photo(
            **vars(super()._read_input(source, lexicon)),
            support=Support(*(for_each(part, len(source)) for part in support)),
            for_writing=for_writing,
        )

    def _facts(self, table: Tensor, words: Tensor, seen: Input) -> Tensor:
        facts = super()._facts(table, words, seen)
        if not isinstance(seen, Photo):
            return facts
        support = seen.support.of(words)
        return facts + self.evidence.described(support.values, support.judged)

    def _offer(self, table: Tensor, seen: Input) -> JudgedOffer:
        assert isinstance(seen, Photo)
        offer = super()._offer(table, seen)
        support = seen.support.of(offer.words)
        trust = self.evidence.log_trust(
            support.values.view_as(table), support.judged.view_as(table)
        )
        unnamed = (table != END_OF_NAME).all(-1, keepdim=True)  # a user's name is always believed
        log_trust = (trust * unnamed).expand_as(table).flatten(1)
        return JudgedOffer(
            offer.words,
            offer.before,
            offer.vectors,
            weights=offer.weights * log_trust.exp(),
            for_copying=self.evidence.for_copying(support)[:, None],
            log_trust=log_trust[:, None],
            name_length=((table[:, 0] == END_OF_NAME).int().argmax(1) - 1).clamp(min=0),
        )

    def _neighbors(self, offer: Offer, seen: Input, share: float | None) -> Neighbors:
        """A neighbor that is not believed gives r = 0, as no neighbor does."""
        assert isinstance(offer, JudgedOffer)
        neighbors = super()._neighbors(offer, seen, share)
        candidates = neighbors.candidates
        believed = candidates._replace(
            vectors=offer.weights[..., None] * candidates.vectors,
            bias=candidates.bias + offer.log_trust,
        )
        return neighbors._replace(candidates=believed)

    def _writing_scores(
        self, seen: Input, hidden: Tensor, output: Tensor, wanted: Tensor
    ) -> Tensor:
        assert isinstance(seen, Photo)
        scores = super()._writing_scores(seen, hidden, output, wanted)
        bonus = seen.for_writing
        if len(bonus) > 1:
            bonus = bonus.index_select(0, wanted.nonzero()[:, 0])
        return scores.addcmul_(self.evidence.gates(hidden[wanted])[:, :1], bonus)

    def _copying_bonus(self, state: State, hidden: Tensor, follows: Tensor) -> Tensor:
        assert state.neighbors
        offer = state.neighbors.offer
        assert isinstance(offer, JudgedOffer)
        bonus = self.evidence.gates(hidden)[..., 1:] * offer.for_copying + 2 * offer.log_trust
        if not offer.name_length.any():
            return bonus
        rows = state.layers.shape[1]
        steps = torch.arange(hidden.shape[1] // rows, device=hidden.device).repeat(rows)
        due = (state.position + 1 + steps)[:, None]  # a name's first word follows <start>
        is_due = torch.arange(follows.shape[2], device=hidden.device) == due
        in_name = due <= offer.name_length[:, None, None]
        return bonus + _FORCED_COPY_BONUS * (follows & is_due & in_name)

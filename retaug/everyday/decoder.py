"""The copying decoder, grounded: it weighs each word, and each neighbor, by its evidence.

If the first neighbor begins with a user's name, the caption opens with that name.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from retaug.everyday.evidence import Evidence, Grounding, Support
from retaug.everyday.names import END_OF_NAME
from retaug.networks.config import NetworkConfig
from retaug.networks.copying_decoder import CopyingDecoder, Input, Lexicon, Neighbors, Offer, State

_FORCED_COPY_BONUS = 100.0  # outweighs whatever the photo has against a word of a name
_EMPTY = (1, 8, 12)  # the shape in which the first stage of training meets "no neighbor"


@dataclass(frozen=True)
class Photo(Input):
    support: Support  # for every word of the lexicon
    for_writing: Tensor  # (batch, written words): what the evidence adds to each word's score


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
        photos, places = self._distinct(source)
        support = self.evidence(photos, len(lexicon.vectors))
        return Photo(
            **vars(super()._read_input(source, lexicon)),
            support=Support(*(part[places] for part in support)),
            for_writing=self.evidence.for_writing(support)[places, : len(self.own_vectors)],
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
        """A neighbor that is not believed reads as none."""
        assert isinstance(offer, JudgedOffer)
        neighbors = super()._neighbors(offer, seen, share)
        unseen = Input(seen.lexicon, seen.code[:1], seen.vectors, seen.keys, seen.bias, seen.bias)
        empty = super()._offer(offer.words.new_zeros(_EMPTY), unseen)
        absent = self.augmentation.candidates(empty.vectors, None).vectors.mean(1, keepdim=True)
        candidates = neighbors.candidates
        believed = candidates._replace(
            vectors=absent + offer.weights[..., None] * (candidates.vectors - absent),
            bias=candidates.bias + offer.log_trust,
        )
        return neighbors._replace(candidates=believed)

    def _writing_scores(
        self, seen: Input, hidden: Tensor, output: Tensor, wanted: Tensor
    ) -> Tensor:
        assert isinstance(seen, Photo)
        scores = super()._writing_scores(seen, hidden, output, wanted)
        bonus = seen.for_writing.index_select(0, wanted.nonzero()[:, 0])
        return scores.addcmul(self.evidence.gates(hidden[wanted])[:, :1], bonus)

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

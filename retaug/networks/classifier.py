"""An LSTM that reads a sequence, may attend over its own states once, and names a class."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retaug.memory.words import PAD
from retaug.networks.attention import AdditiveAttention, Augmentation, Retrieved
from retaug.networks.lstm import State, prepare_for_long_inputs, run_with_zoneout
from retaug.tasks.variants import Variant

_LEAST_VOTE = 0.03  # so that no class is ruled out


class Reading(NamedTuple):
    scores: Tensor  # (batch, classes)
    hidden: Tensor  # (batch, steps, width)
    weights: Tensor | None = None  # (batch, steps)
    shares: Tensor | None = None  # (batch, 2)
    drawn: Tensor | None = None  # (batch, neighbors)


class Classifier(nn.Module):
    """`targets` has each class's f(y), or no columns where nothing is retrieved."""

    word_vectors: Tensor
    targets: Tensor
    vote_weight: Tensor

    def __init__(self, variant: Variant, words: Tensor, targets: Tensor) -> None:
        super().__init__()
        width, (classes, dimensions) = variant.width, targets.shape
        self.variant = variant
        self.register_buffer("word_vectors", words, persistent=False)
        each_way = width // 2 if variant.bidirectional else width
        self.lstm = nn.LSTM(words.shape[1], each_way, batch_first=True)
        if variant.bidirectional:
            self.backward_lstm = nn.LSTM(words.shape[1], each_way, batch_first=True)
        if variant.attention:
            self.query = nn.Linear(width, width // 2)
            self.attention = AdditiveAttention(width)
        else:  # the last state alone has to carry the whole sequence
            prepare_for_long_inputs(self.lstm)
        if variant.target:
            self.augmentation = Augmentation(variant, dimensions)
        if variant.vote:  # weighed after training, on texts that the reader has not learned
            self.register_buffer("targets", targets, persistent=False)
            self.register_buffer("vote_weight", torch.zeros(1))
        self.emit = nn.Sequential(nn.Dropout(variant.dropout), nn.Linear(width, classes))

    def forward(
        self, words: Tensor, retrieved: Retrieved | None, word_dropout: float = 0.0
    ) -> Reading:
        """`words` is (batch, steps), padded on the right."""
        vectors = nn.functional.embedding(words, self.word_vectors)
        if word_dropout:  # one mask for a whole text, which attention cannot average away
            vectors = vectors * nn.functional.dropout(torch.ones_like(vectors[:, :1]), word_dropout)
        return self.read(vectors, words != PAD, retrieved)

    def read(self, vectors: Tensor, real: Tensor, retrieved: Retrieved | None) -> Reading:
        memory = vectors.new_zeros(len(vectors), self.variant.width)
        if retrieved and self.variant.initial_memory:
            memory = self.augmentation.first_memory(retrieved.for_memory)
        hidden, last = self._states(vectors, real.sum(1), memory)
        if not self.variant.attention:
            return Reading(self.emit(last), hidden)
        query = self.query(last)[:, None]
        context, weights = self.attention(hidden, self.attention.key(hidden), query, real)
        if not (retrieved and self.variant.multi_level):
            return Reading(self.emit(context[:, 0]), hidden, weights[:, 0])
        offer = self.augmentation.offer(retrieved.for_attention, retrieved.share)
        context, shares, drawn = self.augmentation.mix(context, offer, query)
        scores = self.emit(context[:, 0])
        if self.variant.vote:
            scores = scores + self.vote_weight * self.log_votes(retrieved.for_attention)
        return Reading(scores, hidden, weights[:, 0], shares[:, 0], drawn[:, 0])

    def log_votes(self, targets: Tensor) -> Tensor:
        """(batch, classes). The average target, which stands for no neighbor, votes for none."""
        apart = torch.cdist(targets, self.targets, p=1)
        return ((apart == 0).float().mean(1) + _LEAST_VOTE).log()

    def _states(self, vectors: Tensor, lengths: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Every state, and the one in which reading ends."""
        rows, memories = torch.arange(len(vectors)), memory.split(self.lstm.hidden_size, dim=1)
        hidden = self._run(self.lstm, vectors, memories[0])
        last = hidden[rows, lengths - 1]
        if not self.variant.bidirectional:
            return hidden, last
        # Mirrors each text, with its padding still behind: packing would miss the fused kernel.
        steps = torch.arange(vectors.shape[1], device=lengths.device)
        mirror = rows[:, None], (lengths[:, None] - 1 - steps) % len(steps)
        backward = self._run(self.backward_lstm, vectors[mirror], memories[1])[mirror]
        return torch.cat([hidden, backward], dim=2), torch.cat([last, backward[:, 0]], dim=1)

    def _run(self, lstm: nn.LSTM, vectors: Tensor, memory: Tensor) -> Tensor:
        first = State(torch.zeros_like(memory), memory.contiguous())
        if self.variant.zoneout:
            return run_with_zoneout(lstm, vectors, first, self.variant.zoneout)
        hidden: Tensor = lstm(vectors, (first.hidden[None], first.memory[None]))[0]
        return hidden

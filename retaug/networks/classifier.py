"""An LSTM that reads a sequence, may attend over its own states once, and names a class."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retaug.networks.attention import AdditiveAttention, Augmentation, Retrieved, drop_channels
from retaug.networks.config import NetworkConfig
from retaug.networks.lstm import LstmState, prepare_for_long_inputs, run_with_zoneout
from retaug.retrieval.vocabulary import PAD

_LEAST_VOTE = 0.03  # so that no class is ruled out


class Reading(NamedTuple):
    scores: Tensor  # (batch, classes)
    hidden: Tensor  # (batch, steps, width)
    weights: Tensor | None = None  # (batch, steps)
    shares: Tensor | None = None  # (batch, 2)
    neighbor_attention: Tensor | None = None  # (batch, neighbors)


class Classifier(nn.Module):
    """Of a long text it reads the `first_words` and the `last_words`.

    A text of at most `short_words` goes to `short`, a classifier of the same shape.
    """

    word_vectors: Tensor
    targets: Tensor
    vote_weight: Tensor

    def __init__(
        self,
        config: NetworkConfig,
        *,
        attention: bool = True,
        bidirectional: bool = False,
        first_words: int = 100,
        last_words: int = 300,
        short_words: int = 0,
    ) -> None:
        super().__init__()
        width, words = config.width, config.word_vectors
        self.width, self.retrieval, self.zoneout = width, config.retrieval, config.zoneout
        self.attends, self.bidirectional = attention, bidirectional
        self.first_words, self.last_words = first_words, last_words
        self.register_buffer("word_vectors", words, persistent=False)
        each_way = width // 2 if bidirectional else width
        self.lstm = nn.LSTM(words.shape[1], each_way, batch_first=True)
        if bidirectional:
            self.backward_lstm = nn.LSTM(words.shape[1], each_way, batch_first=True)
        if attention:
            self.query = nn.Linear(width, width // 2)
            self.attention = AdditiveAttention(width)
        else:  # the last state alone has to carry the whole sequence
            prepare_for_long_inputs(self.lstm)
        if config.retrieval:
            self.augmentation = Augmentation(config.retrieval, width, config.target_size)
        if self.votes:  # weighed after training, on texts that the network has not learned
            self.register_buffer("targets", config.class_targets, persistent=False)
            self.register_buffer("vote_weight", torch.zeros(1))
        classes = len(config.class_targets)
        self.emit = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(width, classes))
        self.short_words = short_words
        if short_words:
            self.short = Classifier(config, attention=attention, bidirectional=bidirectional)

    @property
    def votes(self) -> bool:
        return bool(self.retrieval and self.retrieval.vote)

    def window(self, length: int) -> list[int]:
        """The positions that it reads."""
        first, last = self.first_words, self.last_words
        return [*range(min(first, length)), *range(max(first, length - last), length)]

    def forward(
        self, words: Tensor, retrieved: Retrieved | None, word_dropout: float = 0.0
    ) -> Reading:
        """`words` is (batch, steps), padded on the right."""
        vectors = nn.functional.embedding(words, self.word_vectors)
        return self.read(drop_channels(vectors, word_dropout), words != PAD, retrieved)

    def read(self, vectors: Tensor, real: Tensor, retrieved: Retrieved | None) -> Reading:
        is_short = real.sum(1) <= self.short_words
        if not is_short.any():
            return self._read(vectors, real, retrieved)
        short = self.short.read(vectors, real, retrieved)
        if is_short.all():
            return short
        both = zip(short, self._read(vectors, real, retrieved), strict=True)
        return Reading._make(
            None if a is None or b is None else a.where(is_short.view(-1, *[1] * (a.ndim - 1)), b)
            for a, b in both
        )

    def _read(self, vectors: Tensor, real: Tensor, retrieved: Retrieved | None) -> Reading:
        cell_state = vectors.new_zeros(len(vectors), self.width)
        if retrieved and self.retrieval and self.retrieval.initial_memory:
            cell_state = self.augmentation.cell_state(retrieved.for_cell_state)
        hidden, last = self._states(vectors, real.sum(1), cell_state)
        if not self.attends:
            return Reading(self.emit(last), hidden)
        query = self.query(last)[:, None]
        context, weights = self.attention(hidden, self.attention.key(hidden), query, real)
        if not (retrieved and self.retrieval and self.retrieval.multi_level):
            return Reading(self.emit(context[:, 0]), hidden, weights[:, 0])
        candidates = self.augmentation.candidates(retrieved.for_attention, retrieved.share)
        context, shares, neighbors = self.augmentation.mix(context, candidates, query)
        scores = self.emit(context[:, 0])
        if self.votes:
            scores = scores + self.vote_weight * log_votes(retrieved.for_attention, self.targets)
        return Reading(scores, hidden, weights[:, 0], shares[:, 0], neighbors[:, 0])

    def _states(
        self, vectors: Tensor, lengths: Tensor, cell_state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Every state, and the one in which reading ends."""
        rows, cell_states = (
            torch.arange(len(vectors)),
            cell_state.split(self.lstm.hidden_size, dim=1),
        )
        hidden = self._run(self.lstm, vectors, cell_states[0])
        last = hidden[rows, lengths - 1]
        if not self.bidirectional:
            return hidden, last
        # Mirrors each text, with its padding still behind: packing would miss the fused kernel.
        steps = torch.arange(vectors.shape[1], device=lengths.device)
        mirror = rows[:, None], (lengths[:, None] - 1 - steps) % len(steps)
        backward = self._run(self.backward_lstm, vectors[mirror], cell_states[1])[mirror]
        return torch.cat([hidden, backward], dim=2), torch.cat([last, backward[:, 0]], dim=1)

    def _run(self, lstm: nn.LSTM, vectors: Tensor, cell_state: Tensor) -> Tensor:
        first = LstmState(torch.zeros_like(cell_state), cell_state.contiguous())
        if self.zoneout:
            return run_with_zoneout(lstm, vectors, first, self.zoneout)
        hidden: Tensor = lstm(vectors, (first.hidden[None], first.cell_state[None]))[0]
        return hidden


def log_votes(targets: Tensor, of_classes: Tensor) -> Tensor:
    """(batch, classes). The average target, which stands for no neighbor, votes for none."""
    apart = torch.cdist(targets, of_classes, p=1)
    return ((apart == 0).float().mean(1) + _LEAST_VOTE).log()


NETWORK = Classifier

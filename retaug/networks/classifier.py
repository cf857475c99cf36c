"""The classifier of both papers: an LSTM that reads a sequence and names its class.

    h0 = 0;  m0 = r with the initial memory, and else 0
    v = the LSTM's states;  q = Wh h(last)
    context = attention over v, and over r, asked by q
    p(class) = softmax(Wo context)

With retrieval it is the first paper's SAR. Without attention, the last state stands in for the
context, and it is the second paper's reader of digits. The vote and the second LSTM for short
texts are ours.
"""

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
    weights: Tensor | None = None  # level 1: (batch, steps)
    shares: Tensor | None = None  # level 2: (batch, 2)
    neighbor_attention: Tensor | None = None  # (batch, neighbors)


class Classifier(nn.Module):
    """An LSTM that labels a text. Of a long one it reads the `first_words` and the `last_words`.

    A text of at most `short_words` goes to `short`, a second classifier of the same shape.
    """

    word_vectors: Tensor
    targets: Tensor  # each class's f(y)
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
        width = config.width
        word_size = config.word_vectors.shape[1]
        self.width = width
        self.retrieval = config.retrieval
        self.zoneout = config.zoneout
        self.attends = attention
        self.bidirectional = bidirectional
        self.first_words = first_words
        self.last_words = last_words
        self.short_words = short_words
        self.register_buffer("word_vectors", config.word_vectors, persistent=False)
        each_way = width // 2 if bidirectional else width
        self.lstm = nn.LSTM(word_size, each_way, batch_first=True)
        if bidirectional:
            self.backward_lstm = nn.LSTM(word_size, each_way, batch_first=True)
        if attention:
            self.query = nn.Linear(width, width // 2)  # Wh
            self.attention = AdditiveAttention(width)  # level 1
        else:  # the last state alone has to carry the whole sequence
            prepare_for_long_inputs(self.lstm)
        if config.retrieval:
            self.augmentation = Augmentation(config.retrieval, width, config.target_size)
        if self.votes:  # the weight is fitted after training, to texts that it has not learned
            self.register_buffer("targets", config.class_targets, persistent=False)
            self.register_buffer("vote_weight", torch.zeros(1))
        classes = len(config.class_targets)
        self.emit = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(width, classes))
        if short_words:
            self.short = Classifier(config, attention=attention, bidirectional=bidirectional)

    @property
    def votes(self) -> bool:
        return bool(self.retrieval and self.retrieval.vote)

    def window(self, length: int) -> list[int]:
        """The positions that it reads of a text of this length."""
        beginning = range(min(self.first_words, length))
        ending = range(max(self.first_words, length - self.last_words), length)
        return [*beginning, *ending]

    def forward(
        self, words: Tensor, retrieved: Retrieved | None, word_dropout: float = 0.0
    ) -> Reading:
        """Reads and labels `words`, which is (batch, steps) and padded on the right."""
        vectors = nn.functional.embedding(words, self.word_vectors)
        return self.read(drop_channels(vectors, word_dropout), words != PAD, retrieved)

    def read(self, vectors: Tensor, real: Tensor, retrieved: Retrieved | None) -> Reading:
        """`forward` from the words' vectors. Each text goes to the LSTM for its length."""
        is_short = real.sum(1) <= self.short_words
        if not is_short.any():
            return self._read(vectors, real, retrieved)
        as_short = self.short.read(vectors, real, retrieved)
        if is_short.all():
            return as_short
        as_long = self._read(vectors, real, retrieved)
        fields = zip(as_short, as_long, strict=True)
        return Reading._make(_by_row(is_short, short, long) for short, long in fields)

    def _read(self, vectors: Tensor, real: Tensor, retrieved: Retrieved | None) -> Reading:
        # The neighbor's first path: the initial memory.
        if retrieved and self.retrieval and self.retrieval.initial_memory:
            cell_state = self.augmentation.cell_state(retrieved.for_cell_state)
        else:
            cell_state = vectors.new_zeros(len(vectors), self.width)
        hidden, last = self._states(vectors, real.sum(1), cell_state)
        if not self.attends:
            return Reading(self.emit(last), hidden)

        # Level 1. There is one query, so each result is read at [:, 0].
        query = self.query(last)[:, None]
        context, weights = self.attention(hidden, self.attention.key(hidden), query, real)
        if not (retrieved and self.retrieval and self.retrieval.multi_level):
            return Reading(self.emit(context[:, 0]), hidden, weights[:, 0])

        # The neighbor's second path: level 2.
        candidates = self.augmentation.candidates(retrieved.for_attention, retrieved.share)
        context, shares, neighbors = self.augmentation.mix(context, candidates, query)
        scores = self.emit(context[:, 0])
        if self.votes:
            scores = scores + self.vote_weight * log_votes(retrieved.for_attention, self.targets)
        return Reading(scores, hidden, weights[:, 0], shares[:, 0], neighbors[:, 0])

    def _states(
        self, vectors: Tensor, lengths: Tensor, cell_state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Every hidden state, and the one in which reading ends."""
        rows = torch.arange(len(vectors))
        cell_states = cell_state.split(self.lstm.hidden_size, dim=1)  # one for each direction
        hidden = self._run(self.lstm, vectors, cell_states[0])
        last = hidden[rows, lengths - 1]
        if not self.bidirectional:
            return hidden, last
        # Mirrors each text, with its padding still behind: packing would miss the fused kernel.
        steps = torch.arange(vectors.shape[1], device=lengths.device)
        mirror = (rows[:, None], (lengths[:, None] - 1 - steps) % len(steps))
        backward = self._run(self.backward_lstm, vectors[mirror], cell_states[1])[mirror]
        return torch.cat([hidden, backward], dim=2), torch.cat([last, backward[:, 0]], dim=1)

    def _run(self, lstm: nn.LSTM, vectors: Tensor, cell_state: Tensor) -> Tensor:
        first = LstmState(torch.zeros_like(cell_state), cell_state.contiguous())
        if self.zoneout:
            return run_with_zoneout(lstm, vectors, first, self.zoneout)
        hidden: Tensor = lstm(vectors, (first.hidden[None], first.cell_state[None]))[0]
        return hidden


class Vote(nn.Module):
    """A classifier that reads no words: it counts its neighbors' labels, if it is given any."""

    targets: Tensor  # each class's f(y)

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.votes = config.retrieval is not None
        self.register_buffer("targets", config.class_targets, persistent=False)
        self.vote_weight = nn.Parameter(torch.zeros(1))

    def window(self, length: int) -> list[int]:
        return []

    def forward(self, words: Tensor, retrieved: Retrieved | None) -> Reading:
        if retrieved:
            scores = self.vote_weight * log_votes(retrieved.for_attention, self.targets)
        else:
            scores = self.targets.new_zeros(len(words), len(self.targets))
        return Reading(scores, hidden=scores.new_empty(len(words), 0, 0))


def log_votes(targets: Tensor, of_classes: Tensor) -> Tensor:
    """The log of each class's share of the neighbors: (batch, classes).

    The average target, which stands for no neighbor, equals no class's and so votes for none.
    """
    is_of_class = torch.cdist(targets, of_classes, p=1) == 0  # (batch, neighbors, classes)
    return (is_of_class.float().mean(1) + _LEAST_VOTE).log()


def _by_row(condition: Tensor, chosen: Tensor | None, other: Tensor | None) -> Tensor | None:
    """The rows of `chosen` where the condition holds, and else those of `other`."""
    if chosen is None or other is None:
        return None
    return chosen.where(condition.view(-1, *[1] * (chosen.ndim - 1)), other)

"""The papers' decoder: an LSTM that writes words while attending over regions, or over code."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retaug.networks import decoder
from retaug.networks.attention import AdditiveAttention, Augmentation, Candidates, Retrieved
from retaug.networks.config import NetworkConfig
from retaug.networks.decoder import Attention, Step, Trace
from retaug.networks.lstm import LstmState, advance, prepare_for_long_inputs, zoned_out
from retaug.retrieval.vocabulary import PAD


class Source(NamedTuple):
    """What stays the same at every step."""

    vectors: Tensor  # (batch, regions, width)
    keys: Tensor | None  # None without attention
    real: Tensor | None  # (batch, regions), where sources differ in length
    retrieved: Candidates | None


class State(NamedTuple):
    source: Source
    lstm: LstmState  # (batch, rows, width)
    context: Tensor | None  # what attention gave last


class LstmDecoder(nn.Module):
    """Without `attention` the source is seen once, at the start.

    The published decoder attends and then steps. A `direct` one steps and then attends, and its
    context reaches the word's score without passing through the LSTM.
    """

    word_vectors: Tensor

    def __init__(
        self, config: NetworkConfig, *, attention: bool = True, direct: bool = False
    ) -> None:
        super().__init__()
        width, words = config.width, config.word_vectors
        self.retrieval, self.zoneout = config.retrieval, config.zoneout
        self.attends, self.direct = attention, direct
        self.register_buffer("word_vectors", words, persistent=False)
        if config.channels is None:
            self.reader = nn.LSTM(words.shape[1], width, batch_first=True)
            prepare_for_long_inputs(self.reader)
        else:
            self.project = nn.Linear(config.channels, width)
        self.first_hidden = nn.Linear(width, width)
        if not (config.retrieval and config.retrieval.initial_memory):
            self.first_cell_state = nn.Linear(width, width)
        if attention:
            self.query = nn.Linear(width, width // 2)
            self.attention = AdditiveAttention(width)
        if config.retrieval:
            self.augmentation = Augmentation(config.retrieval, width, config.target_size)
        if direct:
            self.context_gate = nn.Linear(width, width)
        # The LSTM's gates, in two parts so that the words' part is computed outside the loop.
        self.word_gates = nn.Linear(words.shape[1], 4 * width)
        self.state_gates = nn.Linear(width * (1 + attention), 4 * width, bias=False)
        self.emit = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(width, len(words)))

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        vectors, real, summary = self._encode(source)
        retrieval, candidates = self.retrieval, None
        if retrieved and retrieval and retrieval.initial_memory:
            cell_state = self.augmentation.cell_state(*self._targets(retrieved.for_cell_state))
        else:
            cell_state = self.first_cell_state(summary)
        if retrieved and retrieval and retrieval.multi_level:
            targets, present = self._targets(retrieved.for_attention)
            candidates = self.augmentation.candidates(targets, retrieved.share, present)
        keys = self.attention.key(vectors) if self.attends else None
        fixed, first = Source(vectors, keys, real, candidates), self.first_hidden(summary)
        lstm = LstmState(*(part[:, None].expand(-1, rows, -1) for part in (first, cell_state)))
        return State(fixed, lstm, self._attend(fixed, lstm.hidden)[0] if self.direct else None)

    def step(self, state: State, words: Tensor) -> tuple[State, Step]:
        state, output, attention = self._advance(state, self.word_gates(self.word_vectors[words]))
        return state, Step(self.emit(output), state.lstm.hidden, attention)

    def reorder(self, state: State, rows: Tensor) -> State:
        lstm = LstmState(*(decoder.in_rows(part, rows) for part in state.lstm))
        context = None if state.context is None else decoder.in_rows(state.context, rows)
        return State(state.source, lstm, context)

    def forward(self, source: Tensor, retrieved: Retrieved | None, words: Tensor) -> Trace:
        """As `decoder.unrolled`, but each distinct word is read once, and no padding is scored."""
        state = self.start(source, retrieved, words.shape[1])
        distinct, places = decoder.shifted(words).unique(return_inverse=True)
        read = nn.functional.embedding(places, self.word_gates(self.word_vectors[distinct]))
        steps = []
        for word_gates in read.unbind(2):
            state, output, attention = self._advance(state, word_gates)
            steps.append((output, state.lstm.hidden, attention))
        outputs, hidden, attentions = zip(*steps, strict=True)
        scores = self.emit(torch.stack(outputs, 2)[words != PAD])
        along = torch.stack(hidden, 2), decoder.stacked_attention(attentions)
        return Trace(*decoder.likelihoods(scores, words), *along)

    def _advance(self, state: State, word_gates: Tensor) -> tuple[State, Tensor, Attention]:
        """Also gives what the next word is scored from."""
        source, old, context = state
        if not self.direct:
            context, attention = self._attend(source, old.hidden)
        read = old.hidden if context is None else torch.cat([context, old.hidden], dim=-1)
        kept = zoned_out(old.hidden, self.zoneout, self.training) if self.zoneout else None
        new = advance(word_gates + self.state_gates(read), old, kept)
        if not self.direct:
            return State(source, new, None), new.hidden, attention
        context, attention = self._attend(source, new.hidden)
        output = new.hidden + self.context_gate(new.hidden).sigmoid() * context
        return State(source, new, context), output, attention

    def _encode(self, source: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        """The source vectors, which of them are real, and the one vector that starts decoding."""
        if not source.is_floating_point():
            states, real = self.reader(self.word_vectors[source])[0], source != PAD
            return states, real, states[torch.arange(len(states)), real.sum(1) - 1]
        if self.direct:
            source = nn.functional.layer_norm(source, source.shape[-1:])
        vectors = self.project(source if self.attends else source.mean(1, keepdim=True))
        return vectors, None, vectors.mean(1)

    def _targets(self, targets: Tensor) -> tuple[Tensor, Tensor | None]:
        """f(y) for each neighbor, or a vector for each of their words; and which are real."""
        if targets.is_floating_point():
            return targets, None
        words = targets.flatten(1)
        return self.word_vectors[words] * (words != PAD)[..., None], words != PAD

    def _attend(self, source: Source, hidden: Tensor) -> tuple[Tensor | None, Attention]:
        if source.keys is None:
            return None, {}
        query = self.query(hidden)
        context, weights = self.attention(source.vectors, source.keys, query, source.real)
        if source.retrieved is not None:
            context, shares, neighbors = self.augmentation.mix(context, source.retrieved, query)
            return context, {"input": weights, "shares": shares, "neighbors": neighbors}
        if self.direct:  # as level 2 would have
            context = nn.functional.layer_norm(context, context.shape[-1:])
        return context, {"input": weights}


NETWORK = LstmDecoder

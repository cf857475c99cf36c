"""The decoder of both papers: an LSTM that writes words while it attends over regions, or code.

    h0 = W v_mean                                                 start
    m0 = r with the initial memory, and else W' v_mean
    context(t) = attention over v, and over r, asked by h(t-1)    _attend
    h(t), m(t) = LSTM([word; context(t)], h(t-1), m(t-1))         _advance
    p(next word) = softmax(Wo h(t))                               emit

With retrieval it is the first paper's ICR. Without, it is that paper's baseline, and the second's
attentive decoder. Without attention it is the second paper's encoder-decoder.
"""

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
    """What the decoder attends over. It stays the same at every step."""

    vectors: Tensor  # v: (batch, regions, width)
    keys: Tensor | None  # Wv v; None without attention
    real: Tensor | None  # (batch, regions), where inputs differ in length
    retrieved: Candidates | None  # None without level 2


class State(NamedTuple):
    source: Source
    lstm: LstmState  # (batch, rows, width)
    context: Tensor | None  # of a direct decoder: what attention gave at the last step


class LstmDecoder(nn.Module):
    """The papers' captioner. Without `attention`, it sees the input once, at the start.

    The published decoder attends and then steps. A `direct` one, which is ours, steps and then
    attends, and its context reaches the word's score without passing through the LSTM.
    """

    word_vectors: Tensor

    def __init__(
        self, config: NetworkConfig, *, attention: bool = True, direct: bool = False
    ) -> None:
        super().__init__()
        width = config.width
        vocabulary_size, word_size = config.word_vectors.shape
        self.retrieval = config.retrieval
        self.zoneout = config.zoneout
        self.attends = attention
        self.direct = direct
        self.register_buffer("word_vectors", config.word_vectors, persistent=False)
        if config.channels is None:  # code is read by an LSTM of its own
            self.reader = nn.LSTM(word_size, width, batch_first=True)
            prepare_for_long_inputs(self.reader)
        else:
            self.project = nn.Linear(config.channels, width)
        self.first_hidden = nn.Linear(width, width)
        if not (config.retrieval and config.retrieval.initial_memory):
            self.first_cell_state = nn.Linear(width, width)
        if attention:
            self.query = nn.Linear(width, width // 2)  # Wh
            self.attention = AdditiveAttention(width)  # level 1
        if config.retrieval:
            self.augmentation = Augmentation(config.retrieval, width, config.target_size)
        if direct:
            self.context_gate = nn.Linear(width, width)
        # The LSTM's gates, in two parts so that the words' part is computed outside the loop.
        self.word_gates = nn.Linear(word_size, 4 * width)
        self.state_gates = nn.Linear(2 * width if attention else width, 4 * width, bias=False)
        self.emit = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(width, vocabulary_size))

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        vectors, real, summary = self._encode(source)

        # The neighbor's first path: the initial memory.
        if retrieved and self.retrieval and self.retrieval.initial_memory:
            cell_state = self.augmentation.cell_state(*self._targets(retrieved.for_cell_state))
        else:
            cell_state = self.first_cell_state(summary)

        # Its second path: a candidate of level 2.
        candidates = None
        if retrieved and self.retrieval and self.retrieval.multi_level:
            targets, real_targets = self._targets(retrieved.for_attention)
            candidates = self.augmentation.candidates(targets, retrieved.share, real_targets)

        keys = self.attention.key(vectors) if self.attends else None
        attended = Source(vectors, keys, real, candidates)
        hidden = self.first_hidden(summary)
        lstm = LstmState(*decoder.in_every_row((hidden, cell_state), rows))
        context = self._attend(attended, lstm.hidden)[0] if self.direct else None
        return State(attended, lstm, context)

    def step(self, state: State, words: Tensor) -> tuple[State, Step]:
        state, output, attention = self._advance(state, self.word_gates(self.word_vectors[words]))
        return state, Step(self.emit(output), state.lstm.hidden, attention)

    def reorder(self, state: State, rows: Tensor) -> State:
        lstm = LstmState(*(decoder.in_rows(part, rows) for part in state.lstm))
        context = None if state.context is None else decoder.in_rows(state.context, rows)
        return State(state.source, lstm, context)

    def forward(self, source: Tensor, retrieved: Retrieved | None, words: Tensor) -> Trace:
        """Teacher forcing, as `decoder.unrolled` does it, but faster: each distinct word passes
        `word_gates` once, and no padding is scored."""
        state = self.start(source, retrieved, words.shape[1])
        distinct, places = decoder.shifted(words).unique(return_inverse=True)
        all_gates = nn.functional.embedding(places, self.word_gates(self.word_vectors[distinct]))
        steps = []
        for word_gates in all_gates.unbind(2):
            state, output, attention = self._advance(state, word_gates)
            steps.append(Step(output, state.lstm.hidden, attention))
        outputs, hidden, attention = decoder.stacked(steps)
        scores = self.emit(outputs[words != PAD])
        return Trace(*decoder.likelihoods(scores, words), hidden, attention)

    def _advance(self, state: State, word_gates: Tensor) -> tuple[State, Tensor, Attention]:
        """One step: the new state, the vector that scores the next word, and the attention."""
        if self.direct:
            lstm = self._lstm(word_gates, state.context, state.lstm)
            context, attention = self._attend(state.source, lstm.hidden)
            output = lstm.hidden + self.context_gate(lstm.hidden).sigmoid() * context
            return State(state.source, lstm, context), output, attention
        context, attention = self._attend(state.source, state.lstm.hidden)
        lstm = self._lstm(word_gates, context, state.lstm)
        return State(state.source, lstm, None), lstm.hidden, attention

    def _attend(self, source: Source, hidden: Tensor) -> tuple[Tensor | None, Attention]:
        """Both levels of attention: the context, and the weights that made it."""
        if source.keys is None:
            return None, {}
        query = self.query(hidden)
        context, weights = self.attention(source.vectors, source.keys, query, source.real)
        if source.retrieved is not None:
            context, shares, neighbors = self.augmentation.mix(context, source.retrieved, query)
            return context, {"input": weights, "shares": shares, "neighbors": neighbors}
        if self.direct:  # as level 2 would have normalized it
            context = nn.functional.layer_norm(context, context.shape[-1:])
        return context, {"input": weights}

    def _lstm(self, word_gates: Tensor, context: Tensor | None, old: LstmState) -> LstmState:
        """h, m = LSTM([word; context], h, m)"""
        inputs = old.hidden if context is None else torch.cat([context, old.hidden], dim=-1)
        kept = zoned_out(old.hidden, self.zoneout, self.training) if self.zoneout else None
        return advance(word_gates + self.state_gates(inputs), old, kept)

    def _encode(self, source: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        """The input's vectors v, which of them are real, and the summary that starts decoding."""
        if not source.is_floating_point():  # the words of code, and not a photo's regions
            states = self.reader(self.word_vectors[source])[0]
            real = source != PAD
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
        real = words != PAD
        return self.word_vectors[words] * real[..., None], real

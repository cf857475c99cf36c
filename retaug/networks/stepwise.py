"""What the decoders that read no neighbor share. Each then only states its equations."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from retaug.networks import decoder
from retaug.networks.attention import Retrieved
from retaug.networks.config import NetworkConfig
from retaug.networks.decoder import Attention, Step, Trace
from retaug.networks.lstm import LstmState, advance
from retaug.retrieval.vocabulary import PAD

Recurrent = tuple[Tensor, ...]  # each (batch, rows, width); the hidden state comes first
Advanced = tuple[Recurrent, Tensor, Attention]  # in the middle, what the next word is scored from


class State(NamedTuple):
    given: tuple[Tensor, ...]  # what stays the same at every step
    recurrent: Recurrent


class Lstm(nn.Module):
    """One step, for any leading dimensions."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width, self.gates = width, nn.Linear(inputs + width, 4 * width)

    def forward(self, read: Tensor, old: Recurrent | None = None) -> LstmState:
        """Without `old` it starts from zero."""
        old = old or (read.new_zeros(*read.shape[:-1], self.width),) * 2
        return advance(self.gates(torch.cat([read, old[0]], dim=-1)), LstmState(*old))


class Projection(nn.Linear):
    """Of a photo's features, batch-normalized: in an LSTM's gates, what all photos share would
    drown out the rest. Unlike torch's layer, it also takes a last batch of one."""

    mean: Tensor
    variance: Tensor

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(channels, width, bias=False)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, features: Tensor) -> Tensor:
        flat = super().forward(features).view(-1, self.out_features)
        by_batch = self.training and len(flat) > 1
        normalized = nn.functional.batch_norm(flat, self.mean, self.variance, training=by_batch)
        return normalized.view(*features.shape[:-1], -1)


def in_every_row(recurrent: Recurrent, rows: int) -> Recurrent:
    return tuple(part[:, None].expand(-1, rows, -1) for part in recurrent)


class Stepwise(nn.Module, ABC):
    """A `Decoder`, given `start` and `advance`."""

    word_vectors: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.register_buffer("word_vectors", config.word_vectors, persistent=False)
        self.embed = nn.Linear(config.word_vectors.shape[1], config.width)
        self.emit = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(config.width, len(config.word_vectors))
        )

    @abstractmethod
    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State: ...

    @abstractmethod
    def advance(self, state: State, word: Tensor) -> Advanced:
        """`word` is the last word's embedding."""

    def penalty(self, trace: Trace, real: Tensor) -> Tensor | float:
        """Training's addition to the loss. `real` (batch, rows, steps) is 0 at padding."""
        return 0.0

    def step(self, state: State, words: Tensor) -> tuple[State, Step]:
        recurrent, output, attention = self.advance(state, self.embed(self.word_vectors[words]))
        return State(state.given, recurrent), Step(self.emit(output), recurrent[0], attention)

    def reorder(self, state: State, rows: Tensor) -> State:
        return State(state.given, tuple(decoder.in_rows(part, rows) for part in state.recurrent))

    def forward(self, source: Tensor, retrieved: Retrieved | None, words: Tensor) -> Trace:
        state, steps, real = self.start(source, retrieved, words.shape[1]), [], words != PAD
        for word in self.embed(self.word_vectors[decoder.shifted(words)]).unbind(2):
            recurrent, output, attention = self.advance(state, word)
            state = State(state.given, recurrent)
            steps.append(Step(output, recurrent[0], attention))
        outputs, hidden, attention = decoder.stacked(steps)
        trace = Trace(*decoder.likelihoods(self.emit(outputs[real]), words), hidden, attention)
        return trace._replace(penalty=self.penalty(trace, real.float())) if self.training else trace

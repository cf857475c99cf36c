"""Semantic Attention (You and others, 2016): it attends over detected words, not over regions."""

import torch
from torch import Tensor, nn

from retaug.networks.attention import Retrieved
from retaug.networks.attributes import WithAttributes, likeliest
from retaug.networks.config import NetworkConfig
from retaug.networks.decoder import Trace
from retaug.networks.stepwise import Advanced, Lstm, State, in_every_row

_REGULARIZER = 0.02


class Tied(nn.Module):
    """An output layer that scores each word by the vector with which that word is read."""

    vectors: Tensor

    def __init__(self, width: int, vectors: Tensor) -> None:
        super().__init__()
        self.project = nn.Linear(width, vectors.shape[1], bias=False)
        self.register_buffer("vectors", vectors / 10, persistent=False)  # so first scores are small
        self.bias = nn.Parameter(torch.zeros(len(vectors)))

    def forward(self, output: Tensor) -> Tensor:
        return nn.functional.linear(self.project(output), self.vectors, self.bias)


class SemanticAttention(WithAttributes):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        width = config.width
        self.input_key = nn.Linear(width, width, bias=False)
        self.output_key = nn.Linear(width, width, bias=False)
        self.importance = nn.Parameter(torch.ones(2, width))  # the two diagonal matrices
        self.lstm = Lstm(width, width)
        self.emit[1] = Tied(width, config.word_vectors)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        photo, probabilities = self.detected(source, retrieved)
        words = self.embed(self.word_vectors[likeliest(probabilities)])  # (batch, 10, width)
        squashed, scale = words.tanh(), words.shape[-1] ** -0.5
        keys = scale * self.input_key(words).mT, scale * self.output_key(squashed).mT
        return State((words, squashed, *keys), in_every_row(self.lstm(photo), rows))

    def advance(self, state: State, word: Tensor) -> Advanced:
        attributes, squashed, input_keys, output_keys = state.given
        alpha = (word @ input_keys).softmax(-1)
        new = self.lstm(word + self.importance[0] * (alpha @ attributes), state.recurrent)
        beta = (new.hidden @ output_keys).softmax(-1)
        output = new.hidden + self.importance[1] * (beta @ squashed)
        return new, output, {"attributes_read": alpha, "attributes": beta}

    def penalty(self, trace: Trace, real: Tensor) -> Tensor:
        """A caption should use all its attributes, and each word few of them."""
        both = torch.stack([trace.attention["attributes_read"], trace.attention["attributes"]])
        coverage = torch.linalg.vector_norm((both * real[..., None]).sum(-2), dim=-1)
        sparsity = (both + 1e-6).sqrt().sum(-1).square() * real
        return _REGULARIZER * (torch.sum(coverage) + sparsity.sum())


NETWORK = SemanticAttention

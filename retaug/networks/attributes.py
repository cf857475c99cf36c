"""The earlier systems that read a photo's attributes: Semantic Attention and LSTM-A5.

An attribute is a common word that the photo's captions are likely to have. A detector finds them.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from retaug.networks.attention import Retrieved
from retaug.networks.config import NetworkConfig
from retaug.networks.decoder import Trace, in_every_row
from retaug.networks.systems import Advanced, Lstm, State, Stepwise
from retaug.retrieval.vocabulary import SPECIAL

READ = 10  # the likeliest attributes, which a page shows and Semantic Attention reads
_DETECTED_WORDS = 1000  # the first of the vocabulary, which are the commonest
_RIDGE_PENALTY = 30
_COVERAGE_WEIGHT = 0.02
_ATTRIBUTE_GAIN = 3  # most probabilities are near 0, and would be lost beside a word's embedding


class Detector(nn.Module):
    """A ridge regression from the principal components of the mean region. It is fitted once."""

    center: Tensor
    axes: Tensor
    weights: Tensor
    inverse: Tensor  # of the regression's Gram matrix
    counted: Tensor  # 1 for the words that can be attributes

    def __init__(self, channels: int, components: int, words: int) -> None:
        super().__init__()
        with_bias = components + 1
        self.register_buffer("center", torch.zeros(channels))
        self.register_buffer("axes", torch.zeros(components, channels))
        self.register_buffer("weights", torch.zeros(words, with_bias))
        self.register_buffer("inverse", torch.zeros(with_bias, with_bias), persistent=False)
        self.register_buffer("counted", torch.ones(words))

    def fit(self, batches: Iterable[tuple[Tensor, Tensor]], ignored: Sequence[int]) -> None:
        """Fits it to the training photos' regions and captions."""
        never_attributes = (*range(len(SPECIAL)), *ignored)
        self.counted[[word for word in never_attributes if word < len(self.counted)]] = 0
        pairs = ((source.mean(1, keepdim=True), self._present(words)) for source, words in batches)
        means, present = map(torch.cat, zip(*pairs, strict=True))
        if not self.axes.any():  # those that came with another model's weights stay
            self.center.copy_(means.mean((0, 1)))
            variances, axes = torch.linalg.eigh(means[:, 0].T.cov())
            whitened = axes * (variances + variances.mean()).rsqrt()
            self.axes[: len(axes)] = whitened.T.flip(0)[: len(self.axes)]
        photos = self.components(means)
        gram = photos.T @ photos
        gram.diagonal().add_(_RIDGE_PENALTY)
        self.inverse.copy_(gram.inverse())
        self.weights.copy_(present.T @ photos @ self.inverse)

    def components(self, source: Tensor) -> Tensor:
        """Each photo's principal components, with a 1 after them for the bias."""
        return nn.functional.pad((source.mean(1) - self.center) @ self.axes.T, (0, 1), value=1)

    def forward(self, source: Tensor, words: Tensor | None = None) -> Tensor:
        """The attributes' probabilities: (batch, words).

        For training photos, pass their captions as `words`. The probabilities are then exactly
        those of a regression that never saw that photo, and so no better than in use.
        """
        photos = self.components(source)
        scores = photos @ self.weights.T
        if words is not None:
            leverage = (photos @ self.inverse * photos).sum(1, keepdim=True)
            scores = (scores - leverage * self._present(words)) / (1 - leverage)
        return scores.clamp(0, 1)

    def _present(self, words: Tensor) -> Tensor:
        """(batch, words): 1 for each attribute that a photo's captions have."""
        known = (words * (words < len(self.counted))).flatten(1)
        zeros = self.counted.new_zeros(len(words), len(self.counted))
        return zeros.scatter(1, known, 1) * self.counted


def likeliest(probabilities: Tensor) -> Tensor:
    """The likeliest attributes, by their numbers in the vocabulary."""
    return probabilities.argsort(dim=-1, descending=True, stable=True)[..., :READ]


class WithAttributes(Stepwise):
    """A decoder with a detector. `retrieved`, if given, has probabilities that overrule it."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        words = min(_DETECTED_WORDS, len(config.word_vectors))
        self.detector = Detector(config.channels or 0, config.width, words)
        self.project = nn.Linear(config.width + 1, config.width, bias=False)

    def detected(self, source: Tensor, retrieved: Retrieved | None) -> tuple[Tensor, Tensor]:
        """The photo's embedding, and its attributes' probabilities."""
        probabilities = retrieved.for_attention[:, 0] if retrieved else self.detector(source)
        return self.project(self.detector.components(source)), probabilities

    def forward(self, source: Tensor, retrieved: Retrieved | None, words: Tensor) -> Trace:
        if self.training:
            held_out = self.detector(source, words)[:, None]
            retrieved = Retrieved(held_out, held_out)
        return super().forward(source, retrieved, words)


class LstmA5(WithAttributes):
    """LSTM-A5 (Yao and others, 2017): the photo comes first, and its attributes join every word."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.embed_attributes = nn.Linear(len(self.detector.counted), config.width, bias=False)
        self.lstm = Lstm(config.width, config.width)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        photo, probabilities = self.detected(source, retrieved)
        usual = self.detector.weights[:, -1]  # its bias: the share of photos that have each word
        attributes = self.embed_attributes(_ATTRIBUTE_GAIN * (probabilities - usual))
        return State((attributes[:, None],), in_every_row(self.lstm(photo), rows))

    def advance(self, state: State, word: Tensor) -> Advanced:
        (attributes,) = state.given
        lstm = self.lstm(word + attributes, state.recurrent)
        return lstm, lstm.hidden, {}


class TiedOutput(nn.Module):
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
    """Semantic Attention (You and others, 2016): it attends over attributes, and not regions.

    It does so twice for each word: alpha before the LSTM's step, and beta after it.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        width = config.width
        self.input_key = nn.Linear(width, width, bias=False)
        self.output_key = nn.Linear(width, width, bias=False)
        self.importance = nn.Parameter(torch.ones(2, width))  # the two diagonal matrices
        self.lstm = Lstm(width, width)
        self.emit[1] = TiedOutput(width, config.word_vectors)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        photo, probabilities = self.detected(source, retrieved)
        attributes = self.embed(self.word_vectors[likeliest(probabilities)])  # (batch, 10, width)
        squashed = attributes.tanh()
        scale = attributes.shape[-1] ** -0.5
        input_keys = scale * self.input_key(attributes).mT
        output_keys = scale * self.output_key(squashed).mT
        given = (attributes, squashed, input_keys, output_keys)
        return State(given, in_every_row(self.lstm(photo), rows))

    def advance(self, state: State, word: Tensor) -> Advanced:
        attributes, squashed, input_keys, output_keys = state.given
        alpha = (word @ input_keys).softmax(-1)
        lstm = self.lstm(word + self.importance[0] * (alpha @ attributes), state.recurrent)
        beta = (lstm.hidden @ output_keys).softmax(-1)
        output = lstm.hidden + self.importance[1] * (beta @ squashed)
        return lstm, output, {"attributes_read": alpha, "attributes": beta}

    def penalty(self, trace: Trace, real: Tensor) -> Tensor:
        """A caption should use all its attributes, and each word few of them."""
        weights = torch.stack([trace.attention["attributes_read"], trace.attention["attributes"]])
        coverage = torch.linalg.vector_norm((weights * real[..., None]).sum(-2), dim=-1)
        sparsity = (weights + 1e-6).sqrt().sum(-1).square() * real
        return _COVERAGE_WEIGHT * (torch.sum(coverage) + sparsity.sum())

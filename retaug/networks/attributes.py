"""Detects a photo's attributes: the common words that its captions are likely to have."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from retaug.networks.attention import Retrieved
from retaug.networks.config import NetworkConfig
from retaug.networks.decoder import Trace
from retaug.networks.stepwise import Stepwise
from retaug.retrieval.vocabulary import SPECIAL

READ = 10  # the likeliest attributes, which a page shows and Semantic Attention reads
_WORDS = 1000  # the first of the vocabulary, which are the commonest
_PENALTY = 30


class Detector(nn.Module):
    """A ridge regression from the principal components of the mean region. It is fitted once."""

    center: Tensor
    axes: Tensor
    weights: Tensor
    inverse: Tensor  # of the regression's Gram matrix
    counted: Tensor  # 1 for the words that can be attributes

    def __init__(self, channels: int, components: int, words: int) -> None:
        super().__init__()
        self.register_buffer("center", torch.zeros(channels))
        self.register_buffer("axes", torch.zeros(components, channels))
        self.register_buffer("weights", torch.zeros(words, components + 1))
        self.register_buffer(
            "inverse", torch.zeros(components + 1, components + 1), persistent=False
        )
        self.register_buffer("counted", torch.ones(words))

    def fit(self, batches: Iterable[tuple[Tensor, Tensor]], ignored: Sequence[int]) -> None:
        """From the training photos' regions and captions. Borrowed axes stay as they are."""
        self.counted[[n for n in (*range(len(SPECIAL)), *ignored) if n < len(self.counted)]] = 0
        pairs = ((source.mean(1, keepdim=True), self._present(words)) for source, words in batches)
        means, present = map(torch.cat, zip(*pairs, strict=True))
        if not self.axes.any():
            self.center.copy_(means.mean((0, 1)))
            variances, axes = torch.linalg.eigh(means[:, 0].T.cov())
            whitened = axes * (variances + variances.mean()).rsqrt()
            self.axes[: len(axes)] = whitened.T.flip(0)[: len(self.axes)]
        photos = self.components(means)
        gram = photos.T @ photos
        gram.diagonal().add_(_PENALTY)
        self.inverse.copy_(gram.inverse())
        self.weights.copy_(present.T @ photos @ self.inverse)

    def components(self, source: Tensor) -> Tensor:
        """With a 1 after them, for the bias."""
        return nn.functional.pad((source.mean(1) - self.center) @ self.axes.T, (0, 1), value=1)

    def forward(self, source: Tensor, words: Tensor | None = None) -> Tensor:
        """Probabilities (batch, words). Given training photos' own captions, they are exactly
        those of a regression that never saw that photo, and so no better than in use."""
        photos = self.components(source)
        scores = photos @ self.weights.T
        if words is not None:
            leverage = (photos @ self.inverse * photos).sum(1, keepdim=True)
            scores = (scores - leverage * self._present(words)) / (1 - leverage)
        return scores.clamp(0, 1)

    def _present(self, words: Tensor) -> Tensor:
        known = (words * (words < len(self.counted))).flatten(1)
        blank = self.counted.new_zeros(len(words), len(self.counted))
        return blank.scatter(1, known, 1) * self.counted


class WithAttributes(Stepwise):
    """Its `retrieved`, if there is one, holds probabilities to use in place of the detector's."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        words = min(_WORDS, len(config.word_vectors))
        self.detector = Detector(config.channels or 0, config.width, words)
        self.project = nn.Linear(config.width + 1, config.width, bias=False)

    def detected(self, source: Tensor, retrieved: Retrieved | None) -> tuple[Tensor, Tensor]:
        """The photo's embedding, and its attributes' probabilities."""
        found = retrieved.for_attention[:, 0] if retrieved else self.detector(source)
        return self.project(self.detector.components(source)), found

    def forward(self, source: Tensor, retrieved: Retrieved | None, words: Tensor) -> Trace:
        if self.training:
            held_out = self.detector(source, words)[:, None]
            retrieved = Retrieved(held_out, held_out)
        return super().forward(source, retrieved, words)


def likeliest(probabilities: Tensor) -> Tensor:
    """Their numbers in the vocabulary."""
    return probabilities.argsort(dim=-1, descending=True, stable=True)[..., :READ]

"""An LSTM that reads a sequence, attends over its own states once, and names a class."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retaug.models.attention import AdditiveAttention, Augmentation, Retrieved
from retaug.models.variants import Variant
from retaug.retrieval.words import PAD


class Reading(NamedTuple):
    scores: Tensor  # (batch, classes)
    hidden: Tensor  # (batch, steps, width)
    weights: Tensor  # (batch, steps)
    shares: Tensor | None  # (batch, 2)


class Classifier(nn.Module):
    word_vectors: Tensor

    def __init__(self, variant: Variant, words: Tensor, classes: int, dimensions: int) -> None:
        super().__init__()
        width = variant.width
        self.variant = variant
        self.register_buffer("word_vectors", words, persistent=False)
        self.lstm = nn.LSTM(words.shape[1], width, batch_first=True)
        self.query = nn.Linear(width, width // 2)
        self.attention = AdditiveAttention(width)
        if variant.target:
            self.augmentation = Augmentation(variant, dimensions)
        self.emit = nn.Sequential(nn.Dropout(0.5), nn.Linear(width, classes))

    def forward(
        self, words: Tensor, retrieved: Retrieved | None, word_dropout: float = 0.0
    ) -> Reading:
        """`words` is (batch, steps), padded on the right."""
        vectors = nn.functional.embedding(words, self.word_vectors)
        if word_dropout:  # one mask for a whole text, which attention cannot average away
            vectors = vectors * nn.functional.dropout(torch.ones_like(vectors[:, :1]), word_dropout)
        return self.read(vectors, words != PAD, retrieved)

    def read(self, vectors: Tensor, real: Tensor, retrieved: Retrieved | None) -> Reading:
        first = memory = vectors.new_zeros(len(vectors), self.variant.width)
        if retrieved and self.variant.initial_memory:
            memory = self.augmentation(retrieved.for_memory)
        hidden, _ = self.lstm(vectors, (first[None], memory[None]))
        last = hidden[torch.arange(len(hidden)), real.sum(1) - 1]
        query = self.query(last)[:, None]
        context, weights = self.attention(hidden, self.attention.key(hidden), query, real)
        shares = None
        if retrieved and self.variant.multi_level:
            r = self.augmentation(retrieved.for_attention)
            context, both = self.augmentation.mix(context, r, query, retrieved.share)
            shares = both[:, 0]
        return Reading(self.emit(context[:, 0]), hidden, weights[:, 0], shares)

"""A linear model of a text's label, on its phrases and its sentence vector. Plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retaug.retrieval.packed import Vectors
from retaug.retrieval.phrases import Phrases
from retaug.retrieval.tuning import unit


@dataclass(frozen=True, eq=False)
class Linear:
    """A part that it does not use has no columns."""

    phrases: Phrases
    phrase_weights: Vectors  # (classes, phrases)
    vector_weights: Vectors  # (classes, channels)
    bias: Vectors  # (classes,)

    def scores(self, texts: Sequence[str], keys: Vectors) -> Vectors:
        scores = np.tile(self.bias, (len(texts), 1))
        if self.phrase_weights.size:
            scores += self.phrases.matrix(texts) @ self.phrase_weights.T
        if self.vector_weights.size:
            scores += unit(keys) @ self.vector_weights.T
        return scores

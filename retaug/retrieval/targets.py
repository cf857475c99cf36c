"""f(y): a caption or a label as a vector, or a photo's captions as a set of words."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from retaug.hub import TEXT_ENCODER
from retaug.retrieval.encoders import TextEncoder
from retaug.retrieval.packed import Vectors
from retaug.retrieval.vocabulary import DIMENSIONS, PAD, UNKNOWN, TargetKind, Vocabulary

KEYWORDS = 10


def text_vectors(kind: TargetKind, texts: Sequence[str], vocabulary: Vocabulary) -> Vectors:
    """(texts, dimensions)"""
    if kind == "contextual":
        return TextEncoder(TEXT_ENCODER).encode(texts).astype(np.float32)
    norms = np.linalg.norm(vocabulary.vectors, axis=1)
    weights = norms if kind == "weighted" else np.ones_like(norms)
    known = (
        [n for n in vocabulary.encode_text(text) if n != UNKNOWN] or [UNKNOWN] for text in texts
    )
    return np.stack(
        [weights[rows] @ vocabulary.vectors[rows] / weights[rows].sum() for rows in known]
    )


def keywords_of(
    photos: Sequence[Sequence[str]], vocabulary: Vocabulary, width: int = KEYWORDS
) -> NDArray[np.int32]:
    """(photos, width): the words that most of a photo's captions have, and few other photos'."""
    counts = [
        Counter(n for text in texts for n in sorted(set(vocabulary.encode_text(text)) - {UNKNOWN}))
        for texts in photos
    ]
    spread = np.bincount([n for own in counts for n in own], minlength=len(vocabulary.words))
    rarity = np.sqrt(np.log(len(photos) / (1 + spread)).clip(min=0))
    return word_table(
        [sorted(own, key=lambda n: (-own[n] * rarity[n], n)) for own in counts], width
    )


def word_table(rows: Sequence[Sequence[int]], width: int | None = KEYWORDS) -> NDArray[np.int32]:
    """Without a `width`, no row is cut."""
    width = width or max(1, *map(len, rows))
    return np.array([[*row, *[PAD] * width][:width] for row in rows], np.int32)


def class_means(vectors: Vectors, labels: NDArray[np.int32]) -> Vectors:
    """(classes, dimensions)"""
    return np.stack([vectors[labels == label].mean(0) for label in range(labels.max() + 1)])


def class_signs(classes: int) -> Vectors:
    """All -1 or all +1 for two classes; for more, +1 on the dimensions that a class owns."""
    dimensions = np.arange(max(DIMENSIONS, classes))
    owner = np.ones_like(dimensions) if classes == 2 else dimensions % classes
    return np.where(owner == np.arange(classes)[:, None], 1, -1).astype(np.float32)

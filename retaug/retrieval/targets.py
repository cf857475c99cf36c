"""f(y): a caption or a label as a vector, or a photo's captions as a set of words.

These targets are all that a network gets of a neighbor.
The `with_` functions give them to a memory.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from retaug.common.hub import TEXT_ENCODER
from retaug.data.dataset import Example
from retaug.retrieval.encoders import TextEncoder
from retaug.retrieval.keys import Keys
from retaug.retrieval.memory import Memory
from retaug.retrieval.packed import Vectors
from retaug.retrieval.siglip import SharedEncoder
from retaug.retrieval.tuning import tune_on_captions, tune_on_labels
from retaug.retrieval.vocabulary import DIMENSIONS, PAD, UNKNOWN, TargetKind, Vocabulary

KEYWORDS = 10


def text_vectors(kind: TargetKind, texts: Sequence[str], vocabulary: Vocabulary) -> Vectors:
    """f(y) of each text: (texts, dimensions). "weighted" is sum(|e| e) / sum(|e|) over words."""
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
    spread = np.bincount(
        [n for photo_counts in counts for n in photo_counts], minlength=len(vocabulary.words)
    )
    rarity = np.sqrt(np.log(len(photos) / (1 + spread)).clip(min=0))
    return word_table(
        [
            sorted(photo_counts, key=lambda n: (-photo_counts[n] * rarity[n], n))
            for photo_counts in counts
        ],
        width,
    )


def word_table(rows: Sequence[Sequence[int]], width: int | None = KEYWORDS) -> NDArray[np.int32]:
    """Rows of words, cut or padded to one width. Without a `width`, no row is cut."""
    width = width or max(1, *map(len, rows))
    return np.array([[*row, *[PAD] * width][:width] for row in rows], np.int32)


def class_means(vectors: Vectors, labels: NDArray[np.int32]) -> Vectors:
    """f(y) of each class, as the mean over its texts: (classes, dimensions)."""
    return np.stack([vectors[labels == label].mean(0) for label in range(labels.max() + 1)])


def class_signs(classes: int) -> Vectors:
    """All -1 or all +1 for two classes; for more, +1 on the dimensions that a class owns."""
    dimensions = np.arange(max(DIMENSIONS, classes))
    owner = np.ones_like(dimensions) if classes == 2 else dimensions % classes
    return np.where(owner == np.arange(classes)[:, None], 1, -1).astype(np.float32)


def with_labels(
    memory: Memory, examples: Sequence[Example], vocabulary: Vocabulary, tuned: bool
) -> Memory:
    """`memory`, which has the examples' keys and names the classes, with each class's f(y)."""
    classes = np.array([memory.labels.index(e.targets[0]) for e in examples], np.int32)
    texts = [example.input for example in examples]
    keys = memory.keys[:]
    targets = {
        "signs": class_signs(len(memory.labels)),
        "avg": class_means(text_vectors("avg", texts, vocabulary), classes),
        "weighted": class_means(text_vectors("weighted", texts, vocabulary), classes),
        "contextual": class_means(keys, classes),
    }
    tuning, keys = tune_on_labels(keys, texts, classes, memory.families) if tuned else (None, keys)
    return replace(memory, keys=Keys(keys), target_rows=classes, targets=targets, tuning=tuning)


def with_first_captions(
    memory: Memory, examples: Sequence[Example], vocabulary: Vocabulary, kinds: Sequence[TargetKind]
) -> Memory:
    first = [example.targets[0] for example in examples]
    return replace(memory, targets={kind: text_vectors(kind, first, vocabulary) for kind in kinds})


def with_tuned_keys(memory: Memory, examples: Sequence[Example], vocabulary: Vocabulary) -> Memory:
    """A memory of captioned photos with tuned keys. Its targets are the captions' keywords."""
    joined = [" ".join(example.targets) for example in examples]
    tuning, keys = tune_on_captions(memory.keys[:], joined, memory.families)
    keywords = keywords_of([example.targets for example in examples], vocabulary)
    return replace(memory, keys=Keys(keys), targets={"words": keywords}, tuning=tuning)


def caption_vectors(encoder: str, examples: Sequence[Example]) -> list[Vectors]:
    """For each example, its captions in the space that they share with photos."""
    vectors = SharedEncoder(encoder).sentences([text for e in examples for text in e.targets])
    return np.split(vectors, np.cumsum([len(example.targets) for example in examples])[:-1])

"""Gives a memory of training examples its targets and, if asked, tuned keys."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from retaug.data.dataset import Example
from retaug.retrieval.keys import Keys
from retaug.retrieval.memory import Memory
from retaug.retrieval.packed import Vectors
from retaug.retrieval.siglip import SharedEncoder
from retaug.retrieval.targets import class_means, class_signs, keywords_of, text_vectors
from retaug.retrieval.tuning import tune_on_captions, tune_on_labels
from retaug.retrieval.vocabulary import TargetKind, Vocabulary


def with_labels(
    memory: Memory, examples: Sequence[Example], vocabulary: Vocabulary, tuned: bool
) -> Memory:
    """`memory` has a key for each example, and names the classes."""
    classes = np.array([memory.labels.index(e.targets[0]) for e in examples], np.int32)
    texts, keys = [example.input for example in examples], memory.keys[:]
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
    """For captions. Its targets are their keywords."""
    joined = [" ".join(example.targets) for example in examples]
    tuning, keys = tune_on_captions(memory.keys[:], joined, memory.families)
    keywords = keywords_of([example.targets for example in examples], vocabulary)
    return replace(memory, keys=Keys(keys), targets={"words": keywords}, tuning=tuning)


def caption_vectors(encoder: str, examples: Sequence[Example]) -> list[Vectors]:
    """For each example, its captions in the space that they share with photos."""
    vectors = SharedEncoder(encoder).sentences([text for e in examples for text in e.targets])
    return np.split(vectors, np.cumsum([len(example.targets) for example in examples])[:-1])

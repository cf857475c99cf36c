"""Gives a memory of training examples its targets and, if asked, tuned keys."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from retaug.data.dataset import Example
from retaug.memory.keys import Keys
from retaug.memory.memory import Memory
from retaug.memory.packed import Vectors
from retaug.memory.siglip import SharedEncoder
from retaug.memory.targets import class_means, class_signs, telling_words, text_vectors
from retaug.memory.tuning import Centering, tune_on_captions, tune_on_labels
from retaug.memory.words import TargetKind, Words


def with_labels(memory: Memory, examples: Sequence[Example], words: Words, tuned: bool) -> Memory:
    """`memory` has a key for each example, and names the classes."""
    classes = np.array([memory.labels.index(e.targets[0]) for e in examples], np.int32)
    texts, keys = [example.input for example in examples], memory.keys[:]
    targets = {
        "signs": class_signs(len(memory.labels)),
        "avg": class_means(text_vectors("avg", texts, words), classes),
        "weighted": class_means(text_vectors("weighted", texts, words), classes),
        "contextual": class_means(keys, classes),
    }
    tuning, keys = tune_on_labels(keys, texts, classes, memory.families) if tuned else (None, keys)
    return replace(memory, keys=Keys(keys), target_rows=classes, targets=targets, tuning=tuning)


def with_first_captions(
    memory: Memory, examples: Sequence[Example], words: Words, kinds: Sequence[TargetKind]
) -> Memory:
    first = [example.targets[0] for example in examples]
    return replace(memory, targets={kind: text_vectors(kind, first, words) for kind in kinds})


def with_tuned_keys(memory: Memory, examples: Sequence[Example], words: Words) -> Memory:
    """For captions. Its targets are their loose words."""
    joined = [" ".join(example.targets) for example in examples]
    tuning, keys = tune_on_captions(memory.keys[:], joined, memory.families)
    loose = telling_words([example.targets for example in examples], words)
    return replace(memory, keys=Keys(keys), targets={"words": loose}, tuning=tuning)


def caption_vectors(encoder: str, examples: Sequence[Example]) -> list[Vectors]:
    """For each example, its captions in the space that they share with photos."""
    vectors = SharedEncoder(encoder).sentences([text for e in examples for text in e.targets])
    return np.split(vectors, np.cumsum([len(example.targets) for example in examples])[:-1])


def keyed_by_captions(memory: Memory, examples: Sequence[Example]) -> Memory:
    """`memory` has the photos of the first examples; the others are captions alone.

    Photos are nearer to photos than to any sentence, so even a photo's key is its captions'.
    """
    each, alone = caption_vectors(memory.encoder, examples), examples[len(memory) :]
    paired = np.mean([own.mean(0) for own in each[: len(memory)]], axis=0)
    centering, ids = Centering(memory.keys[:].mean(0), paired), [e.id for e in alone]
    new_families = memory.families.max() + 1 + np.arange(len(alone), dtype=np.int32)
    return replace(
        memory,
        ids=[*memory.ids, *ids],
        contents=[*memory.contents, *ids],
        families=np.concatenate([memory.families, new_families]),
        keys=Keys(centering.sentence_keys(each)),
        target_rows=np.arange(len(examples), dtype=np.int32),
        tuning=centering,
    )

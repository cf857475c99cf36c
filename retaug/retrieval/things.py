"""Adds the things to a vocabulary and to a memory, with SigLIP's vectors of single words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from retaug.data.dataset import Example
from retaug.data.english import STOP_WORDS
from retaug.data.text import tokenize
from retaug.retrieval.keys import Keys
from retaug.retrieval.memory import Memory
from retaug.retrieval.packed import unit
from retaug.retrieval.siglip import SharedEncoder
from retaug.retrieval.targets import word_table
from retaug.retrieval.vocabulary import SPECIAL, START, Visual, Vocabulary, any_word_vectors

_COMMON = 1600  # of the captions' words, this many go through SigLIP's slow text tower
_SCENE = 0.4  # the weight of a sentence's other words in its key, beside the name's 1


def vocabulary_with(things: Sequence[Example], base: Vocabulary, encoder: str) -> Vocabulary:
    """The things' new words can be copied. Their names, and the common words, can be looked for."""
    used = {word for e in things for word in tokenize(e.targets[0], base.style)}
    new = sorted(used - base.token_ids.keys())
    common = [w for w in base.words[len(SPECIAL) :][:_COMMON] if w not in STOP_WORDS]
    names = list(dict.fromkeys(example.input for example in things))
    exact = dict(
        zip([*common, *names], SharedEncoder(encoder).names([*common, *names]), strict=True)
    )
    names_with = defaultdict(list)
    for name in names:
        for word in set(tokenize(name, base.style)) & used - STOP_WORDS:
            names_with[word].append(exact[name])
    words = [*base.words, *new]
    visual = {
        n: exact[word] if word in exact else np.mean(names_with[word], axis=0)
        for n, word in enumerate(words)
        if word in exact or word in names_with
    }
    centered = np.stack([*visual.values()]) - np.mean([exact[word] for word in common], axis=0)
    return replace(
        base,
        words=words,
        vectors=np.concatenate([base.vectors, any_word_vectors(new)]) if new else base.vectors,
        visual=Visual(np.array([*visual], np.int64), centered),
    )


def memory_with(things: Sequence[Example], memory: Memory, vocabulary: Vocabulary) -> Memory:
    """An entry for each sentence, read in order. Its key is mostly that of the thing's name, so a
    photo finds the thing first, and then that sentence about it which fits the scene best."""
    assert vocabulary.visual
    names = SharedEncoder(memory.encoder).names([example.input for example in things])
    keys, sentences = unit(names - names.mean(0)), []
    for key, example in zip(keys, things, strict=True):
        sentences.append([START, *vocabulary.encode_text(example.targets[0])])
        scene = set(sentences[-1]) - set(vocabulary.encode_text(example.input))
        key += _SCENE * vocabulary.visual.direction(scene)
    ids, numbers = [example.id for example in things], np.arange(len(things), dtype=np.int32)
    keywords = memory.target("words", slice(None)).tolist()
    return replace(
        memory,
        ids=[*memory.ids, *ids],
        contents=[*memory.contents, *ids],
        families=np.concatenate([memory.families, memory.families.max() + 1 + numbers]),
        keys=Keys(np.concatenate([memory.keys[:], unit(keys)])),
        target_rows=np.arange(len(memory) + len(things), dtype=np.int32),
        targets={"words": word_table([*keywords, *sentences], width=None)},
    )

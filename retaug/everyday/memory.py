"""Builds the everyday vocabulary and memory, in the space that SigLIP gives photos and words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from retaug.common.files import write_json
from retaug.data.dataset import Example
from retaug.data.text import STOP_WORDS, tokenize
from retaug.evaluation import metrics
from retaug.everyday.dataset import EverydayDataset
from retaug.model import Model
from retaug.readers.base import BaseReader, DatasetReader, Steering
from retaug.retrieval.encoders import in_bfloat16
from retaug.retrieval.keys import Keys
from retaug.retrieval.memory import Memory
from retaug.retrieval.packed import unit
from retaug.retrieval.siglip import SharedEncoder
from retaug.retrieval.targets import caption_vectors, keywords_of, word_table
from retaug.retrieval.tuning import Centering
from retaug.retrieval.vocabulary import (
    SPECIAL,
    START,
    Visual,
    Vocabulary,
    any_word_vectors,
    open_vocabulary,
)
from retaug.store.arrays import FORMAT
from retaug.store.cards import Card
from retaug.tasks import PHOTOS
from retaug.tasks.splits import keyed
from retaug.tasks.task import Encoded

_COMMON = 1600  # of the captions' words, this many go through SigLIP's slow text tower
_CENTERED_LENGTH = 0.7  # of a photo's vector in SigLIP's space, once the mean is taken from it


def vocabulary_of(dataset: EverydayDataset, encoder: str) -> Vocabulary:
    """The things' new words can be copied. Their names, and the common words, can be looked for."""
    captioned = (*dataset.train, *dataset.captions_alone)
    base = open_vocabulary([text for example in captioned for text in example.targets], "caption")
    used = {word for thing in dataset.things for word in tokenize(thing.targets[0], base.style)}
    new = sorted(used - base.token_ids.keys())
    words = [*base.words, *new]

    common = [word for word in base.words[len(SPECIAL) :][:_COMMON] if word not in STOP_WORDS]
    names = list(dict.fromkeys(thing.input for thing in dataset.things))
    asked = [*common, *names]
    exact = dict(zip(asked, SharedEncoder(encoder).names(asked), strict=True))
    names_with = defaultdict(list)
    for name in names:
        for word in set(tokenize(name, base.style)) & used - STOP_WORDS:
            names_with[word].append(exact[name])
    visual = {
        token_id: exact[word] if word in exact else np.mean(names_with[word], axis=0)
        for token_id, word in enumerate(words)
        if word in exact or word in names_with
    }
    centered = np.stack([*visual.values()]) - np.mean([exact[word] for word in common], axis=0)
    return replace(
        base,
        words=words,
        vectors=np.concatenate([base.vectors, any_word_vectors(new)]) if new else base.vectors,
        visual=Visual(np.array([*visual], np.int64), centered),
    )


def memory_of(
    dataset: EverydayDataset, encoder: str, vocabulary: Vocabulary, _tuned: bool
) -> Memory:
    """Photos are nearer to photos than to any sentence, so even a photo's key is its captions'."""
    photos, examples = keyed(dataset, encoder)
    examples = [*examples, *dataset.captions_alone]
    captions = caption_vectors(encoder, examples)
    paired = np.mean([vectors.mean(0) for vectors in captions[: len(photos)]], axis=0)
    centering = Centering(photos.keys[:].mean(0), paired)
    ids = [example.id for example in dataset.captions_alone]
    keywords = keywords_of([example.targets for example in examples], vocabulary, PHOTOS.keywords)
    memory = Memory.of(
        encoder,
        [*photos.ids, *ids],
        centering.sentence_keys(captions),
        contents=[*photos.contents, *ids],
        families=_with_new_families(photos, len(ids)),
        tuning=centering,
        targets={"words": keywords},
    )
    return with_things(memory, dataset.things, vocabulary)


def with_things(memory: Memory, things: Sequence[Example], vocabulary: Vocabulary) -> Memory:
    """An entry for each sentence, read in order. Its key is exact, since the retriever chooses
    between sentences that differ only in a detail."""
    assert isinstance(memory.tuning, Centering)
    texts = [thing.targets[0] for thing in things]
    with in_bfloat16():
        vectors = SharedEncoder(memory.encoder).exact(texts)
    center = vectors.mean(0)
    keys = unit(vectors - center)
    sentences = [[START, *vocabulary.encode_text(text)] for text in texts]
    ids = [thing.id for thing in things]
    keywords = memory.target("words", slice(None)).tolist()
    return replace(
        memory,
        ids=[*memory.ids, *ids],
        contents=[*memory.contents, *ids],
        families=_with_new_families(memory, len(things)),
        keys=Keys(np.concatenate([memory.keys[:], keys])),
        tuning=replace(memory.tuning, things=center),
        target_rows=np.arange(len(memory) + len(things), dtype=np.int32),
        targets={"words": word_table([*keywords, *sentences], width=None)},
    )


def describe(card: Card, model: Model[Any], dataset: EverydayDataset) -> None:
    """Stores a sentence for each entry whose captions cannot ship, written from its keywords and
    its key, which stands in for the photo. One that is a real caption of the entry is left out."""
    if card.variant_name != "best" or card.data.descriptions.is_file():
        return
    reader = model.reader
    memory = model.memory
    examples = [*dataset.train, *dataset.captions_alone]
    rows = [memory.rows[example.id] for example in examples]
    keys = reader.center + _CENTERED_LENGTH * memory.keys[np.array(rows)]
    sources = [Encoded(model.task, "", "", memory.encoder, key, key[None]) for key in keys]
    contexts = [reader.context(memory, [row]) for row in rows]
    outputs = reader.generate(sources, contexts, Steering(beam=1))
    described = {
        example.id: written.output
        for example, written in zip(examples, outputs, strict=True)
        if written.output not in map(metrics.plain, example.targets)
    }
    write_json(card.data.descriptions, {"format": FORMAT, "model": card.name, "photos": described})


def _with_new_families(memory: Memory, count: int) -> np.typing.NDArray[np.int32]:
    new = memory.families.max() + 1 + np.arange(count, dtype=np.int32)
    return np.concatenate([memory.families, new])


def keyed_sentences(
    reader: BaseReader, memory: Memory, sentences: Sequence[Example]
) -> tuple[Memory, list[Example]]:
    """A user's sentences as a memory, in the space that they share with photos."""
    assert isinstance(reader, DatasetReader) and isinstance(memory.tuning, Centering)
    examples = list({example.id: example for example in sentences}.values())
    keys = memory.tuning.sentence_keys(caption_vectors(memory.encoder, examples))
    vocabulary = reader.vocabulary
    if vocabulary.visual:
        # A name that SigLIP does not know drowns the rest of a sentence, so its words count too.
        words = (vocabulary.encode_text(" ".join(example.targets)) for example in examples)
        keys = unit(keys + np.stack([*map(vocabulary.visual.direction, words)]))
    return Memory.of(memory.encoder, [example.id for example in examples], keys), examples

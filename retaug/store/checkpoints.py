"""Builds a model from its card, and stores and restores its weights."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from retaug.errors import RetaugError
from retaug.files import digest
from retaug.networks.config import NetworkConfig, build
from retaug.networks.evidence import grounding_of
from retaug.pipeline import Pipeline
from retaug.readers.lstm import LstmReader
from retaug.readers.lstm_classifier import LstmClassifier, classifier_of
from retaug.readers.lstm_generator import LstmGenerator
from retaug.retrieval.memory import Memory
from retaug.retrieval.ngrams import LinearModel, Ngrams
from retaug.retrieval.retriever import Retriever
from retaug.retrieval.tuning import Centering
from retaug.retrieval.vocabulary import Vocabulary
from retaug.store import format1
from retaug.store.arrays import damaged, load_arrays, save_arrays
from retaug.store.cards import WEIGHTS, Card
from retaug.store.shared import load_shared

_LINEAR = "linear.safetensors"
_LINEAR_ARRAYS = "buckets", "rarity", "phrase_weights", "vector_weights", "bias"


def retriever(card: Card, memory: Memory) -> Retriever:
    if not (own := card.variant.retrieval):  # the one neighbor tells how far an input is
        return Retriever(memory, far_distance=card.far_distance)
    settings = own.neighbors, own.exclude_group, own.reach, card.far_distance, own.photo_reach
    return Retriever(memory, *settings)


def untrained(card: Card, vocabulary: Vocabulary, memory: Memory) -> Pipeline[LstmReader]:
    task, variant, vectors = card.data.task, card.variant, torch.from_numpy(vocabulary.standardized)
    kind = variant.retrieval.target if variant.retrieval else None
    size = memory.targets[kind].shape[1] if kind else 0
    classes = torch.empty(len(memory.labels), size)
    if kind and memory.labels:
        classes = torch.tensor(memory.targets[kind][:])
    center = memory.tuning.center if isinstance(memory.tuning, Centering) else None
    config = NetworkConfig(
        *(variant.network.width, variant.network.dropout, variant.strength("zoneout")),
        retrieval=variant.retrieval,
        word_vectors=vectors,
        written_words=vocabulary.written or len(vectors),
        channels=memory.encoder_channels if task.has_regions else None,
        target_size=vectors.shape[1] if kind == "words" else size,
        class_targets=classes,
        grounding=None if center is None else grounding_of(vocabulary, center),
    )
    network, labels = build(variant.network, config).eval(), tuple(memory.labels)
    shared = card.name, task, vocabulary, labels, variant, network, size, card.recipe.input_dropout
    reader = (
        LstmGenerator(*shared, center) if task.writes else LstmClassifier(*shared, memory.targets)
    )
    return Pipeline(retriever(card, memory), reader)


def load_retriever(card: Card) -> tuple[Vocabulary, Retriever]:
    vocabulary, memory, shared_digest = load_shared(card.data)
    if memory.encoder != card.data.encoder:
        raise RetaugError(
            f"{card.name} needs a memory built with {card.data.encoder}, but its memory was built "
            f"with {memory.encoder}; restore {card.data.shared}."
        )
    if shared_digest != card.shared_digest:
        raise RetaugError(
            f"{card.name} was trained with other word vectors or another memory than those in "
            f"{card.data.shared}; restore that folder, or train the model again."
        )
    return vocabulary, retriever(card, memory)


def load(card: Card) -> Pipeline[LstmReader]:
    vocabulary, found = load_retriever(card)
    model = untrained(card, vocabulary, found.memory)
    restore_weights(model.reader, card)
    model.reader.network.requires_grad_(False)
    if not card.variant.parts:
        return model
    arrays = load_arrays(card.folder / _LINEAR)[0]
    buckets, rarity, *rest = (arrays[name] for name in _LINEAR_ARRAYS)
    linear = LinearModel(Ngrams("tfidf", buckets, rarity), *rest)
    return replace(model, reader=replace(classifier_of(model.reader), linear=linear))


def save_weights(reader: LstmReader, folder: Path) -> str:
    """Gives the file's digest, for the card."""
    weights = reader.network.state_dict()
    if reader.task.half_weights:
        weights = {name: tensor.half() for name, tensor in weights.items()}
    save_arrays(folder / WEIGHTS, {name: tensor.cpu().numpy() for name, tensor in weights.items()})
    if reader.variant.parts and (linear := classifier_of(reader).linear):
        own = linear.ngrams.hashes, linear.ngrams.idf, linear.ngram_weights, linear.key_weights
        arrays = dict(zip(_LINEAR_ARRAYS, map(np.asarray, (*own, linear.bias)), strict=True))
        save_arrays(folder / _LINEAR, arrays, exact=True)
    return digest(folder / WEIGHTS)


def load_weights(card: Card) -> dict[str, torch.Tensor]:
    arrays, notes = load_arrays(path := card.folder / WEIGHTS)
    if card.weights_digest not in ("", digest(path)):
        raise damaged(path)
    arrays = format1.weights(arrays) if notes["format"] == 1 else arrays
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def restore_weights(reader: LstmReader, card: Card) -> None:
    try:
        reader.network.load_state_dict(load_weights(card))
    except RuntimeError as error:
        raise damaged(card.folder / WEIGHTS) from error

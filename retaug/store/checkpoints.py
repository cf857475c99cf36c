"""Builds a model from its card, and stores and restores its weights."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from retaug.errors import RetaugError
from retaug.files import digest
from retaug.networks.config import NetworkConfig, build
from retaug.pipeline import Pipeline
from retaug.readers.copying import CopyingGenerator
from retaug.readers.lstm import LstmReader
from retaug.readers.lstm_classifier import LstmClassifier, classifier_of
from retaug.readers.lstm_generator import LstmGenerator
from retaug.retrieval.memory import Memory
from retaug.retrieval.ngrams import LinearModel, Ngrams
from retaug.retrieval.retriever import Retriever
from retaug.retrieval.vocabulary import Vocabulary
from retaug.specialties import specialized
from retaug.store import format1
from retaug.store.arrays import damaged, load_arrays, save_arrays
from retaug.store.cards import WEIGHTS, Card
from retaug.store.shared import load_shared

_LINEAR = "linear.safetensors"
_LINEAR_ARRAYS = "buckets", "rarity", "phrase_weights", "vector_weights", "bias"


def retriever(card: Card, memory: Memory) -> Retriever:
    retrieval = card.variant.retrieval
    if not retrieval:  # the one neighbor tells how far an input is
        return Retriever(memory, far_distance=card.far_distance)
    kind = specialized(Retriever, card.data.source)
    return kind(memory, retrieval.neighbors, retrieval.exclude_group, card.far_distance)


def untrained(card: Card, vocabulary: Vocabulary, memory: Memory) -> Pipeline[LstmReader]:
    reader = specialized(untrained_reader, card.data.source)(card, vocabulary, memory)
    return Pipeline(retriever(card, memory), reader)


def untrained_reader(card: Card, vocabulary: Vocabulary, memory: Memory) -> LstmReader:
    network = build(card.variant.network, network_config(card, vocabulary, memory)).eval()
    fields = reader_fields(card, vocabulary, memory)
    fields["network"] = network
    if not card.data.task.writes:
        return LstmClassifier(**fields, class_targets=memory.targets)
    return (CopyingGenerator if vocabulary.written else LstmGenerator)(**fields)


def network_config(card: Card, vocabulary: Vocabulary, memory: Memory) -> NetworkConfig:
    variant = card.variant
    vectors = torch.from_numpy(vocabulary.standardized)
    kind = variant.retrieval.target if variant.retrieval else None
    size = _target_size(card, memory)
    classes = torch.empty(len(memory.labels), size)
    if kind and memory.labels:
        classes = torch.tensor(memory.targets[kind][:])
    return NetworkConfig(
        width=variant.network.width,
        dropout=variant.network.dropout,
        zoneout=variant.strength("zoneout"),
        retrieval=variant.retrieval,
        word_vectors=vectors,
        written_words=vocabulary.written or len(vectors),
        channels=memory.encoder_channels if card.data.task.has_regions else None,
        target_size=vectors.shape[1] if kind == "words" else size,
        class_targets=classes,
    )


def reader_fields(card: Card, vocabulary: Vocabulary, memory: Memory) -> dict[str, Any]:
    """All that every LSTM reader is made of, but for its network."""
    return {
        "name": card.name,
        "task": card.data.task,
        "vocabulary": vocabulary,
        "labels": tuple(memory.labels),
        "variant": card.variant,
        "target_size": _target_size(card, memory),
        "input_dropout": card.recipe.input_dropout,
    }


def _target_size(card: Card, memory: Memory) -> int:
    retrieval = card.variant.retrieval
    return int(memory.targets[retrieval.target].shape[1]) if retrieval else 0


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

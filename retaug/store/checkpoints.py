"""Stores and restores a model: its weights, and the words and memory of its dataset."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.common.specialties import specialized
from retaug.networks.config import NetworkConfig, build
from retaug.readers.copying import CopyingGenerator
from retaug.readers.lstm import LstmReader
from retaug.readers.lstm_classifier import LstmClassifier, classifier_of
from retaug.readers.lstm_generator import LstmGenerator
from retaug.retrieval.keys import LARGE, Keys
from retaug.retrieval.memory import Memory, with_sentences
from retaug.retrieval.ngrams import LinearModel, Ngrams
from retaug.retrieval.retriever import Retriever
from retaug.retrieval.tuning import Centering, Tuning, predictor
from retaug.retrieval.vocabulary import Visual, Vocabulary
from retaug.store import format1
from retaug.store.arrays import damaged, load_arrays, save_arrays
from retaug.store.cards import WEIGHTS, Card
from retaug.store.collections import Collection
from retaug.store.datasets import DatasetCatalog


class Shared(NamedTuple):
    vocabulary: Vocabulary
    memory: Memory
    digest: str


def load_shared(collection: Collection) -> Shared:
    """What all models of a dataset share. One copy serves them all."""
    reviews = [replace(collection, sentences=False)] if collection.sentences else []
    paths = (collection.words, *(part.per_encoder("memory") for part in (*reviews, collection)))
    for path in paths:
        if not path.is_file():
            raise damaged(path)
    return _shared(collection, paths, max(path.stat().st_mtime_ns for path in paths))


@lru_cache(maxsize=8)
def _shared(collection: Collection, paths: tuple[Path, ...], _changed: int) -> Shared:
    memory = reduce(with_sentences, map(load_memory, paths[1:]))
    memory = replace(memory, catalog=specialized(DatasetCatalog, collection.source)(collection))
    return Shared(load_vocabulary(paths[0]), memory, digest(*paths))


def save_vocabulary(vocabulary: Vocabulary, path: Path) -> None:
    notes = {
        "vocabulary": vocabulary.words,
        "style": vocabulary.style,
        "written": vocabulary.written,
    }
    visual = vocabulary.visual._asdict() if vocabulary.visual else {}
    arrays = {f"visual/{name}": array for name, array in visual.items()}
    save_arrays(path, {"vectors": vocabulary.vectors, **arrays}, exact=False, **notes)


def load_vocabulary(path: Path) -> Vocabulary:
    arrays, notes = load_arrays(path)
    words = Vocabulary(notes["vocabulary"], arrays["vectors"], notes["style"], notes.get("written"))
    visual = _under("visual/", arrays)
    return replace(words, visual=Visual(**visual)) if visual else words


def save_memory(memory: Memory, path: Path) -> None:
    arrays = {f"targets/{kind}": table[:] for kind, table in memory.targets.items()}
    tuning, notes = _flattened(memory.tuning)
    arrays |= {f"tuning/{name}": array for name, array in tuning.items()}
    save_arrays(
        path,
        dict(arrays, keys=memory.keys[:], families=memory.families, target_rows=memory.target_rows),
        encoder=memory.encoder,
        labels=memory.labels,
        ids=memory.ids,
        contents=None if memory.contents == memory.ids else memory.contents,
        **notes,
    )


def load_memory(path: Path) -> Memory:
    arrays, notes = load_arrays(path, mapped_from=LARGE)
    tuning = {name: table[:] for name, table in _under("tuning/", arrays).items()}
    return Memory(
        encoder=notes["encoder"],
        ids=notes["ids"],
        contents=notes["contents"] or notes["ids"],
        labels=notes["labels"],
        families=arrays["families"],
        keys=Keys(arrays["keys"]),
        target_rows=arrays["target_rows"],
        targets=_under("targets/", arrays),
        tuning=_tuning(tuning, notes),
    )


def _flattened(tuning: object) -> tuple[dict[str, Any], dict[str, Any]]:
    """A tuning as arrays and notes."""
    if not isinstance(tuning, Tuning):
        centers = vars(tuning) if tuning else {}
        return {name: center for name, center in centers.items() if center is not None}, {}
    linear = tuning.predictor
    arrays = {
        "center": tuning.center,
        "axes": tuning.axes,
        "weights": linear.ngram_weights if linear.ngram_weights.size else linear.key_weights,
        "offset": linear.bias,
        "phrases": linear.ngrams.hashes,
    }
    return arrays, {"counting": linear.ngrams.counting, "longest": tuning.longest}


def _tuning(arrays: Mapping[str, Any], notes: Mapping[str, Any]) -> Tuning | Centering | None:
    if "axes" not in arrays:
        return Centering(**arrays) if arrays else None
    ngrams = Ngrams(notes.get("counting", "trigrams"), arrays["phrases"])
    linear = predictor(ngrams, arrays["weights"], arrays["offset"])
    return Tuning(arrays["center"], arrays["axes"], linear, notes.get("longest", 0))


def _under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)}


_LINEAR = "linear.safetensors"
_LINEAR_ARRAYS = "buckets", "rarity", "phrase_weights", "vector_weights", "bias"


def retriever(card: Card, memory: Memory) -> Retriever:
    retrieval = card.variant.retrieval
    if not retrieval:  # the one neighbor tells how far an input is
        return Retriever(memory, far_distance=card.far_distance)
    kind = specialized(Retriever, card.data.source)
    return kind(memory, retrieval.neighbors, retrieval.exclude_group, card.far_distance)


def untrained(card: Card, vocabulary: Vocabulary, memory: Memory) -> tuple[Retriever, LstmReader]:
    reader = specialized(untrained_reader, card.data.source)(card, vocabulary, memory)
    return retriever(card, memory), reader


def untrained_reader(card: Card, vocabulary: Vocabulary, memory: Memory) -> LstmReader:
    network = build(card.variant.network, network_config(card, vocabulary, memory)).eval()
    fields = reader_fields(card, vocabulary, memory)
    fields["network"] = network
    if memory.labels:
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
        channels=card.data.task.region_channels(memory),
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


def load(card: Card) -> tuple[Retriever, LstmReader]:
    vocabulary, loaded = load_retriever(card)
    _, reader = untrained(card, vocabulary, loaded.memory)
    restore_weights(reader, card)
    reader.network.requires_grad_(False)
    if not card.variant.parts:
        return loaded, reader
    arrays, _ = load_arrays(card.folder / _LINEAR)
    buckets, rarity, *weights = (arrays[name] for name in _LINEAR_ARRAYS)
    linear = LinearModel(Ngrams("tfidf", buckets, rarity), *weights)
    return loaded, replace(classifier_of(reader), linear=linear)


def save_weights(reader: LstmReader, folder: Path) -> str:
    """Writes the network's weights, and gives the file's digest for the card."""
    weights = reader.network.state_dict()
    if reader.task.half_weights:
        weights = {name: tensor.half() for name, tensor in weights.items()}
    save_arrays(folder / WEIGHTS, {name: tensor.cpu().numpy() for name, tensor in weights.items()})
    if reader.variant.parts and (linear := classifier_of(reader).linear):
        parts = linear.ngrams.hashes, linear.ngrams.idf, linear.ngram_weights, linear.key_weights
        arrays = dict(zip(_LINEAR_ARRAYS, map(np.asarray, (*parts, linear.bias)), strict=True))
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

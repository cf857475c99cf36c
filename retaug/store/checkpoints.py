"""Builds a predictor from its card, and stores and restores its weights."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from retaug.errors import RetaugError
from retaug.files import digest
from retaug.memory.memory import Memory
from retaug.memory.words import Words
from retaug.networks.classifier import Classifier
from retaug.networks.lstm_decoder import Generator
from retaug.storage import damaged, load_arrays, save_arrays
from retaug.store.cards import Card
from retaug.store.collections import Collection
from retaug.tasks.commenter import Commenter
from retaug.tasks.digit_reader import DigitReader
from retaug.tasks.labeler import Labeler
from retaug.tasks.writer import Captioner

WEIGHTS = "weights.safetensors"

AnyPredictor = Captioner | Labeler


def untrained(card: Card, words: Words, memory: Memory) -> AnyPredictor:
    variant, vectors = card.variant, torch.from_numpy(words.standardized)
    dimensions = memory.targets[variant.target].shape[1] if variant.target else 0
    if variant.target == "words":
        dimensions = vectors.shape[1]
    if card.data.task == "comment":
        return Commenter(card, Generator(variant, vectors, None, dimensions).eval(), words, memory)
    if card.data.task == "caption":
        generator = Generator(variant, vectors, memory.encoder_channels, dimensions)
        return Captioner(card, generator.eval(), words, memory)
    no_targets = np.empty((len(memory.labels), 0), np.float32)
    table = memory.targets[variant.target][:] if variant.target else no_targets
    classifier = Classifier(variant, vectors, torch.tensor(table))
    kind = DigitReader if card.data.task == "digit" else Labeler
    return kind(card, classifier.eval(), words, memory)


def load(card: Card) -> AnyPredictor:
    words, memory, shared_digest = load_shared(card.data)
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
    predictor = untrained(card, words, memory)
    restore_weights(predictor, card)
    predictor.network.requires_grad_(False)
    return predictor


def load_shared(collection: Collection) -> tuple[Words, Memory, str]:
    """One copy serves all models of a dataset."""
    paths = (collection.words, collection.per_encoder("memory"))
    for path in paths:
        if not path.is_file():
            raise damaged(path)
    return _shared(*paths, max(path.stat().st_mtime_ns for path in paths))


def save_weights(predictor: AnyPredictor, folder: Path) -> str:
    """Gives the file's digest, for the card."""
    weights = predictor.network.state_dict()
    if isinstance(predictor, DigitReader):  # rounding to 8 bits would add up over 784 steps
        weights = {name: tensor.half() for name, tensor in weights.items()}
    save_arrays(folder / WEIGHTS, {name: tensor.cpu().numpy() for name, tensor in weights.items()})
    return digest(folder / WEIGHTS)


def restore_weights(predictor: AnyPredictor, card: Card) -> None:
    path = card.folder / WEIGHTS
    arrays, _ = load_arrays(path)
    if card.weights_digest not in ("", digest(path)):
        raise damaged(path)
    try:
        predictor.network.load_state_dict({n: torch.from_numpy(a) for n, a in arrays.items()})
    except RuntimeError as error:
        raise damaged(path) from error


@lru_cache(maxsize=8)
def _shared(words: Path, memory: Path, _changed: int) -> tuple[Words, Memory, str]:
    return Words.load(words), Memory.load(memory), digest(words, memory)

"""Builds a predictor from its card, and stores and restores its weights."""

from dataclasses import replace
from pathlib import Path

import torch

from retaug.errors import RetaugError
from retaug.files import digest
from retaug.memory.linear import Linear
from retaug.memory.memory import Memory
from retaug.memory.phrases import Phrases
from retaug.memory.words import Words
from retaug.networks.blueprint import Blueprint, build
from retaug.store import format1
from retaug.store.arrays import damaged, load_arrays, save_arrays
from retaug.store.cards import WEIGHTS, Card
from retaug.store.shared import load_shared
from retaug.tasks.labeler import Labeler
from retaug.tasks.predictor import Predictor
from retaug.tasks.writer import Writer

_LINEAR = "linear.safetensors"


def untrained(card: Card, words: Words, memory: Memory) -> Predictor:
    task, variant, vectors = card.data.task, card.variant, torch.from_numpy(words.standardized)
    kind = variant.retrieval.target if variant.retrieval else None
    size = 0 if kind is None else (vectors if kind == "words" else memory.targets[kind]).shape[1]
    classes = torch.empty(len(memory.labels), size)
    if kind and memory.labels:
        classes = torch.tensor(memory.targets[kind][:])
    blueprint = Blueprint(
        *(variant.network.width, variant.network.dropout, variant.strength("zoneout")),
        retrieval=variant.retrieval,
        word_vectors=vectors,
        written_words=words.written or len(vectors),
        channels=memory.encoder_channels if task.has_regions else None,
        target_size=size,
        class_targets=classes,
    )
    network, predictor = build(variant.network, blueprint), Writer if task.writes else Labeler
    return predictor(card.name, task, variant, network.eval(), words, memory, card.far_distance)


def load(card: Card) -> Predictor:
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
    if card.variant.parts and isinstance(predictor, Labeler):
        arrays = load_arrays(card.folder / _LINEAR)[0]
        phrases = Phrases(arrays.pop("buckets"), arrays.pop("rarity"))
        return replace(predictor, linear=Linear(phrases, **arrays))
    return predictor


def save_weights(predictor: Predictor, folder: Path) -> str:
    """Gives the file's digest, for the card."""
    weights = predictor.network.state_dict()
    if predictor.task.half_weights:
        weights = {name: tensor.half() for name, tensor in weights.items()}
    save_arrays(folder / WEIGHTS, {name: tensor.cpu().numpy() for name, tensor in weights.items()})
    if isinstance(predictor, Labeler) and predictor.linear:
        arrays = vars(predictor.linear) | vars(predictor.linear.phrases)
        del arrays["phrases"]
        save_arrays(folder / _LINEAR, arrays, exact=True)
    return digest(folder / WEIGHTS)


def load_weights(card: Card) -> dict[str, torch.Tensor]:
    arrays, notes = load_arrays(path := card.folder / WEIGHTS)
    if card.weights_digest not in ("", digest(path)):
        raise damaged(path)
    arrays = format1.weights(arrays) if notes["format"] == 1 else arrays
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def restore_weights(predictor: Predictor, card: Card) -> None:
    try:
        predictor.network.load_state_dict(load_weights(card))
    except RuntimeError as error:
        raise damaged(card.folder / WEIGHTS) from error

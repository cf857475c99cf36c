"""The frozen encoders that give keys and, for photos, regions. Safe to share between threads."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from retaug.data.dataset import Task
from retaug.data.photos import squash
from retaug.errors import EncoderError

PHOTO_ENCODER = "microsoft/resnet-50"
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TEXT_PIECES = 128  # what the published sentence encoder reads of a text
_IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])
_IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225])
# Loading is not re-entrant, and a tokenizer shared by threads fails with "Already borrowed".
_lock = threading.RLock()

# Encoders round to 16 bits, so that a fresh input gets the same features as a cached one.
Half = NDArray[np.float16]


def default_encoder(task: Task) -> str:
    return PHOTO_ENCODER if task == "caption" else TEXT_ENCODER


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@torch.no_grad()
def encode_photos(encoder: str, photos: Sequence[Image.Image]) -> Half:
    """(photos, regions, channels): the last convolutional map, row by row."""
    with _lock:
        network = _photo_network(encoder)
    pixels = torch.from_numpy(np.stack([np.asarray(squash(photo)) for photo in photos]))
    pixels = ((pixels / 255 - _IMAGENET_MEAN) / _IMAGENET_STD).permute(0, 3, 1, 2)
    maps: torch.Tensor = network(pixels.to(device())).last_hidden_state  # (photos, channels, 7, 7)
    if maps.ndim != 4:
        raise EncoderError(f"{encoder} gives no map of regions; name a convolutional network.")
    return maps.flatten(2).transpose(1, 2).contiguous().half().cpu().numpy()


def encode_texts(encoder: str, texts: Sequence[str]) -> Half:
    """(texts, channels)"""
    openings = [" ".join(text.split(maxsplit=TEXT_PIECES)[:TEXT_PIECES]) for text in texts]
    with _lock:
        vectors = _text_network(encoder).encode(openings, batch_size=16, show_progress_bar=False)
    return np.asarray(vectors, np.float16)


def keys_of(features: Half) -> NDArray[np.float32]:
    """A text's key is its embedding; a photo's is the mean of its regions."""
    keys = torch.from_numpy(features).float()
    return (keys.mean(1) if keys.ndim == 3 else keys).numpy()


@cache
def _photo_network(encoder: str) -> Any:
    from transformers import AutoModel

    network = _load(encoder, lambda **options: AutoModel.from_pretrained(encoder, **options))
    return network.eval().to(device(), memory_format=torch.channels_last)


@cache
def _text_network(encoder: str) -> Any:
    from sentence_transformers import SentenceTransformer

    network = _load(encoder, lambda **options: SentenceTransformer(encoder, **options))
    network.max_seq_length = min(TEXT_PIECES, network.max_seq_length)
    return network.eval()


def _load(encoder: str, construct: Callable[..., Any]) -> Any:
    """Asks the hub only for what is not on disk, so that one online run is enough."""
    from transformers.utils import logging as reports

    reports.set_verbosity_error()  # the unused classification head is no news
    reports.disable_progress_bar()
    for library in ("huggingface_hub", "sentence_transformers"):  # each retry would get a line
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        return construct(local_files_only=True)
    except (OSError, ValueError):
        pass
    try:
        return construct()
    except Exception as error:  # the hub's clients share no base class for network failures
        raise EncoderError(
            f"Cannot download the encoder {encoder} from huggingface.co; check its name, "
            "connect to the network once and try again."
        ) from error

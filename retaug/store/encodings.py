"""Encodes an input for a collection, with what was stored of its encoder's output."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from retaug.data.sets import samples
from retaug.errors import EncoderError
from retaug.store.arrays import Arrays, load_arrays, save_arrays
from retaug.store.collections import Collection
from retaug.tasks.inputs import Encoded, encode


def save_probe(collection: Collection) -> None:
    """The key of a fixed input, by which a changed encoder is noticed."""
    probe = collection.task.encoder(collection.encoder).probe()
    save_arrays(collection.per_encoder("probe"), {"key": probe})


def save_samples(collection: Collection) -> None:
    """Their features, so that the first page needs no large download."""
    task = collection.task
    prepared = [task.for_encoder(task.read(samples.sample(name))) for name in task.samples]
    features = task.encoder(collection.encoder).encode(prepared)
    by_id = dict(zip(map(task.content_id, prepared), features, strict=True))
    save_arrays(collection.per_encoder("samples"), by_id)


def encode_input(collection: Collection, source: Any) -> Encoded:
    stored = _read(collection.per_encoder("samples"))
    encoded = encode(collection.task, collection.encoder, source, stored)
    if encoded.content_id not in stored:
        _check_probe(collection)
    return encoded


def is_stored(collection: Collection, source: Any) -> bool:
    stored, task = _read(collection.per_encoder("samples")), collection.task
    return bool(stored) and task.content_id(task.read(source)) in stored


@lru_cache(maxsize=32)
def _check_probe(collection: Collection) -> None:
    if (stored := _read(collection.per_encoder("probe")).get("key")) is None:
        return
    now = collection.task.encoder(collection.encoder).probe()
    if now.shape != stored.shape or np.linalg.norm(now - stored) > 0.02 * np.linalg.norm(stored):
        raise EncoderError(
            f"{collection.encoder} no longer gives the keys that the memory of {collection.name} "
            "was built with; restore that encoder, or train the models again."
        )


def _read(path: Path) -> Arrays:
    return _loaded(path, path.stat().st_mtime_ns) if path.is_file() else {}


@lru_cache(maxsize=16)
def _loaded(path: Path, _changed: int) -> Arrays:
    return load_arrays(path)[0]

"""Made-up keys, collections and photos, in numbers that no sample or shipped dataset has."""

import io
from collections.abc import Iterator
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from retaug.common.hub import TEXT_ENCODER
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.photos import read_photo
from retaug.data.sets import samples
from retaug.retrieval.keys import Keys
from retaug.retrieval.memory import Memory
from retaug.retrieval.vocabulary import SPECIAL, Vocabulary
from retaug.store.checkpoints import save_memory, save_vocabulary
from retaug.store.collections import OWN, Collection, own_models
from retaug.store.datasets import save_dataset
from retaug.tasks import REVIEWS

_CHANNELS, _DIRECTIONS, _CLUSTERS = 384, 32, 1000


def clustered_keys(count: int) -> NDArray[np.float32]:
    """Overlapping Gaussian clusters that, like real embeddings, span few of their channels."""
    random = np.random.default_rng(0)
    centers = random.standard_normal((_CLUSTERS, _DIRECTIONS), np.float32)
    points = centers[random.integers(_CLUSTERS, size=count)]
    points += 0.8 * random.standard_normal(points.shape, np.float32)
    axes = random.standard_normal((_DIRECTIONS, _CHANNELS), np.float32) / _CHANNELS**0.5
    return np.asarray(points @ axes)


def collection(count: int) -> Collection:
    """A memory of texts in the workspace, without its map or any model."""
    labels, ids = ["even", "odd"], [f"{n:012x}" for n in range(count)]
    examples = [Example(i, f"made-up text {n}", (labels[n % 2],)) for n, i in enumerate(ids)]
    made = Collection(own_models() / "synthetic", REVIEWS, OWN, TEXT_ENCODER, "synthetic")
    made.save()
    save_dataset(Dataset(made.name, examples, [], [], task=REVIEWS.name), made.examples)
    save_vocabulary(
        Vocabulary(SPECIAL, np.eye(len(SPECIAL), dtype=np.float32), "review"), made.words
    )
    rows, keys = np.arange(count, dtype=np.int32), Keys(clustered_keys(count))
    memory = Memory(made.encoder, ids, ids, rows, keys, labels, rows % 2, {})
    save_memory(memory, made.per_encoder("memory"))
    return made


def photo_crops() -> Iterator[bytes]:
    """JPEGs without end, no two alike: random parts of the samples, at 1024 by 768."""
    random = np.random.default_rng(0)
    for photo in cycle([read_photo(samples.photo_path(name)) for name in samples.PHOTOS]):
        left, top, right, bottom = random.uniform(0, 0.3, 4) * (*photo.size, *photo.size)
        part = (left, top, photo.width - right, photo.height - bottom)
        photo.resize((1024, 768), box=part).save(jpeg := io.BytesIO(), "JPEG")
        yield jpeg.getvalue()

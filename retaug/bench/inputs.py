"""What the benchmarks run on: made-up keys and photos, and small tables cut from public data."""

import io
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from retaug.common.hub import TEXT_ENCODER
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.photos import read_photo
from retaug.data.sets import habeas, imdb, samples
from retaug.data.text import tokenize
from retaug.everyday import dataset as everyday
from retaug.retrieval.keys import Keys
from retaug.retrieval.memory import Memory
from retaug.retrieval.vocabulary import SPECIAL, Vocabulary
from retaug.store.checkpoints import save_memory, save_vocabulary
from retaug.store.collections import OWN, Collection, own_models
from retaug.store.datasets import save_dataset
from retaug.tasks import REVIEWS

_CHANNELS = 384
_DIRECTIONS = 32
_CLUSTERS = 1000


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
    labels = ["even", "odd"]
    ids = [f"{n:012x}" for n in range(count)]
    examples = [Example(i, f"made-up text {n}", (labels[n % 2],)) for n, i in enumerate(ids)]
    made = Collection(own_models() / "synthetic", REVIEWS, OWN, TEXT_ENCODER, "synthetic")
    made.save()
    save_dataset(Dataset(made.name, examples, [], [], task=REVIEWS.name), made.examples)
    save_vocabulary(
        Vocabulary(SPECIAL, np.eye(len(SPECIAL), dtype=np.float32), "review"), made.words
    )
    rows = np.arange(count, dtype=np.int32)
    keys = Keys(clustered_keys(count))
    memory = Memory(made.encoder, ids, ids, rows, keys, labels, rows % 2, {})
    save_memory(memory, made.per_encoder("memory"))
    return made


def photo_crops() -> Iterator[bytes]:
    """JPEGs without end, no two alike: random parts of the samples, at 1024 by 768."""
    random = np.random.default_rng(0)
    for photo in cycle([read_photo(samples.photo_path(name)) for name in samples.PHOTOS]):
        left, top, right, bottom = random.uniform(0, 0.3, 4) * (*photo.size, *photo.size)
        part = (left, top, photo.width - right, photo.height - bottom)
        jpeg = io.BytesIO()
        photo.resize((1024, 768), box=part).save(jpeg, "JPEG")
        yield jpeg.getvalue()


Rows = list[tuple[str, str]]
_SUBJECTS = "kitchen street bathroom table field room beach water sign grass".split()  # noqa: SIM905


def sentences() -> Rows:
    """Pang and Lee's sentence polarity data (ACL 2005)."""
    return list(imdb.packaged_reviews("rotten_tomatoes"))


def _reviews() -> Rows:
    return [(example.input, example.targets[0]) for example in imdb.read().test]


def _one_to_nine(rare: Rows, common: Rows) -> Rows:
    return rare[: len(common) // 9] + common


def _skewed_sentences() -> Rows:
    rows = sentences()
    negative = [(text, label) for text, label in rows if label == "negative"]
    positive = [(text, label) for text, label in rows if label == "positive"]
    return _one_to_nine(negative, positive)


def _sources() -> Rows:
    """Whether a caption is Flickr8k's or COCO's."""
    dataset = everyday.read()
    rare = [(example.targets[0].rstrip(" ."), "flickr") for example in dataset.train]
    return _one_to_nine(rare, [(e.targets[0].rstrip(" ."), "coco") for e in dataset.captions_alone])


def _subjects() -> Rows:
    """A caption, and the one subject that its photo's other captions name."""

    def named(example: Example) -> set[str]:
        return set(_SUBJECTS).intersection(tokenize(" ".join(example.targets[1:]), "caption"))

    captions = ((e.targets[0], named(e)) for e in everyday.read().captions_alone)
    return [(caption, min(subjects)) for caption, subjects in captions if len(subjects) == 1]


def _projects() -> Rows:
    """A class's comment, and its project."""
    return list({e.targets[0]: e.id.partition("/")[0] for e in habeas.read().train}.items())


# By name: all its rows, and how many of them a table has.
CUTS: dict[str, tuple[Callable[[], Rows], int]] = {
    "short, 2 classes": (sentences, 1000),
    "short, 1 to 9": (_skewed_sentences, 1000),
    "captions, 1 to 9": (_sources, 600),
    "captions, 10 classes": (_subjects, 1000),
    "comments, by project": (_projects, 300),
    "long, 2 classes": (_reviews, 300),
}


def drawn(rows: Rows, count: int) -> Rows:
    return random.Random(0).sample(rows, count)


def with_flips(rows: Sequence[tuple[str, str]], share: float) -> tuple[Rows, set[int]]:
    """The rows with this share of their labels made wrong, and the positions of those."""
    draw = random.Random(1)
    labels = sorted({label for _, label in rows})
    flipped = list(rows)
    planted = draw.sample(range(len(rows)), round(share * len(rows)))
    for position in planted:
        text, label = rows[position]
        flipped[position] = text, draw.choice([other for other in labels if other != label])
    return flipped, set(planted)

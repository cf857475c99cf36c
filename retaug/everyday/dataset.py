"""Flickr8k's captioned photos, captions from COCO, and sentences about other things.

Its validation and test splits are photos from COCO that are in no memory.
"""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from retaug.common.errors import RetaugError
from retaug.data.dataset import Dataset, Example
from retaug.data.sets import downloads, flickr8k
from retaug.data.sets.public import PublicDataset
from retaug.everyday import coco, things
from retaug.retrieval.catalog import Content
from retaug.store.arrays import load_arrays
from retaug.store.collections import collections
from retaug.store.datasets import DatasetCatalog

NAME = "everyday"
TERMS = f"{flickr8k.TERMS} {coco.TERMS}"


@dataclass(frozen=True)
class EverydayDataset(Dataset):
    captions_alone: Sequence[Example] = field(default=(), repr=False)  # all that the memory needs
    photographed: frozenset[str] = field(default=frozenset(), repr=False)  # those with a photo
    things: Sequence[Example] = field(default=(), repr=False)  # an input is a thing's name

    @property
    def groups(self) -> list[Sequence[Example]]:
        return [*super().groups, self.captions_alone]


class EverydayCatalog(DatasetCatalog):
    """A thing's sentence ships, so it can always be shown."""

    def contents(self, ids: Sequence[str]) -> Iterator[Content]:
        for content in super().contents(ids):
            if thing := things.sentences().get(content.id):
                yield Content(thing.id, captions=thing.targets, description=thing.targets[0])
            else:
                yield content

    def is_photo(self, example_id: str) -> bool:
        return not things.is_its(example_id)


def is_complete() -> bool:
    return flickr8k.is_complete() and bool(coco.at_hand()) and coco.has_all_photos()


def read() -> EverydayDataset:
    if not is_complete():
        raise RetaugError(
            "The everyday data are not here; get them with: retaug data fetch everyday"
        )
    flickr = flickr8k.read()

    def photo_bytes(name: str) -> bytes:
        assert flickr.photo_bytes
        return coco.photo_bytes(name) if coco.is_its(name) else flickr.photo_bytes(name)

    return EverydayDataset(
        NAME,
        flickr.train,
        list(coco.held_out("validation").values()),
        list(coco.held_out("test").values()),
        photo_bytes,
        task=flickr.task,
        terms=TERMS,
        captions_alone=list(coco.at_hand().values()),
        photographed=frozenset(filter(coco.has_photo, coco.at_hand())),
        things=list(things.sentences().values()),
    )


def at_hand() -> Mapping[str, Example]:
    return ChainMap(flickr8k.at_hand(), coco.at_hand(), coco.held_out("test"))


def photo_if_allowed(name: str) -> bytes | None:
    if things.is_its(name):
        return None
    return coco.photo_if_allowed(name) if coco.is_its(name) else flickr8k.photo_if_allowed(name)


def _fetch_coco() -> None:
    """Of its captions, just those that the shipped memory has."""
    if not (coco.at_hand() and coco.has_all_photos()):
        _, notes = load_arrays(collections()[NAME].per_encoder("memory"))
        coco.fetch(notes["ids"])


PUBLIC_DATASET = PublicDataset(
    "Everyday photos",
    read,
    is_complete,
    TERMS,
    downloads=(flickr8k.CAPTIONS, flickr8k.PHOTOS),
    size="1.3 GB",
    folder="flickr8k",
    fetch_rest=_fetch_coco,
    at_hand=at_hand,
    photo=photo_if_allowed,
    has_test_photos=lambda: downloads.accepted() or coco.has_all_photos(),
    parts={
        "flickr8k": lambda name: not (coco.is_its(name) or things.is_its(name)),
        "coco": coco.is_its,
        "things": things.is_its,
    },
    earlier_digests=("521a7069970b",),
)

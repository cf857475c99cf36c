"""Flickr8k's captioned photos, captions alone from COCO, and sentences about other things.

Its test split is Flickr8k's.
"""

from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import replace

from retaug.data.dataset import Dataset, Example
from retaug.data.sets import coco, flickr8k, things
from retaug.errors import RetaugError

TERMS = f"{flickr8k.TERMS} {coco.TERMS}"
PARTS: dict[str, Callable[[str], bool]] = {  # of its memory, by an entry's id
    "flickr8k": lambda name: not (coco.is_its(name) or things.is_its(name)),
    "coco": coco.is_its,
    "things": things.is_its,
}


def is_complete() -> bool:
    return flickr8k.is_complete() and bool(coco.at_hand())


def read() -> Dataset:
    if not is_complete():
        raise RetaugError(
            "The everyday data are not here; get them with: retaug data fetch everyday"
        )
    return replace(
        flickr8k.read(),
        name="everyday",
        captions_alone=list(coco.at_hand().values()),
        things=list(things.sentences().values()),
        terms=TERMS,
    )


def at_hand() -> Mapping[str, Example]:
    return ChainMap(flickr8k.at_hand(), coco.at_hand())


def photo_if_allowed(name: str) -> bytes | None:
    if things.is_its(name):
        return None
    return coco.photo_if_allowed(name) if coco.is_its(name) else flickr8k.photo_if_allowed(name)

"""The public datasets that retaug knows by name."""

from collections.abc import Callable
from dataclasses import dataclass

from retaug.data import flickr8k, imdb
from retaug.data.dataset import Dataset
from retaug.data.downloads import Download, fetch
from retaug.errors import RetaugError
from retaug.folders import data_folder


@dataclass(frozen=True)
class PublicDataset:
    read: Callable[[], Dataset]
    is_complete: Callable[[], bool]
    downloads: tuple[Download, ...]
    size: str
    terms: str


PUBLIC = {
    "flickr8k": PublicDataset(
        flickr8k.read,
        flickr8k.is_complete,
        (flickr8k.CAPTIONS, flickr8k.PHOTOS),
        "1.1 GB",
        flickr8k.TERMS,
    ),
    "imdb": PublicDataset(
        imdb.read, lambda: imdb.archive() is not None, (imdb.ARCHIVE,), "84 MB", imdb.TERMS
    ),
}


def find_public(name: str) -> PublicDataset:
    if name not in PUBLIC:
        raise RetaugError(f"There is no dataset {name!r}; use {' or '.join(PUBLIC)}.")
    return PUBLIC[name]


def fetch_public(name: str) -> None:
    dataset = find_public(name)
    if not dataset.is_complete():
        for download in dataset.downloads:
            fetch(download, data_folder() / name)

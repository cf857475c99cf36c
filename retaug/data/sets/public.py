"""The public datasets that retaug knows by name."""

from collections.abc import Callable
from dataclasses import dataclass

from retaug.data.dataset import Dataset
from retaug.data.sets import flickr8k, habeas, imdb, mnist
from retaug.data.sets.downloads import Download, fetch
from retaug.errors import RetaugError
from retaug.folders import data_folder


@dataclass(frozen=True)
class PublicDataset:
    read: Callable[[], Dataset]
    is_complete: Callable[[], bool]
    downloads: tuple[Download, ...]
    size: str
    terms: str
    folder: str  # in the data folder


PUBLIC = {
    "flickr8k": PublicDataset(
        flickr8k.read,
        flickr8k.is_complete,
        (flickr8k.CAPTIONS, flickr8k.PHOTOS),
        "1.1 GB",
        flickr8k.TERMS,
        "flickr8k",
    ),
    "imdb": PublicDataset(
        imdb.read, lambda: imdb.archive() is not None, (imdb.ARCHIVE,), "84 MB", imdb.TERMS, "imdb"
    ),
    "habeas": PublicDataset(habeas.read, habeas.is_complete, (), "", habeas.TERMS, "habeas"),
    "pmnist": PublicDataset(
        mnist.read, mnist.is_complete, mnist.FILES, "12 MB", mnist.TERMS, "mnist"
    ),
}


def find_public(name: str) -> PublicDataset:
    if name not in PUBLIC:
        raise RetaugError(f"There is no dataset {name!r}; use one of {', '.join(PUBLIC)}.")
    return PUBLIC[name]


def fetch_public(name: str) -> None:
    dataset = find_public(name)
    if dataset.is_complete():
        return
    if not dataset.downloads:
        raise RetaugError(f"{name} has no single download; {habeas.HOW_TO_GET}")
    for download in dataset.downloads:
        fetch(download, data_folder() / dataset.folder)

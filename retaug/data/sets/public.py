"""The public datasets that retaug knows by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.common.files import data_folder
from retaug.data.dataset import Dataset, Example
from retaug.data.sets import flickr8k, habeas, imdb, mnist
from retaug.data.sets.downloads import Download, fetch


@dataclass(frozen=True)
class PublicDataset:
    title: str
    read: Callable[[], Dataset]
    is_complete: Callable[[], bool]
    terms: str
    downloads: tuple[Download, ...] = ()
    size: str = ""
    folder: str = ""  # of the downloads, in the data folder
    fetch_rest: Callable[[], None] | None = None  # what no single download brings
    at_hand: Callable[[], Mapping[str, Example]] = dict  # by id, even if the rest is missing
    photo: Callable[[str], bytes | None] | None = None  # None until its terms are accepted
    has_test_photos: Callable[[], bool] = lambda: False  # even if the rest is missing
    parts: Mapping[str, Callable[[str], bool]] = field(default_factory=dict)  # of its memory
    earlier_digests: tuple[str, ...] = ()  # under other splits; edits saved for those still fit


PUBLIC = {
    "flickr8k": PublicDataset(
        title="Flickr8k photos",
        read=flickr8k.read,
        is_complete=flickr8k.is_complete,
        terms=flickr8k.TERMS,
        downloads=(flickr8k.CAPTIONS, flickr8k.PHOTOS),
        size="1.1 GB",
        folder="flickr8k",
        at_hand=flickr8k.at_hand,
        photo=flickr8k.photo_if_allowed,
        has_test_photos=lambda: flickr8k.find() is not None,
    ),
    "imdb": PublicDataset(
        title="IMDB reviews",
        read=imdb.read,
        is_complete=lambda: imdb.archive() is not None,
        terms=imdb.TERMS,
        downloads=(imdb.ARCHIVE,),
        size="84 MB",
        folder="imdb",
        at_hand=imdb.training_examples,
    ),
    "habeas": PublicDataset(
        title="HabeasCorpus code",
        read=habeas.read,
        is_complete=habeas.is_complete,
        terms=habeas.TERMS,
        at_hand=habeas.at_hand,
    ),
    "pmnist": PublicDataset(
        title="Permuted MNIST",
        read=mnist.read,
        is_complete=mnist.is_complete,
        terms=mnist.TERMS,
        downloads=mnist.FILES,
        size="12 MB",
        folder="mnist",
    ),
}


def is_public(source: str | Path) -> bool:
    """Whether it names a public dataset. A Path never does."""
    if not (isinstance(source, str) and source in PUBLIC):
        return False
    refuse_namesake(source)
    return True


def is_shipped_memory(name: str) -> bool:
    return any(name in (dataset, *public.parts) for dataset, public in PUBLIC.items())


def refuse_namesake(name: str) -> None:
    """A public name is ambiguous beside a path of that name, unless that is retaug's own folder
    of this dataset, or of its models."""
    path = Path(name).resolve()
    copy = flickr8k.find()
    holds_the_data = path.parent == data_folder().resolve() or (copy and path == copy.folder)
    holds_its_models = (path / "shared" / "dataset.json").is_file()
    if path.exists() and not holds_the_data and not holds_its_models:
        raise RetaugError(
            f"{name} is both a public dataset and a file or folder here; write ./{name} for "
            "yours, or run from another folder for the public one."
        )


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
    if dataset.fetch_rest:
        dataset.fetch_rest()

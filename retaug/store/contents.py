"""Finds what a memory's ids stand for. A memory holds no content, so this may come up empty."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from PIL import Image

from retaug.data import own
from retaug.data.dataset import Dataset
from retaug.data.formats import digits, java
from retaug.data.formats.photos import read_photo
from retaug.data.sets import flickr8k, habeas, imdb, mnist
from retaug.storage import load_json
from retaug.store.collections import OWN, Collection


@dataclass(frozen=True)
class Content:
    """An example, as far as it is at hand."""

    id: str
    text: str | None = None
    label: str | None = None
    captions: tuple[str, ...] = ()
    description: str | None = None  # written by a model, where the captions are not at hand
    name: str | None = None  # of a Java class
    handed: tuple[str, ...] = ()  # the words that the memory holds for it, where it holds words

    @property
    def words(self) -> str:
        """Whatever describes the example, for search and hover."""
        if self.name:
            return " ".join((self.name, *self.captions))
        return self.text or self.description or " ".join(self.captions)


def matching(examples: Iterable[Content], query: str) -> Iterator[str]:
    """The ids of those with this id, or with every word of the query."""
    query = query.strip().lower()
    for example in examples:
        text = example.words.lower()
        if query == example.id.lower() or all(word in text for word in query.split()):
            yield example.id


class Contents:
    def __init__(self, collection: Collection) -> None:
        self._source, self._task = collection.source, collection.task
        self._own: Dataset | None = None
        self._flickr: flickr8k.Copy | None = None
        self._texts: dict[str, str] = {}
        self.captions: dict[str, tuple[str, ...]] = {}
        self.descriptions: dict[str, str] = {}
        self.describer = ""  # the model that wrote them
        if collection.source == "flickr8k":
            self._flickr = flickr8k.find()
            if self._flickr:
                self.captions = self._flickr.captions
            elif collection.descriptions.is_file():
                self.describer, self.descriptions = _descriptions(collection.descriptions)
        elif collection.source == "habeas" and habeas.is_complete():
            self._texts, self.captions = _by_id(habeas.read())
        elif collection.source == OWN:
            changed = collection.examples.stat().st_mtime_ns
            self._own, self._texts, self.captions = _own(collection.examples, changed)

    @property
    def texts(self) -> dict[str, str]:
        return imdb.training_texts() if self._source == "imdb" else self._texts

    @property
    def has_photos(self) -> bool:
        folder = self._own and self._own.photo_folder
        return bool(self._flickr or (folder and folder.is_dir()))

    @property
    def has_held_out(self) -> bool:
        if self._source == "imdb":
            return imdb.archive() is not None
        if self._source == "pmnist":
            return mnist.is_complete()
        return self.has_photos or bool(self.texts)

    def find(self, example_id: str) -> Content:
        return Content(
            example_id,
            text=self.texts.get(example_id),
            captions=self.captions.get(example_id, ()),
            description=self.descriptions.get(example_id),
            name=PurePosixPath(example_id).stem if self._task == "comment" else None,
        )

    def photo(self, example_id: str) -> Image.Image | None:
        """May read from the network, and so may fail."""
        if not self.has_photos or example_id not in self.captions:
            return None
        return read_photo(self.held_out(example_id), example_id)

    def held_out(self, example_id: str) -> bytes | str:
        """A test input. IMDB's are only in the full archive, which takes some seconds to read."""
        if self._flickr:
            return self._flickr.photo_bytes(example_id)
        if self._own and self._own.photo_bytes:
            return self._own.photo_bytes(example_id)
        if self._task == "digit":
            return digits.as_png(next(e.input for e in mnist.test_digits() if e.id == example_id))
        if self._task == "comment":
            return java.laid_out(self.texts[example_id])
        return (self.texts if self._own else imdb.test_texts())[example_id]


@lru_cache(maxsize=2)
def _descriptions(path: Path) -> tuple[str, dict[str, str]]:
    content = load_json(path)
    return content["model"], content["photos"]


@lru_cache(maxsize=4)
def _own(path: Path, _changed: int) -> tuple[Dataset, dict[str, str], dict[str, tuple[str, ...]]]:
    dataset = own.load_dataset(path, "")
    return dataset, *_by_id(dataset)


def _by_id(dataset: Dataset) -> tuple[dict[str, str], dict[str, tuple[str, ...]]]:
    """The inputs that are texts, and the targets that are not labels."""
    examples = (*dataset.test, *dataset.validation, *dataset.train)
    texts = {} if dataset.task == "caption" else {e.id: e.input for e in examples}
    return texts, {} if dataset.task == "label" else {e.id: e.targets for e in examples}

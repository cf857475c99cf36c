"""A collection's dataset, public or the user's own; and the catalog of its memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from PIL import Image

from retaug.common.errors import RetaugError
from retaug.common.files import write_json
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.photos import read_photo
from retaug.data.sets import downloads
from retaug.data.sets.public import PUBLIC
from retaug.data.splitting import SPLITS, pooled
from retaug.retrieval.catalog import Catalog, Content
from retaug.store.arrays import FORMAT, load_json
from retaug.store.collections import OWN, Collection
from retaug.tasks import PHOTOS


def save_dataset(dataset: Dataset, path: Path) -> None:
    splits = {name: [astuple(e) for e in split] for name, split in dataset.splits.items()}
    photos = dataset.photo_folder and str(dataset.photo_folder)
    about = {"task": dataset.task, "photos": photos, "fingerprint": dataset.fingerprint}
    write_json(path, {"format": FORMAT, **about, "own_test": dataset.own_test, **splits})


def dataset_of(collection: Collection) -> Dataset:
    if collection.source != OWN:
        return PUBLIC[collection.source].read()
    content = load_json(collection.examples)
    splits = {
        split: [replace(Example(*row), targets=tuple(row[2])) for row in content[split]]
        for split in SPLITS
    }
    photos = content["photos"] and collection.shared / content["photos"]
    dataset = collection.task.own_dataset(collection.name, splits, photos)
    return replace(
        dataset, fingerprint=content["fingerprint"], own_test=content.get("own_test", True)
    )


def as_trained(dataset: Dataset, collection: Collection) -> Dataset:
    return pooled(dataset) if collection.folds else dataset


@dataclass(frozen=True)
class DatasetCatalog(Catalog):
    """Looks anew each time, since a dataset may arrive while a model is loaded."""

    collection: Collection

    def contents(self, ids: Sequence[str]) -> Iterator[Content]:
        """A model's description stands in for captions that are not at hand."""
        examples = self.examples
        task = self.collection.task
        path = self.collection.descriptions
        described = _descriptions(path)["photos"] if path.is_file() else {}
        for name in ids:
            if example := examples.get(name):
                yield task.shown(name, example)
            else:
                yield replace(task.shown(name, None), description=described.get(name))

    def photo(self, example_id: str) -> Image.Image | None:
        content = self._photo(example_id)
        return read_photo(content, example_id) if content else None

    def is_photo(self, example_id: str) -> bool:
        return self.collection.task is PHOTOS

    @property
    def examples(self) -> Mapping[str, Example]:
        source = self.collection.source
        if source == OWN:
            return self._own()[1]
        return {} if self._is_withheld else PUBLIC[source].at_hand()

    @property
    def has_test_split(self) -> bool:
        if self.collection.source == OWN:
            folder = self._own()[0].photo_folder
            return not folder or folder.is_dir()
        public = PUBLIC[self.collection.source]
        at_hand = public.has_test_photos() or public.is_complete()
        return at_hand and not self._is_withheld

    def source(self, example_id: str) -> bytes | str:
        """The input of an example that is at hand, or of a test example."""
        if not self.is_photo(example_id):
            example = self.examples.get(example_id) or _test_split(self.collection)[example_id]
            return self.collection.task.as_source(example)
        if content := self._photo(example_id):
            return content
        raise RetaugError(f"The photo {example_id} is not at hand; get its dataset first.")

    @property
    def _is_withheld(self) -> bool:
        return downloads.withheld() and PUBLIC[self.collection.source].photo is not None

    def _photo(self, example_id: str) -> bytes | None:
        if self.collection.source != OWN:
            photo = PUBLIC[self.collection.source].photo
            return photo(example_id) if photo and not self._is_withheld else None
        dataset, examples = self._own()
        has_it = dataset.photo_bytes and example_id in examples and self.has_test_split
        return dataset.photo_bytes(example_id) if has_it and dataset.photo_bytes else None

    def _own(self) -> tuple[Dataset, dict[str, Example]]:
        return _own(self.collection, self.collection.examples.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _own(collection: Collection, _changed: int) -> tuple[Dataset, dict[str, Example]]:
    dataset = dataset_of(collection)
    return dataset, {e.id: e for split in reversed(dataset.splits.values()) for e in split}


@cache
def _test_split(collection: Collection) -> dict[str, Example]:
    return {example.id: example for example in dataset_of(collection).test}


@lru_cache(maxsize=2)
def _descriptions(path: Path) -> dict[str, Any]:
    return load_json(path)

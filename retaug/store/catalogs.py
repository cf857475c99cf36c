"""The catalog of a collection's own memory: its dataset, as far as that is at hand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from PIL import Image

from retaug.data.dataset import Dataset, Example
from retaug.data.formats.photos import read_photo
from retaug.data.sets.public import PUBLIC
from retaug.memory.catalog import Catalog, Content
from retaug.store.arrays import load_json
from retaug.store.collections import OWN, Collection
from retaug.store.datasets import dataset_of


@dataclass(frozen=True)
class DatasetCatalog(Catalog):
    """Looks anew each time, since a dataset may arrive while a model is loaded."""

    collection: Collection

    def contents(self, ids: Sequence[str]) -> Iterator[Content]:
        examples, task = self.examples, self.collection.task
        described = _descriptions(self.collection.descriptions)["photos"] if self.describer else {}
        for name in ids:
            yield replace(task.shown(name, examples.get(name)), description=described.get(name))

    def photo(self, example_id: str) -> Image.Image | None:
        if not self._photo_bytes or example_id not in self.examples:
            return None
        return read_photo(self.source(example_id), example_id)

    @property
    def examples(self) -> Mapping[str, Example]:
        source = self.collection.source
        return self._own()[1] if source == OWN else PUBLIC[source].at_hand()

    @property
    def describer(self) -> str:
        """The model whose descriptions stand in for captions that are not at hand."""
        path = self.collection.descriptions
        return _descriptions(path)["model"] if path.is_file() and not self.examples else ""

    @property
    def has_test_split(self) -> bool:
        if self.collection.task.has_regions:
            return bool(self._photo_bytes and self.examples)
        return self.collection.source == OWN or PUBLIC[self.collection.source].is_complete()

    def source(self, example_id: str) -> bytes | str:
        """The input of an example that is at hand, or of a test example."""
        example = self.examples.get(example_id) or _test_split(self.collection)[example_id]
        if photo_bytes := self._photo_bytes:
            return photo_bytes(example.input)
        return self.collection.task.as_source(example)

    @property
    def _photo_bytes(self) -> Callable[[str], bytes] | None:
        if self.collection.source != OWN:
            return PUBLIC[self.collection.source].photo_bytes
        dataset = self._own()[0]
        return (
            dataset.photo_bytes if dataset.photo_folder and dataset.photo_folder.is_dir() else None
        )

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

"""A collection's dataset: a public one, or the user's own, which is kept beside its models."""

from dataclasses import astuple, replace
from pathlib import Path

from retaug.data.dataset import Dataset, Example
from retaug.data.sets.public import PUBLIC
from retaug.data.splitting import SPLITS, pooled
from retaug.files import write_json
from retaug.store.arrays import FORMAT, load_json
from retaug.store.collections import OWN, Collection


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

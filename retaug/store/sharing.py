"""Copies a user's dataset and its models into one folder that another installation opens."""

import shutil
from dataclasses import replace
from pathlib import Path

from retaug.data.formats.photos import read_photo, squash
from retaug.errors import RetaugError
from retaug.files import atomic
from retaug.store.collections import OWN, Collection
from retaug.store.datasets import dataset_of, save_dataset


def export(collection: Collection, destination: Path) -> Path:
    """The copy is `destination`/<name>. Photos go along as the encoder sees them, losslessly."""
    folder = destination / collection.name
    if folder.exists():
        raise RetaugError(f"{folder} exists already; move it away, or choose another folder.")
    with atomic(folder) as draft:
        shutil.copytree(collection.folder, draft, ignore=shutil.ignore_patterns(".*"))
        if collection.source == OWN and (dataset := dataset_of(collection)).photo_folder:
            copy = replace(collection, folder=draft)
            for example in (*dataset.train, *dataset.validation, *dataset.test):
                photo = squash(read_photo(dataset.source(example), example.input))
                path = copy.shared / "photos" / example.input
                path.parent.mkdir(parents=True, exist_ok=True)
                photo.save(path, "PNG")
            save_dataset(replace(dataset, photo_folder=Path("photos")), copy.examples)
    return folder

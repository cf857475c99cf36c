"""Copies a user's dataset and its models into one folder that another installation opens."""

import shutil
from dataclasses import replace
from pathlib import Path

from retaug.data import own
from retaug.data.formats.photos import squash
from retaug.errors import RetaugError
from retaug.files import atomic
from retaug.store.collections import OWN, Collection


def export(collection: Collection, destination: Path) -> Path:
    """The copy is `destination`/<name>. Photos go along as the encoder sees them, losslessly."""
    folder = destination / collection.name
    if folder.exists():
        raise RetaugError(f"{folder} exists already; move it away, or choose another folder.")
    with atomic(folder) as draft:
        shutil.copytree(collection.folder, draft, ignore=shutil.ignore_patterns(".*"))
        if collection.source == OWN and collection.task == "caption":
            dataset = own.load_dataset(collection.examples, collection.name)
            copy = replace(collection, folder=draft)
            for example in (*dataset.train, *dataset.validation, *dataset.test):
                photo = squash(dataset.photo(example))
                path = copy.shared / "photos" / example.input
                path.parent.mkdir(parents=True, exist_ok=True)
                photo.save(path, "PNG")
            own.save_dataset(replace(dataset, photo_folder=Path("photos")), copy.examples)
    return folder

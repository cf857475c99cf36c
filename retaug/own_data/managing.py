"""Exports and deletes a user's dataset with its models. A kill leaves nothing half there."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.common.files import atomic
from retaug.data.formats.photos import read_photo, squash
from retaug.store import edits
from retaug.store.collections import OWN, SHARED, Collection, own_models
from retaug.store.datasets import dataset_of, save_dataset


def export(collection: Collection, destination: Path) -> Path:
    """Copies all that another installation needs to `destination`/<name>.

    Photos go along as the encoder sees them, losslessly.
    """
    folder = destination / collection.name
    if folder.exists():
        raise RetaugError(f"{folder} exists already; move it away, or choose another folder.")
    with atomic(folder) as draft:
        shutil.copytree(collection.folder, draft, ignore=shutil.ignore_patterns(".*"))
        dataset = dataset_of(collection) if collection.source == OWN else None
        if dataset and dataset.photo_folder:
            copy = replace(collection, folder=draft)
            for example in (*dataset.train, *dataset.validation, *dataset.test):
                photo = squash(read_photo(dataset.source(example), example.input))
                path = copy.shared / "photos" / example.input
                path.parent.mkdir(parents=True, exist_ok=True)
                photo.save(path, "PNG")
            save_dataset(replace(dataset, photo_folder=Path("photos")), copy.examples)
    return folder


def delete_models(collection: Collection) -> None:
    """Deletes the models and their study. The examples and the memory stay."""
    _delete(collection, [path for path in collection.folder.iterdir() if path.name != SHARED])


def delete_dataset(collection: Collection) -> None:
    """Deletes it with its models and saved edits. The files that it was read from stay."""
    _delete(collection, [collection.folder, edits.saved_path(collection, "any").parent])


def _delete(collection: Collection, paths: list[Path]) -> None:
    if collection.folder.parent != own_models().resolve():
        raise RetaugError(f"{collection.name} is not in your workspace, so it is left alone.")
    try:
        with tempfile.TemporaryDirectory(prefix=".deleted-", dir=own_models()) as gone:
            for number, path in enumerate(filter(Path.exists, paths)):
                path.rename(Path(gone, str(number)))
    except OSError as error:
        raise RetaugError(f"Cannot delete {collection.name} ({error.strerror}).") from error

"""Deletes what a user made. Each folder vanishes at once, so a kill leaves nothing half there."""

import tempfile
from pathlib import Path

from retaug.errors import RetaugError
from retaug.store import edits
from retaug.store.collections import SHARED, Collection, own_models


def delete_models(collection: Collection) -> None:
    """With their study. The examples and the memory stay."""
    _delete(collection, [path for path in collection.folder.iterdir() if path.name != SHARED])


def delete_dataset(collection: Collection) -> None:
    """With its models and saved edits. The files that it was read from stay."""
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

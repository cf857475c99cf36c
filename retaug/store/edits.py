"""Memory edits as a file. They fit every model of their dataset."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from retaug.common.errors import RetaugError
from retaug.common.files import SHIPPED_MODELS, atomic, workspace
from retaug.data.sets.public import PUBLIC
from retaug.edits import Edit
from retaug.store.arrays import FORMAT
from retaug.store.collections import Collection, checked_name, read_collection


def saved_path(collection: Collection, name: str) -> Path:
    return workspace() / "edits" / collection.name / f"{checked_name(name)}.json"


def saved_names(collection: Collection) -> list[str]:
    folders = (saved_path(home, "any").parent for home in _homes(collection))
    return sorted({path.stem for folder in folders for path in folder.glob("*.json")})


def save(collection: Collection, name: str, edits: Sequence[Edit], overwrite: bool = False) -> None:
    """Edits that go on from the saved ones lose nothing, and so need no `overwrite`."""
    if not overwrite and name in saved_names(collection):
        earlier = load(collection, name)
        if tuple(edits[: len(earlier)]) != earlier:
            raise RetaugError(
                f"Other edits are saved as {name!r}; choose another name, or overwrite them."
            )
    with atomic(saved_path(collection, name)) as draft:
        draft.write_text(to_json(collection, edits), "utf-8")


def load(collection: Collection, name: str) -> tuple[Edit, ...]:
    for home in _homes(collection):
        if (path := saved_path(home, name)).is_file():
            return from_json(collection, path.read_bytes())
    known = ", ".join(saved_names(collection)) or "none"
    raise RetaugError(f"No edits are saved as {name!r}; those saved are: {known}.")


def _homes(collection: Collection) -> list[Collection]:
    """Edits also fit a dataset whose memory has theirs as a part."""
    parts = PUBLIC[collection.source].parts if collection.source in PUBLIC else {}
    return [collection, *filter(None, (read_collection(SHIPPED_MODELS / part) for part in parts))]


def _digests(collection: Collection) -> set[str]:
    """Of the data whose edits fit this collection."""
    earlier = PUBLIC[collection.source].earlier_digests if collection.source in PUBLIC else ()
    return {*earlier, *(home.data_digest for home in _homes(collection))}


def to_json(collection: Collection, edits: Sequence[Edit]) -> str:
    memory = {"data_digest": collection.data_digest, "encoder": collection.encoder}
    return json.dumps({"format": FORMAT, **memory, "edits": [asdict(edit) for edit in edits]})


def from_json(collection: Collection, content: bytes) -> tuple[Edit, ...]:
    try:
        stored = json.loads(content)
        if stored["format"] > FORMAT:
            raise RetaugError("These edits were saved by a newer release; upgrade retaug.")
        if stored["data_digest"] not in _digests(collection):
            raise RetaugError(f"These edits are not for {collection.name}; choose their dataset.")
        usual = {"encoder": stored["encoder"]}
        return tuple(_checked(Edit(**usual | edit)) for edit in stored["edits"])
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise RetaugError(
            "That is not a file of memory edits; choose one that was saved."
        ) from error


def _checked(edit: Edit) -> Edit:
    key = np.array(edit.key, np.float32).reshape(len(edit.key))
    texts = (edit.id, edit.target, edit.text, edit.jpeg, edit.encoder)
    known = edit.action in ("add", "remove", "relabel") and all(isinstance(t, str) for t in texts)
    if not known or not np.isfinite(key).all():
        raise ValueError(edit.action)
    edit.photo()
    return replace(edit, key=tuple(key.tolist()))

"""Changes to a memory, kept as a list. Applying them makes a new memory and alters nothing."""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from PIL import Image

from retaug.data.dataset import Task
from retaug.data.formats.photos import read_photo, squash
from retaug.errors import RetaugError
from retaug.folders import workspace
from retaug.memory.inputs import Encoded, encode
from retaug.memory.keys import EditedKeys, Extended
from retaug.memory.targets import Vectors
from retaug.storage import FORMAT
from retaug.store.collections import Collection, checked_name
from retaug.tasks.labeler import Labeler
from retaug.tasks.writer import Captioner

P = TypeVar("P", bound=Captioner | Labeler)
MAX_EDITS = 1000
_ADDED = "added-"  # and the content id make an addition's id


@dataclass(frozen=True)
class Edit:
    action: Literal["add", "remove", "relabel"]
    id: str
    target: str = ""  # a label or a caption
    text: str = field(default="", repr=False)  # of an added text
    jpeg: str = field(default="", repr=False)  # of an added photo, small, in base 64
    key: tuple[float, ...] = field(default=(), repr=False)
    encoder: str = ""  # that gave the key

    def photo(self) -> Image.Image | None:
        return read_photo(base64.b64decode(self.jpeg)) if self.jpeg else None


def addition(encoded: Encoded, target: str) -> Edit:
    key = tuple(encoded.key.tolist())
    edit = Edit("add", _ADDED + encoded.content_id, target, key=key, encoder=encoded.encoder)
    if isinstance(encoded.content, str):
        return replace(edit, text=encoded.content)
    squash(encoded.content).save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return replace(edit, jpeg=base64.b64encode(jpeg.getvalue()).decode())


def edited(model: P, edits: Sequence[Edit]) -> P:
    """An added example was never trained on, so it may be retrieved even for its own twin."""
    if not edits:
        return model
    if not len(model.memory):
        raise RetaugError(f"{model.card.name} has no memory to edit; choose another dataset's.")
    if len(edits) > MAX_EDITS:
        raise RetaugError(f"A memory takes {MAX_EDITS:,} edits; for more, train on the new data.")
    memory, kind = model.memory, model.card.variant.target
    rows, target_rows = dict(memory.rows), memory.target_rows.tolist()
    additions: list[Edit] = []
    typed: list[Vectors] = []
    for edit in edits:
        if edit.action == "add":
            rows[edit.id] = len(target_rows)
            target_rows.append(0)
            additions.append(edit)
        elif edit.id not in rows:
            raise RetaugError(f"The memory has no example {edit.id!r}; use the id of one in it.")
        if edit.action == "remove":
            del rows[edit.id]
        elif isinstance(model, Labeler):
            target_rows[rows[edit.id]] = model.label_number(edit.target)
        elif kind:
            target_rows[rows[edit.id]] = memory.targets[kind].shape[0] + len(typed)
            typed.append(model.typed_target(kind, edit.target))
    kept = list(rows.values())
    new_families = memory.families.max() + 1 + np.arange(len(additions), dtype=np.int32)
    contents = [*memory.contents, *(edit.id for edit in additions)]
    changed = replace(
        memory,
        ids=list(rows),
        contents=[contents[row] for row in kept],
        families=np.concatenate([memory.families, new_families])[kept],
        keys=EditedKeys(_keys(model, additions), memory.keys, np.array(kept, int)),
        target_rows=np.array(target_rows, np.int32)[kept],
        targets={kind: Extended(memory.targets[kind], np.array(typed))}
        if kind and typed
        else memory.targets,
    )
    if len(set(changed.families.tolist())) < 2:  # else some input would have no neighbor
        raise RetaugError("The memory needs examples of two groups at least; add one first.")
    return replace(model, memory=changed)


def _keys(model: Captioner | Labeler, additions: Sequence[Edit]) -> Vectors:
    memory, data = model.memory, model.card.data
    if not additions:
        return np.empty((0, memory.keys.channels), np.float32)
    keys = [
        e.key if e.encoder == data.encoder else _key(data.task, data.encoder, e) for e in additions
    ]
    if {len(key) for key in keys} != {memory.encoder_channels}:
        raise RetaugError("These edits are damaged; choose a file that was saved.")
    contents = [edit.id.removeprefix(_ADDED) for edit in additions]
    return memory.queries(np.array(keys, np.float32), [edit.text for edit in additions], contents)


@lru_cache(maxsize=MAX_EDITS)
def _key(task: Task, encoder: str, edit: Edit) -> tuple[float, ...]:
    """For a model with another encoder than the one that the example was added under."""
    return tuple(encode(task, encoder, edit.photo() or edit.text).key.tolist())


def saved_path(collection: Collection, name: str) -> Path:
    return workspace() / "edits" / collection.name / f"{checked_name(name)}.json"


def saved_names(collection: Collection) -> list[str]:
    return sorted(path.stem for path in saved_path(collection, "any").parent.glob("*.json"))


def to_json(collection: Collection, edits: Sequence[Edit]) -> str:
    memory = {"data_digest": collection.data_digest, "encoder": collection.encoder}
    return json.dumps({"format": FORMAT, **memory, "edits": [asdict(edit) for edit in edits]})


def from_json(collection: Collection, content: bytes) -> tuple[Edit, ...]:
    try:
        stored = json.loads(content)
        if stored["format"] > FORMAT:
            raise RetaugError("These edits were saved by a newer release; upgrade retaug.")
        if stored["data_digest"] != collection.data_digest:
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

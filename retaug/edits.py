"""Changes to a memory, kept as a list. Applying them makes a new memory and alters nothing."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import count
from typing import Any, Literal

import numpy as np
from PIL import Image

from retaug.common.errors import RetaugError
from retaug.data.formats.photos import read_photo, squash
from retaug.pipeline import Pipeline
from retaug.retrieval.catalog import Content, Listed
from retaug.retrieval.memory import Memory
from retaug.retrieval.packed import Vectors
from retaug.tasks.task import Encoded, Task, encode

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


def fitting(model: Pipeline[Any], edits: Sequence[Edit]) -> list[int]:
    """The places of the edits that a model can take.

    The others name an example that its memory lacks, or give a target that it cannot read.
    """
    if not edits:
        return []
    model = model.knowing(edit.target for edit in edits)
    ids = set(model.memory.ids)
    places = []
    for place, edit in enumerate(edits):
        if edit.action != "add" and edit.id not in ids:
            continue
        if edit.action == "remove":
            ids.remove(edit.id)
        elif _can_read(model, edit.target):
            ids.add(edit.id)
        else:
            continue
        places.append(place)
    return places


def _can_read(model: Pipeline[Any], target: str) -> bool:
    try:
        if model.reader.reads_neighbors:
            model.reader.typed_context(model.memory, [target], [])
    except RetaugError:
        return False
    return True


def edited(model: Pipeline[Any], edits: Sequence[Edit]) -> Pipeline[Any]:
    """An added example was never trained on, so it may be retrieved even for its own twin."""
    memory = model.memory
    if not edits:
        return model
    if not model.task.has_memory:
        raise RetaugError(f"{model.name} has no memory to edit; choose another dataset's.")
    if len(edits) > MAX_EDITS:
        raise RetaugError(f"A memory takes {MAX_EDITS:,} edits; for more, train on the new data.")
    model = model.knowing(edit.target for edit in edits)
    rows, entries = dict(memory.rows), list[_Entry]()  # a relabelled entry is made anew too
    new_families = count(int(memory.families.max(initial=0)) + 1)
    for edit in edits:
        if edit.action != "add" and edit.id not in rows:
            raise RetaugError(f"The memory has no example {edit.id!r}; use the id of one in it.")
        if edit.action == "remove":
            del rows[edit.id]
            continue
        if model.reader.reads_neighbors:  # it refuses what it cannot read
            model.reader.typed_context(memory, [edit.target], [])
        if edit.action == "add":
            shown = Content(edit.id, edit.text or None)
            entry = _Entry(shown, edit.id, next(new_families), _key(model, edit))
        elif (row := rows[edit.id]) >= len(memory):
            entry = entries[row - len(memory)]
        else:
            (shown,) = memory.catalog.contents([edit.id])
            entry = _Entry(shown, memory.contents[row], memory.families[row], memory.keys[row])
        if not model.task.has_targets:
            entry = entry if edit.action == "add" else _rewritten(model, entry, edit)
        elif not memory.labels:
            shown = replace(entry.shown, captions=(edit.target,), description=None)
            entry = replace(entry, shown=shown)
        rows[edit.id] = len(memory) + len(entries)
        entries.append(replace(entry, target=edit.target))
    photos = {edit.id: partial(base64.b64decode, edit.jpeg) for edit in edits if edit.jpeg}
    changed = memory.edited(_as_memory(model, entries, photos), np.array([*rows.values()], int))
    # An example never retrieves its own group, so with one group it would have no neighbor.
    if model.task.has_targets and len(set(changed.families.tolist())) < 2:
        raise RetaugError("The memory needs examples of two groups at least; add one first.")
    return model.reading(changed)


@dataclass(frozen=True)
class _Entry:
    shown: Content
    content_id: str
    family: int
    key: Vectors
    target: str = ""


def _rewritten(model: Pipeline[Any], entry: _Entry, edit: Edit) -> _Entry:
    """A passage's text is all that it has, so it needs a new key."""
    text = str(model.task.read(edit.target))
    origin = entry.shown.origin.removesuffix(", edited") + ", edited"
    shown = replace(entry.shown, text=text, origin=origin.removeprefix(", "))
    return replace(entry, shown=shown, key=_key(model, replace(edit, text=text)))


def _as_memory(
    model: Pipeline[Any], entries: Sequence[_Entry], photos: Mapping[str, Callable[[], bytes]]
) -> Memory:
    keys = np.array([entry.key for entry in entries], np.float32)
    keyed = Memory.of(
        model.memory.encoder,
        [entry.shown.id for entry in entries],
        keys.reshape(len(entries), model.memory.keys.shape[1]),
        contents=[entry.content_id for entry in entries],
        families=np.array([entry.family for entry in entries], np.int32),
        added=np.array([entry.shown.id.startswith(_ADDED) for entry in entries], bool),
        catalog=Listed({e.shown.id: e.shown for e in entries}, photos, model.memory.catalog),
    )
    targets = [[entry.target] for entry in entries]
    return model.reader.with_targets(keyed, targets) if entries else keyed


def _key(model: Pipeline[Any], edit: Edit) -> Vectors:
    memory = model.memory
    key = edit.key if edit.encoder == memory.encoder else _encoded(model.task, memory.encoder, edit)
    if len(key) != memory.encoder_channels:
        raise RetaugError("These edits are damaged; choose a file that was saved.")
    name = edit.id.removeprefix(_ADDED)
    return np.asarray(memory.queries(np.array([key], np.float32), [edit.text], [name])[0])


@lru_cache(maxsize=MAX_EDITS)
def _encoded(task: Task, encoder: str, edit: Edit) -> tuple[float, ...]:
    """For a model with another encoder than the one that the example was added under."""
    return tuple(encode(task, encoder, edit.photo() or edit.text).key.tolist())

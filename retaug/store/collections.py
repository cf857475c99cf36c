"""A collection is a dataset's folder of models, with all that they share.

That includes the stored features of the samples, so an input is encoded for a collection here.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, with_config

from retaug.common.errors import EncoderError, RetaugError
from retaug.common.files import SHIPPED_MODELS, workspace, write_json
from retaug.data.sets import samples
from retaug.data.text import MARKS
from retaug.store.arrays import FORMAT, Arrays, damaged, load_arrays, load_json, save_arrays
from retaug.tasks import TASKS
from retaug.tasks.task import Encoded, Task, encode

SHARED = "shared"
OWN = "own"
_ABOUT = "dataset.json"
_NAME = re.compile(rf"\w[\w{MARKS}.-]{{0,99}}")
_NAME_BYTES = 250  # of the 255 that a file's name can have


@with_config(arbitrary_types_allowed=True)
@dataclass(frozen=True)
class Collection:
    folder: Path
    task: Task
    source: str  # a public dataset's name, whose content is never stored here; or OWN
    encoder: str
    data_digest: str
    terms: str = ""
    vectors: str | None = None  # the name of the user's fastText file, if one was given
    tuned: bool = False  # whether a model's memory has tuned keys
    open_vocabulary: bool = False  # whether a model can copy any word
    sentences: bool = False  # whether a model's memory also has sentences of its reviews
    folds: int = 0  # of a small table, whose models are trained once without each
    cross_validated: bool = False  # whether those give its scores, in place of a test split
    things: bool = False  # whether a model's memory has the sentences about things

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def shared(self) -> Path:
        return self.folder / SHARED

    @property
    def words(self) -> Path:
        return self.shared / f"words{self._kind}.safetensors"

    @property
    def examples(self) -> Path:
        """A user's own data, split."""
        return self.shared / "examples.json"

    @property
    def descriptions(self) -> Path:
        return self.shared / "descriptions.json"

    @property
    def sentence_labels(self) -> Path:
        return self.shared / "sentence-labels.safetensors"

    def per_encoder(self, kind: str) -> Path:
        """A shared file that depends on the keys: the memory, its map, or the test's distances."""
        marks = {"-tuned": self.tuned, self._kind: True, "-sentences": self.sentences}
        keys = slug(Path(self.encoder).name) + "".join(mark for mark in marks if marks[mark])
        return self.shared / f"{kind}-{keys}.safetensors"

    @property
    def _kind(self) -> str:
        return ("-open" if self.open_vocabulary else "") + ("-things" if self.things else "")

    def about(self) -> dict[str, Any]:
        stored = {name: value for name, value in vars(self).items() if name != "folder"}
        return stored | {"task": self.task.name}

    def save(self) -> None:
        write_json(self.shared / _ABOUT, {"format": FORMAT, **self.about()})


_SCHEMA = TypeAdapter(Collection)


def slug(text: str) -> str:
    return re.sub(rf"[^\w{MARKS}.-]+", "-", text).strip("-.")[:60] or "data"


def checked_name(name: str) -> str:
    if len(name.encode(errors="replace")) > _NAME_BYTES:
        raise RetaugError(f"{name[:20]!r}... is too long for a name; shorten it.")
    if not _NAME.fullmatch(name) or name.lower() == SHARED:
        raise RetaugError(
            f"{name!r} cannot be a name; use letters, digits, dots and hyphens, and not {SHARED!r}."
        )
    return name


def own_models() -> Path:
    return workspace() / "models"


def roots() -> tuple[Path, Path]:
    return SHIPPED_MODELS, own_models()


def read_collection(folder: Path) -> Collection | None:
    path = folder / SHARED / _ABOUT
    try:
        return collection_at(folder.resolve(), load_json(path)) if path.is_file() else None
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error


def collection_at(folder: Path, about: dict[str, Any]) -> Collection:
    """The reverse of `Collection.about`."""
    return _SCHEMA.validate_python(about | {"folder": folder, "task": TASKS[about["task"]]})


def collections() -> dict[str, Collection]:
    """The collections by name: the shipped ones, then the user's."""
    by_name: dict[str, Collection] = {}
    for folder in (folder for root in roots() for folder in sorted(root.glob("[!.]*"))):
        try:
            collection = read_collection(folder)
        except RetaugError:  # reported when it is asked for by name; it must not hide the others
            continue
        if collection:
            by_name.setdefault(folder.name, collection)
    return by_name


def save_probe(collection: Collection) -> None:
    """Stores the key of a fixed input, by which a changed encoder is noticed."""
    probe = collection.task.encoder(collection.encoder).probe()
    save_arrays(collection.per_encoder("probe"), {"key": probe})


def save_samples(collection: Collection) -> None:
    """Stores the samples' features, so that the first page needs no large download."""
    task = collection.task
    prepared = [task.for_encoder(task.read(samples.sample(name))) for name in task.samples]
    features = task.encoder(collection.encoder).encode(prepared)
    by_id = dict(zip(map(task.content_id, prepared), features, strict=True))
    save_arrays(collection.per_encoder("samples"), by_id)


def encode_input(collection: Collection, source: Any) -> Encoded:
    stored = _read(collection.per_encoder("samples"))
    encoded = encode(collection.task, collection.encoder, source, stored)
    if encoded.content_id not in stored:
        _check_probe(collection)
    return encoded


def is_stored(collection: Collection, source: Any) -> bool:
    stored = _read(collection.per_encoder("samples"))
    task = collection.task
    return bool(stored) and task.content_id(task.read(source)) in stored


@lru_cache(maxsize=32)
def _check_probe(collection: Collection) -> None:
    if (stored := _read(collection.per_encoder("probe")).get("key")) is None:
        return
    now = collection.task.encoder(collection.encoder).probe()
    if now.shape != stored.shape or np.linalg.norm(now - stored) > 0.02 * np.linalg.norm(stored):
        raise EncoderError(
            f"{collection.encoder} no longer gives the keys that the memory of {collection.name} "
            "was built with; restore that encoder, or train the models again."
        )


def _read(path: Path) -> Arrays:
    return _loaded(path, path.stat().st_mtime_ns) if path.is_file() else {}


@lru_cache(maxsize=16)
def _loaded(path: Path, _changed: int) -> Arrays:
    return load_arrays(path)[0]

"""Memories that a user saved by name. They hold examples, not keys, and so fit any encoder."""

import shutil
from dataclasses import astuple, replace
from functools import lru_cache
from pathlib import Path

from retaug.data.dataset import Example
from retaug.data.formats.archives import is_inside
from retaug.data.formats.intake import Intake
from retaug.data.formats.photos import read_photo, squash
from retaug.data.sets.public import PUBLIC
from retaug.errors import RetaugError
from retaug.files import atomic, write_json
from retaug.folders import workspace
from retaug.store.arrays import FORMAT, damaged, load_json
from retaug.store.collections import checked_name
from retaug.tasks import TASKS
from retaug.tasks.task import Task

_FILE = "memory.json"


def names(task: Task | None = None) -> list[str]:
    paths = sorted(folder("any").parent.glob(f"[!.]*/{_FILE}"))
    return [
        path.parent.name
        for path in paths
        if not task or _task(path, path.stat().st_mtime_ns) in (task.name, None)
    ]


@lru_cache(maxsize=256)
def _task(path: Path, _changed: int) -> str | None:
    """None for a damaged one, which is listed so that loading it can say so."""
    try:
        return str(load_json(path)["task"])
    except (RetaugError, KeyError):
        return None


def folder(name: str) -> Path:
    return workspace() / "memories" / checked_name(name)


def save(name: str, intake: Intake) -> None:
    """Photos go along as the encoder sees them, losslessly."""
    if name in names():
        raise RetaugError(
            f"A memory is saved as {name!r} already; delete it, or choose another name."
        )
    if any(name in (dataset, *public.parts) for dataset, public in PUBLIC.items()):
        raise RetaugError(f"{name} is the name of a shipped memory; choose another.")
    if not intake.examples:
        raise RetaugError("That memory has no entry; give it a sentence or an example.")
    with atomic(folder(name)) as draft:
        for example in intake.examples if intake.photos else ():
            (path := draft / "photos" / example.input).parent.mkdir(parents=True, exist_ok=True)
            squash(read_photo(Path(intake.photos or "", example.input))).save(path, "PNG")
        examples = [astuple(example) for example in intake.examples]
        write_json(draft / _FILE, {"format": FORMAT, "task": intake.task, "examples": examples})


def load(name: str) -> Intake:
    content, photos = load_json(path := folder(name) / _FILE), folder(name) / "photos"
    try:
        examples = [replace(Example(*row), targets=tuple(row[2])) for row in content["examples"]]
        intake = Intake(TASKS[content["task"]].name, examples)
    except (KeyError, TypeError, IndexError) as error:
        raise damaged(path) from error
    if photos.is_dir() and not all(is_inside(example.input) for example in examples):
        raise damaged(path)
    return replace(intake, photos=photos if photos.is_dir() else None)


def delete(name: str) -> None:
    if name not in names():
        raise RetaugError(f"No memory is saved as {name!r}; list them with: retaug memory")
    shutil.rmtree(folder(name))

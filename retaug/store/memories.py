"""Memories that a user saved by name. They hold examples, not keys, and so fit any encoder."""

import shutil
from collections.abc import Iterable
from dataclasses import astuple, replace
from functools import lru_cache
from pathlib import Path
from typing import cast

from retaug.common.errors import RetaugError
from retaug.common.files import atomic, workspace, write_json
from retaug.data.dataset import Example
from retaug.data.formats.archives import is_inside
from retaug.data.formats.frames import TableLike, as_place, holds_rows
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.photos import read_photo, squash
from retaug.data.formats.tables import TableOptions
from retaug.data.sets.public import is_shipped_memory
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
    """A saved memory's task. None for a damaged one, which is listed so that loading can say so."""
    try:
        return str(load_json(path)["task"])
    except (RetaugError, KeyError):
        return None


def folder(name: str) -> Path:
    return workspace() / "memories" / checked_name(name)


def save(name: str, parsed: ParsedDataset) -> None:
    """Saves a memory. Its photos go along as the encoder sees them, losslessly."""
    if name in names():
        raise RetaugError(
            f"A memory is saved as {name!r} already; delete it, or choose another name."
        )
    if is_shipped_memory(name):
        raise RetaugError(f"{name} is the name of a shipped memory; choose another.")
    if not parsed.examples:
        raise RetaugError("That memory has no entry; give it a sentence or an example.")
    TASKS[parsed.task].check_memory(parsed.examples)
    with atomic(folder(name)) as draft:
        for example in parsed.examples if parsed.photos else ():
            (path := draft / "photos" / example.input).parent.mkdir(parents=True, exist_ok=True)
            squash(read_photo(Path(parsed.photos or "", example.input))).save(path, "PNG")
        examples = [astuple(example) for example in parsed.examples]
        write_json(draft / _FILE, {"format": FORMAT, "task": parsed.task, "examples": examples})


def load(name: str) -> ParsedDataset:
    content = load_json(path := folder(name) / _FILE)
    photos = folder(name) / "photos"
    try:
        examples = [replace(Example(*row), targets=tuple(row[2])) for row in content["examples"]]
        parsed = ParsedDataset(TASKS[content["task"]].name, examples)
    except (KeyError, TypeError, IndexError) as error:
        raise damaged(path) from error
    if photos.is_dir() and not all(is_inside(example.input) for example in examples):
        raise damaged(path)
    return replace(parsed, photos=photos if photos.is_dir() else None)


def read(source: TableLike, task: Task, table: TableOptions | None = None) -> ParsedDataset:
    """A memory for that task: from a list of texts, a table, a file or folder, or a saved one."""
    if holds_rows(source):
        source = as_place(source, task.columns)
    if not isinstance(source, str | Path):
        return task.parse_texts(cast(Iterable[str], source))
    is_saved = source in names()
    if not Path(source).exists():
        if is_saved:
            return load(str(source))
        raise RetaugError(
            f"This model has no memory {str(source)[:80]!r}; give a file, a folder or a saved one."
        )
    parsed = task.parse_memory(Path(source), table or TableOptions())
    if is_saved:
        parsed.notes.append(f"{source} was read from this folder, not from the saved memory.")
    return parsed


def delete(name: str) -> None:
    if name not in names():
        raise RetaugError(f"No memory is saved as {name!r}; list them with: retaug memory")
    shutil.rmtree(folder(name))

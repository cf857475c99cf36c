"""Where things live on disk, and writes that a kill or a full disk cannot leave half done."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import BaseFileLock, FileLock

from retaug.common.errors import RetaugError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the app and the checkpoints inside the package; a clone has them beside it.
APP_ROOT = _PACKAGE / "_bundle" if (_PACKAGE / "_bundle").is_dir() else _PACKAGE.parent
SHIPPED_MODELS = APP_ROOT / "checkpoints"
OPENING_EXAMPLE = SHIPPED_MODELS / "opening.json"  # the stored answers on the Start page


def data_folder() -> Path:
    """The folder of the datasets, which may be read-only."""
    return _chosen("RETAUG_DATA") or _default_data_folder()


def workspace() -> Path:
    """The folder of the user's models, memory edits and cached features."""
    return _chosen("RETAUG_HOME") or platformdirs.user_data_path("retaug")


def _chosen(variable: str) -> Path | None:
    return Path(value).expanduser() if (value := os.environ.get(variable)) else None


def _default_data_folder() -> Path:
    """Where the datasets lie if RETAUG_DATA is not set: in the user's cache folder.

    On Windows that folder is the workspace's `cache`, which is safe to delete. So the datasets lie
    beside it there, and any that are inside it are moved out.
    """
    cached = platformdirs.user_cache_path("retaug") / "data"
    beside = platformdirs.user_data_path("retaug") / "data"
    if not cached.is_relative_to(beside.parent):
        return cached
    if cached.is_dir() and not beside.exists():
        with suppress(OSError):  # another program has one of its files open
            cached.rename(beside)
    return cached if cached.is_dir() and not beside.exists() else beside


_DRAFT = ".retaug-draft-"
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a draft path, for a file or a folder, that becomes `path` if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _sweep(path.parent)
        drafts = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=path.parent))
        try:
            yield drafts / path.name
            (drafts / path.name).replace(path)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
    except OSError as error:
        raise RetaugError(
            f"Cannot write {path} ({error.strerror or error}); free some space or choose "
            "another folder."
        ) from error


def write_json(path: Path, content: object) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", "utf-8")


def lock(path: Path) -> BaseFileLock:
    """Keeps two processes from making `path` at once. The system frees it if its holder dies."""
    return FileLock(workspace() / "runs" / f"{digest(str(path.resolve()))}.lock")


def digest(*parts: str | bytes | Path) -> str:
    """Twelve hex digits that stand for the content. A path stands for its file's bytes."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                hashlib.file_digest(file, lambda: hashed)
        else:
            hashed.update(part.encode(errors="replace") if isinstance(part, str) else part)
        hashed.update(b"\0")
    return hashed.hexdigest()[:12]


def _sweep(folder: Path) -> None:
    """Removes the drafts that killed processes left."""
    for drafts in folder.glob(f"{_DRAFT}*"):
        with suppress(FileNotFoundError):  # another writer has just finished
            if time.time() - drafts.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(drafts, ignore_errors=True)

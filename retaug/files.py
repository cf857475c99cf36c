"""Private. Writes that a kill or a full disk cannot leave half done, and content digests."""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

from retaug.errors import RetaugError
from retaug.folders import workspace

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

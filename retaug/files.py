"""Private. Writes that a kill or a full disk cannot leave half done, and content digests."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock

from retaug.errors import RetaugError
from retaug.folders import workspace


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a draft path, for a file or a folder, that becomes `path` if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        drafts = Path(tempfile.mkdtemp(prefix=".draft-", dir=path.parent))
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


def digest(*parts: str | bytes) -> str:
    """Twelve hex digits that stand for the content."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.encode(errors="replace") if isinstance(part, str) else part)
        hashed.update(b"\0")
    return hashed.hexdigest()[:12]

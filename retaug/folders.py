"""Private. Where things live: what ships, the datasets, and the user's own work."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the app and the checkpoints inside the package; a clone has them beside it.
APP_ROOT = _PACKAGE / "_bundle" if (_PACKAGE / "_bundle").is_dir() else _PACKAGE.parent
SHIPPED_MODELS = APP_ROOT / "checkpoints"


def data_folder() -> Path:
    """Datasets. May be read-only."""
    return _chosen("RETAUG_DATA") or _default_data_folder()


def workspace() -> Path:
    """The user's models, memory edits and cached features."""
    return _chosen("RETAUG_HOME") or platformdirs.user_data_path("retaug")


def _chosen(variable: str) -> Path | None:
    return Path(value).expanduser() if (value := os.environ.get(variable)) else None


def _default_data_folder() -> Path:
    """On Windows the user's cache folder is the workspace's `cache`, which is safe to delete. So
    the datasets lie beside it there, and any that are inside it are moved out."""
    cached = platformdirs.user_cache_path("retaug") / "data"
    beside = platformdirs.user_data_path("retaug") / "data"
    if not cached.is_relative_to(beside.parent):
        return cached
    if cached.is_dir() and not beside.exists():
        with suppress(OSError):  # another program has one of its files open
            cached.rename(beside)
    return cached if cached.is_dir() and not beside.exists() else beside

"""Private. Where things live: what ships, the datasets, and the user's own work."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the app and the checkpoints inside the package; a clone has them beside it.
APP_ROOT = _PACKAGE / "_bundle" if (_PACKAGE / "_bundle").is_dir() else _PACKAGE.parent
SHIPPED_MODELS = APP_ROOT / "checkpoints"


def data_folder() -> Path:
    """Datasets. May be read-only."""
    return _chosen("RETAUG_DATA", platformdirs.user_cache_path("retaug") / "data")


def workspace() -> Path:
    """The user's models, memory edits and cached features."""
    return _chosen("RETAUG_HOME", platformdirs.user_data_path("retaug"))


def _chosen(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()

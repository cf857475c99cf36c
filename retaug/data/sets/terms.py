"""Whether the terms of Flickr8k and COCO were accepted. Until then, no photo is downloaded."""

from contextvars import ContextVar
from pathlib import Path

from retaug.files import write_json
from retaug.folders import workspace

# The app sets it while it draws a page for a visitor, who is not bound by what the owner accepted.
by_visitor: ContextVar[bool | None] = ContextVar("by_visitor", default=None)


def accept() -> None:
    write_json(_path(), {"photos": True})


def accepted() -> bool:
    return _path().is_file() if (visitor := by_visitor.get()) is None else visitor


def withheld() -> bool:
    """From a visitor who has not accepted them, even what is on disk is held back."""
    return by_visitor.get() is False


def _path() -> Path:
    return workspace() / "accepted-terms.json"

"""Unpacks a user's zip: only into its own folder, and only up to a stated size."""

import hashlib
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from retaug.errors import RetaugError
from retaug.files import atomic, lock
from retaug.folders import workspace

MAX_UNPACKED_BYTES = 5_000_000_000
MAX_MEMBERS = 200_000


def check_unpacked_size(archive: zipfile.ZipFile, name: str, limit: int) -> None:
    """The stated sizes can be trusted: zipfile never reads a member past its own."""
    members = archive.infolist()
    if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > limit:
        raise RetaugError(
            f"{name} unpacks to more than {limit / 10**9:g} GB or {MAX_MEMBERS:,} files; "
            "use a smaller one, or an unpacked folder."
        )


def unpack(path: Path, folder: Path | None = None) -> Path:
    """The folder that holds the zip's files: by default one in the workspace, named by content."""
    if folder is None:
        with path.open("rb") as file:
            folder = workspace() / "unpacked" / hashlib.file_digest(file, "sha256").hexdigest()[:12]
    with lock(folder):
        if not folder.is_dir():
            _extract(path, folder)
    return folder


def _extract(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive, atomic(folder) as draft:
            check_unpacked_size(archive, path.name, MAX_UNPACKED_BYTES)
            for name in archive.namelist():
                if not is_inside(name):
                    raise RetaugError(f"{path.name} holds a path that leaves its folder: {name!r}.")
            draft.mkdir()
            archive.extractall(draft)
    except UnicodeError as error:
        raise RetaugError(f"{path.name} has names that are not UTF-8; zip it again.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise RetaugError(f"{path.name} is damaged or has a password; zip it again.") from error


def is_inside(name: str) -> bool:
    """Whether a relative path stays in its folder, on any system."""
    path = PureWindowsPath(name)
    return not path.anchor and ".." not in path.parts


def visible_files(folder: Path) -> list[Path]:
    """Every file below, without the litter that operating systems leave."""
    litter = ("__macosx", "thumbs.db", "desktop.ini")
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(
            part.startswith(".") or part.lower() in litter
            for part in path.relative_to(folder).parts
        )
    )

"""Unpacks a user's zip or tar file: only into its own folder, and only up to a stated size."""

import bz2
import gzip
import hashlib
import lzma
import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse, islice
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from retaug.errors import RetaugError
from retaug.files import atomic, lock
from retaug.folders import workspace

MAX_UNPACKED_BYTES = 5_000_000_000
MAX_MEMBERS = 200_000
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", *_COMPRESSED)
_LITTER = re.compile(  # what systems and file servers leave
    r"(\.|~\$|[@#$](eadir|recycle|recently|snapshot|_)).*|__macosx|thumbs\.db|desktop\.ini", re.I
)
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)
_UTF8_FLAG = 0x800

_Member = tuple[str, int, IO[bytes] | None]  # name, size and, unless it is a folder, content


def ending(path: Path) -> str:
    """That of the content, in lower case: .csv for t.CSV.gz."""
    inner = Path(path.stem).suffix if path.suffix.lower() in _COMPRESSED else ""
    return (inner or path.suffix).lower()


def is_archive(path: Path) -> bool:
    return path.is_file() and ending(path) in _SUFFIXES


def read_bytes(path: Path, most: int) -> bytes:
    """Decompressed if the file's name says so. It stops soon after `most` of them."""
    try:
        with _COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
            return b"".join(islice(iter(lambda: file.read(2**20), b""), most // 2**20 + 1))
    except (OSError, *_DAMAGE) as error:
        cause = getattr(error, "strerror", None) or "it is damaged"
        raise RetaugError(f"{path.name} cannot be read ({cause}); check the file.") from error


def check_unpacked_size(name: str, members: int, size: int, limit: int) -> None:
    """The stated sizes can be trusted: no member is read past its own."""
    if members > MAX_MEMBERS or size > limit:
        raise RetaugError(
            f"{name} unpacks to more than {limit / 10**9:g} GB or {MAX_MEMBERS:,} files; "
            "use a smaller one, or an unpacked folder."
        )


def unpack(path: Path, folder: Path | None = None) -> Path:
    """The folder that holds its files: by default one in the workspace, named by content."""
    if folder is None:
        with path.open("rb") as file:
            folder = workspace() / "unpacked" / hashlib.file_digest(file, "sha256").hexdigest()[:12]
    with lock(folder):
        if not folder.is_dir():
            try:
                _extract(path, folder)
            except _DAMAGE as error:
                raise RetaugError(
                    f"{path.name} is damaged, has a password, or is no zip or tar file; unpack "
                    "it, or zip it again."
                ) from error
    return folder


def _extract(path: Path, folder: Path) -> None:
    members, total = _zipped if path.suffix.lower() == ".zip" else _tarred, 0
    with atomic(folder) as draft:
        draft.mkdir()
        for count, (name, size, content) in enumerate(members(path), 1):
            check_unpacked_size(path.name, count, total := total + size, MAX_UNPACKED_BYTES)
            if not is_inside(name):
                raise RetaugError(f"{path.name} holds a path that leaves its folder: {name!r}.")
            if content:
                target = draft.joinpath(*PureWindowsPath(name).parts)  # parted at either slash
                target.parent.mkdir(parents=True, exist_ok=True)
                with content, target.open("wb") as file:
                    shutil.copyfileobj(content, file)


def _zipped(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        sizes = [member.file_size for member in archive.infolist()]
        check_unpacked_size(path.name, len(sizes), sum(sizes), MAX_UNPACKED_BYTES)
        for member in archive.infolist():
            name = member.filename
            if not member.flag_bits & _UTF8_FLAG:
                with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
                    name = name.encode("cp437").decode()
            is_folder = name.endswith(("/", "\\"))
            yield name, member.file_size, None if is_folder else archive.open(member)


def _tarred(path: Path) -> Iterator[_Member]:
    with tarfile.open(path, encoding="utf-8") as archive:
        for member in archive:
            if not (member.isfile() or member.isdir()):
                raise RetaugError(
                    f"{path.name} holds a link, {member.name!r}; pack the file itself."
                )
            yield member.name, member.size, archive.extractfile(member)


def is_inside(name: str) -> bool:
    """Whether a relative path stays in its folder, on any system."""
    path = PureWindowsPath(name)
    return not any(part == ".." or PureWindowsPath(part).anchor for part in path.parts)


def visible_files(folder: Path) -> list[Path]:
    """Every file below, linked folders included, without the litter that systems leave."""
    files, visited = list[Path](), set(folder.resolve().parents)
    for root, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(root).resolve()) in visited:  # a link can lead in a circle
            folders.clear()
            continue
        visited.add(real)
        links_last = sorted(folders, key=lambda name: (Path(root, name).is_symlink(), name))
        folders[:] = filterfalse(_LITTER.fullmatch, links_last)
        files += (Path(root, name) for name in names if not _LITTER.fullmatch(name))
    return sorted(filter(Path.is_file, files))

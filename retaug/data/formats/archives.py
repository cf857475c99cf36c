"""A user's folders and archives: lists their files, and unpacks a zip or a tar file safely.

An archive is unpacked only into its own folder, and is measured before anything is written.
"""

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
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, filterfalse, islice
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from retaug.common.errors import RetaugError
from retaug.common.files import atomic, lock, workspace

MAX_UNPACKED_BYTES = 5_000_000_000
MAX_MEMBERS = 200_000
MAX_TEXT_BYTES = 1_000_000_000  # of all the texts and tables in one folder or archive
_TEXT_SUFFIXES = (
    ".txt", ".text", ".md", ".markdown", ".rst", ".html", ".htm", ".java", ".caption", ".token",
    ".csv", ".tsv", ".json", ".jsonl", ".ndjson", "",
)  # fmt: skip
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", *_COMPRESSED)
_SYSTEM_FILE = re.compile(  # what systems and file servers leave
    r"(\.|~\$|[@#$](eadir|recycle|recently|snapshot|_)).*|__macosx|thumbs\.db|desktop\.ini", re.I
)
_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
)
_UTF8_FLAG = 0x800
_BLOCK = 2**20  # bytes that are read at once

_Member = tuple[str, IO[bytes] | None]  # name and, unless it is a folder, content


def ending(path: Path) -> str:
    """The suffix of a file's content, in lower case: .csv for t.CSV.gz."""
    inner = Path(path.stem).suffix if path.suffix.lower() in _COMPRESSED else ""
    return (inner or path.suffix).lower()


def is_archive(path: Path) -> bool:
    return path.is_file() and ending(path) in _ARCHIVE_SUFFIXES


def read_bytes(path: Path, most: int) -> bytes:
    """A file's content, decompressed if its name says so. It stops soon after `most` bytes."""
    opener = _COMPRESSED.get(path.suffix.lower(), open)
    try:
        with opener(path, "rb") as file:
            blocks = iter(lambda: file.read(_BLOCK), b"")
            return b"".join(islice(blocks, most // _BLOCK + 1))
    except (OSError, *_DAMAGE_ERRORS) as error:
        cause = getattr(error, "strerror", None) or "it is damaged"
        raise RetaugError(f"{path.name} cannot be read ({cause}); check the file.") from error


def check_unpacked_size(name: str, members: int, size: int, limit: int) -> None:
    """Refuses an archive by the sizes that it states. No member is read past its stated size."""
    if members > MAX_MEMBERS or size > limit:
        raise RetaugError(
            f"{name} unpacks to more than {limit / 10**9:g} GB or {MAX_MEMBERS:,} files; "
            "use a smaller one, or an unpacked folder."
        )


def _check_text_size(name: str, sizes: Iterable[int]) -> None:
    """Refuses too much text before any is read, and as soon as the sizes add up to it."""
    if any(total > MAX_TEXT_BYTES for total in accumulate(sizes)):
        raise RetaugError(
            f"{name} holds more than {MAX_TEXT_BYTES / 10**9:g} GB of text; split it up."
        )


def _is_text(member: str) -> bool:
    return PureWindowsPath(member).suffix.lower() in _TEXT_SUFFIXES


def checked_files(folder: Path) -> list[Path]:
    """The visible files of a folder whose texts will all be held in memory."""
    files = visible_files(folder)
    texts = (file for file in files if ending(file) in _TEXT_SUFFIXES)
    _check_text_size(folder.name, map(_content_size, texts))
    return files


def _content_size(path: Path) -> int:
    """A file's bytes. A compressed one is read through, but no further than the limit."""
    if path.suffix.lower() not in _COMPRESSED:
        return path.stat().st_size
    size = 0
    with suppress(OSError, *_DAMAGE_ERRORS), _COMPRESSED[path.suffix.lower()](path, "rb") as file:
        while size <= MAX_TEXT_BYTES and (block := file.read(_BLOCK)):
            size += len(block)
    return size


def unpack(path: Path, folder: Path | None = None) -> Path:
    """The folder with an archive's files: by default one in the workspace, named by content."""
    if folder is None:
        with path.open("rb") as file:
            folder = workspace() / "unpacked" / hashlib.file_digest(file, "sha256").hexdigest()[:12]
    with lock(folder):
        if not folder.is_dir():
            try:
                _extract(path, folder)
            except _DAMAGE_ERRORS as error:
                raise RetaugError(
                    f"{path.name} is damaged, has a password, or is no zip or tar file; unpack "
                    "it, or zip it again."
                ) from error
    return folder


def _extract(path: Path, folder: Path) -> None:
    members = _zipped if path.suffix.lower() == ".zip" else _tarred
    with atomic(folder) as draft:
        draft.mkdir()
        for name, content in members(path):
            if not is_inside(name):
                raise RetaugError(f"{path.name} holds a path that leaves its folder: {name!r}.")
            if content:
                target = draft.joinpath(*PureWindowsPath(name).parts)  # parted at either slash
                target.parent.mkdir(parents=True, exist_ok=True)
                with content, target.open("wb") as file:
                    shutil.copyfileobj(content, file)


def _zipped(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        size = sum(member.file_size for member in members)
        check_unpacked_size(path.name, len(members), size, MAX_UNPACKED_BYTES)
        texts = (member for member in members if _is_text(member.filename))
        _check_text_size(path.name, (member.file_size for member in texts))
        for member in members:
            name = member.filename
            if not member.flag_bits & _UTF8_FLAG:
                with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
                    name = name.encode("cp437").decode()
            is_folder = name.endswith(("/", "\\"))
            yield name, None if is_folder else archive.open(member)


def _tarred(path: Path) -> Iterator[_Member]:
    with tarfile.open(path, encoding="utf-8") as archive:
        _check_text_size(path.name, _text_sizes(archive, path.name))
        for member in archive:
            if not (member.isfile() or member.isdir()):
                raise RetaugError(
                    f"{path.name} holds a link, {member.name!r}; pack the file itself."
                )
            yield member.name, archive.extractfile(member)


def _text_sizes(archive: tarfile.TarFile, name: str) -> Iterator[int]:
    """The size of each text. A tar file has no index, so all members are counted on the way."""
    total = 0
    for count, member in enumerate(archive, 1):
        total += member.size
        check_unpacked_size(name, count, total, MAX_UNPACKED_BYTES)
        if _is_text(member.name):
            yield member.size


def is_inside(name: str) -> bool:
    """Whether a relative path stays in its folder, on any system."""
    path = PureWindowsPath(name)
    return not any(part == ".." or PureWindowsPath(part).anchor for part in path.parts)


def visible_files(folder: Path) -> list[Path]:
    """Every file below a folder, linked folders included, but for those that systems leave."""
    files: list[Path] = []
    visited = set(folder.resolve().parents)
    for root, folders, names in os.walk(folder, followlinks=True):
        real_root = Path(root).resolve()
        if real_root in visited:  # a link can lead in a circle
            folders.clear()
            continue
        visited.add(real_root)
        links_last = sorted(folders, key=lambda name: (Path(root, name).is_symlink(), name))
        folders[:] = filterfalse(_SYSTEM_FILE.fullmatch, links_last)
        files += (Path(root, name) for name in filterfalse(_SYSTEM_FILE.fullmatch, names))
    return sorted(filter(Path.is_file, files))

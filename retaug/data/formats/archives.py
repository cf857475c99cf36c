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
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse, islice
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
_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", *_COMPRESSED)
_LITTER = re.compile(  # what systems and file servers leave
    r"(\.|~\$|[@#$](eadir|recycle|recently|snapshot|_)).*|__macosx|thumbs\.db|desktop\.ini", re.I
)
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)
_UTF8_FLAG = 0x800

_Member = tuple[str, IO[bytes] | None]  # name and, unless it is a folder, content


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


def check_text_size(name: str, sizes: Iterable[tuple[str, int]]) -> None:
    """Refuses too much text before any is read. `sizes` has each file's name and its bytes."""
    total = 0
    for file, size in sizes:
        if PureWindowsPath(file).suffix.lower() in _TEXT_SUFFIXES:
            total += size
        if total > MAX_TEXT_BYTES:
            raise RetaugError(
                f"{name} holds more than {MAX_TEXT_BYTES / 10**9:g} GB of text; split it up."
            )


def checked_files(folder: Path) -> list[Path]:
    """The visible files of a folder whose texts will all be held in memory."""
    files = visible_files(folder)
    texts = (file for file in files if ending(file) in _TEXT_SUFFIXES)
    check_text_size(folder.name, ((f"text{ending(file)}", _content_size(file)) for file in texts))
    return files


def _content_size(path: Path) -> int:
    """A file's bytes. A compressed one is read through, but no further than the limit."""
    if path.suffix.lower() not in _COMPRESSED:
        return path.stat().st_size
    size = 0
    with suppress(OSError, *_DAMAGE), _COMPRESSED[path.suffix.lower()](path, "rb") as file:
        while size <= MAX_TEXT_BYTES and (block := file.read(2**20)):
            size += len(block)
    return size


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
        sizes = [member.file_size for member in archive.infolist()]
        check_unpacked_size(path.name, len(sizes), sum(sizes), MAX_UNPACKED_BYTES)
        check_text_size(path.name, zip(archive.namelist(), sizes, strict=True))
        for member in archive.infolist():
            name = member.filename
            if not member.flag_bits & _UTF8_FLAG:
                with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
                    name = name.encode("cp437").decode()
            is_folder = name.endswith(("/", "\\"))
            yield name, None if is_folder else archive.open(member)


def _tarred(path: Path) -> Iterator[_Member]:
    with tarfile.open(path, encoding="utf-8") as archive:
        check_text_size(path.name, _stated_sizes(archive, path.name))
        for member in archive:
            if not (member.isfile() or member.isdir()):
                raise RetaugError(
                    f"{path.name} holds a link, {member.name!r}; pack the file itself."
                )
            yield member.name, archive.extractfile(member)


def _stated_sizes(archive: tarfile.TarFile, name: str) -> Iterator[tuple[str, int]]:
    """Each member's name and size, which a tar file states before the member's content."""
    total = 0
    for count, member in enumerate(archive, 1):
        total += member.size
        check_unpacked_size(name, count, total, MAX_UNPACKED_BYTES)
        yield member.name, member.size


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

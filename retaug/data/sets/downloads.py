"""Downloads: whole files with a checksum, single photos, and members of a remote zip.

It also keeps whether the photos' terms were accepted. Until then, no photo is downloaded.
"""

import ssl
import zipfile
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.common.files import atomic, lock, workspace, write_json
from retaug.common.progress import console
from retaug.data.formats.photos import read_photo

# The app sets it while it draws a page for a visitor, who is not bound by what the owner accepted.
by_visitor: ContextVar[bool | None] = ContextVar("by_visitor", default=None)


def accept() -> None:
    write_json(_acceptance_file(), {"photos": True})


def accepted() -> bool:
    visitor_accepted = by_visitor.get()
    return _acceptance_file().is_file() if visitor_accepted is None else visitor_accepted


def withheld() -> bool:
    """Whether even the photos on disk are held back, from a visitor who has not accepted."""
    return by_visitor.get() is False


def _acceptance_file() -> Path:
    return workspace() / "accepted-terms.json"


TIMEOUT_SECONDS = 30.0
_MOST_PHOTO_BYTES = 20_000_000


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str  # "algorithm:hex"

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def fetch(download: Download, folder: Path) -> Path:
    """The downloaded file in `folder`. A progress bar shows while it comes."""
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(not console.quiet, 2**16, timeout=TIMEOUT_SECONDS)
    path = folder / download.name
    with lock(path):
        if path.is_file():
            return path
        with atomic(path) as draft:
            try:
                pooch.retrieve(
                    download.url, download.checksum, draft.name, draft.parent, downloader=downloader
                )
            except requests.RequestException as error:
                raise _failed(download.url, getattr(error.response, "status_code", None)) from error
            except ValueError as error:
                raise RetaugError(
                    f"{download.name} arrived with the wrong checksum and was discarded; try again."
                ) from error
            draft.chmod(0o644)  # it was made private, but a lab may share its data folder
    return path


def fetch_bytes(url: str) -> bytes:
    import requests
    from urllib3.exceptions import HTTPError

    try:
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            content = response.raw.read(_MOST_PHOTO_BYTES, decode_content=True)
            return bytes(content + response.raw.read(1))  # which notices a body that was cut off
    except (requests.RequestException, HTTPError) as error:
        answer = getattr(error, "response", None)
        raise _failed(url, getattr(answer, "status_code", None)) from error


def fetch_member(download: Download, member: str) -> bytes:
    """Reads one file out of a remote zip. The zip's own CRC is its checksum."""
    import aiohttp

    try:
        return _remote_zip(download.url).read(member)
    except (aiohttp.ClientError, OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        status = getattr(error.__cause__ or error, "status", None)
        raise _failed(download.url, status) from error


def kept_photo(name: str, download: Callable[[], bytes]) -> bytes:
    """A photo that is downloaded once, into the workspace, as the data folder may be read-only."""
    path = workspace() / "cache" / "photos" / name
    if not path.is_file():
        content = download()
        read_photo(content, f"The download of {name}")  # a portal's page is not kept
        with atomic(path) as draft:
            draft.write_bytes(content)
    return path.read_bytes()


@cache
def _remote_zip(url: str) -> zipfile.ZipFile:
    import aiohttp
    import certifi
    import fsspec

    settings = {"timeout": aiohttp.ClientTimeout(total=TIMEOUT_SECONDS), "trust_env": True}
    trusted = ssl.create_default_context()
    trusted.load_verify_locations(certifi.where())
    remote = fsspec.filesystem("http", client_kwargs=settings, ssl=trusted)
    return zipfile.ZipFile(remote.open(url, block_size=2**18))


def _failed(url: str, status: int | None) -> RetaugError:
    if status:
        return RetaugError(f"Cannot download {url}: its server answers with error {status}.")
    return RetaugError(f"Cannot download {url}; check the network and try again.")

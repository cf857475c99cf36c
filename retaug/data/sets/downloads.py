"""Fetches whole files with a checksum, and single members of a remote zip by HTTP range."""

import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from retaug.errors import RetaugError
from retaug.files import atomic

TIMEOUT_SECONDS = 30.0


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str  # "algorithm:hex"

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def fetch(download: Download, folder: Path) -> Path:
    """Downloads into `folder`, with a progress bar, unless the file is there already."""
    import pooch
    import requests

    path = folder / download.name
    if path.is_file():
        return path
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)
    with atomic(path) as draft:
        try:
            pooch.retrieve(
                download.url, download.checksum, draft.name, draft.parent, downloader=downloader
            )
        except requests.RequestException as error:
            raise _unreachable(download) from error
        except ValueError as error:
            raise RetaugError(
                f"{download.name} arrived with the wrong checksum and was discarded; try again."
            ) from error
    return path


def fetch_member(download: Download, member: str) -> bytes:
    """Reads one file out of a remote zip. The zip's own CRC is its checksum."""
    import aiohttp

    try:
        return _remote_zip(download.url).read(member)
    except (aiohttp.ClientError, OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise _unreachable(download) from error


@cache
def _remote_zip(url: str) -> zipfile.ZipFile:
    import aiohttp
    import fsspec

    settings = {"timeout": aiohttp.ClientTimeout(total=TIMEOUT_SECONDS), "trust_env": True}
    remote = fsspec.filesystem("http", client_kwargs=settings)
    return zipfile.ZipFile(remote.open(url, block_size=2**18))


def _unreachable(download: Download) -> RetaugError:
    return RetaugError(f"Cannot download {download.url}; check the network and try again.")

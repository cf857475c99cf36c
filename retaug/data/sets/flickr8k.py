"""Reads Flickr8k from the publisher's zips, from their unpacked form, or from Kaggle's copy."""

import csv
import io
import json
import zipfile
from collections import defaultdict
from functools import cached_property, lru_cache
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.common.files import data_folder, workspace, write_json
from retaug.data.dataset import Dataset, Example
from retaug.data.sets import downloads
from retaug.data.sets.downloads import Download, fetch, fetch_member, kept_photo

TERMS = (
    "Flickr8k: Hodosh, Young and Hockenmaier, JAIR 47 (2013). The photos belong to their "
    "photographers and are offered for non-commercial research and education."
)
_RELEASE = "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k"
CAPTIONS = Download(f"{_RELEASE}/Flickr8k_text.zip", "md5:bf6c1abcb8e4a833b7f922104de18627")
PHOTOS = Download(f"{_RELEASE}/Flickr8k_Dataset.zip", "md5:f18a1e2920de5bd84dae7cf08ec78978")
_IN_ZIP = "Flicker8k_Dataset"  # the publisher's spelling
_PHOTO_FOLDERS = (_IN_ZIP, f"Flickr8k_Dataset/{_IN_ZIP}", "Images", "images")


class Copy:
    """One folder that holds Flickr8k's captions, and perhaps its photos."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def examples(self) -> dict[str, Example]:
        """The examples by their photo's name; empty if the folder has none."""
        if text := self._text("Flickr8k.token.txt"):
            rows = [line.split("\t", 1) for line in text.splitlines()]
        else:
            rows = list(csv.reader(io.StringIO(self._text("captions.txt"))))[1:]
        captions = defaultdict(list)
        for name, *parts in filter(None, rows):
            captions[name.partition("#")[0]].append(",".join(parts).strip())
        return {name: Example(name, name, tuple(texts)) for name, texts in captions.items()}

    def split(self, name: str) -> list[Example]:
        """The examples of train, dev or test. Kaggle's copy has no split files, and gives none."""
        photos = self._text(f"Flickr_8k.{name}Images.txt").split()
        return [self.examples[photo] for photo in photos]

    def has_all_photos(self) -> bool:
        places = (PHOTOS.name, *_PHOTO_FOLDERS)
        return any((self.folder / place).exists() for place in places)

    def photo_bytes(self, name: str) -> bytes:
        """A photo from disk if it is there; else from the publisher's zip, and then kept."""
        if name not in self.examples or Path(name).name != name:
            raise RetaugError(f"Flickr8k has no photo {name}; choose one of its file names.")
        kept = data_folder() / "flickr8k" / "fetched" / name  # where 0.1.0 kept it
        for path in (*(self.folder / place / name for place in _PHOTO_FOLDERS), kept):
            if path.is_file():
                return path.read_bytes()
        if (self.folder / PHOTOS.name).is_file():
            return _member(self.folder / PHOTOS.name, f"{_IN_ZIP}/{name}")
        return kept_photo(name, lambda: fetch_member(PHOTOS, f"{_IN_ZIP}/{name}"))

    def _text(self, name: str) -> str:
        if (self.folder / CAPTIONS.name).is_file():
            return _member(self.folder / CAPTIONS.name, name).decode()
        for path in (self.folder / name, self.folder / "Flickr8k_text" / name):
            if path.is_file():
                return path.read_text("utf-8-sig")
        return ""


def find() -> Copy | None:
    """The copy that the user pointed to, else the data folder's; but one with photos first."""
    folders = [data_folder() / "flickr8k"]
    if _link().is_file():
        folders.insert(0, Path(json.loads(_link().read_text("utf-8"))["folder"]))
    copies = (_copy(folder, folder.stat().st_mtime_ns) for folder in folders if folder.is_dir())
    return max((copy for copy in copies if copy.examples), key=Copy.has_all_photos, default=None)


def use_copy(folder: Path) -> None:
    """Remembers a folder that the user already has. Nothing is written into it."""
    folder = folder.expanduser().resolve()
    if not Copy(folder).examples:
        raise RetaugError(
            f"{folder} has no Flickr8k captions; choose the folder that holds {CAPTIONS.name}, "
            "Flickr8k.token.txt or captions.txt."
        )
    write_json(_link(), {"folder": str(folder)})


def at_hand() -> dict[str, Example]:
    copy = find()
    return copy.examples if copy else {}


def photo_if_allowed(name: str) -> bytes | None:
    """A photo, or None until the terms are accepted. No copy is here unless they were shown."""
    if downloads.accepted() and not find():
        fetch(CAPTIONS, data_folder() / "flickr8k")
    copy = find()
    return copy.photo_bytes(name) if copy else None


def is_complete() -> bool:
    copy = find()
    return copy is not None and copy.has_all_photos()


def read() -> Dataset:
    copy = find()
    if copy is None or not copy.has_all_photos():
        raise RetaugError("Flickr8k is not here; get it with: retaug data fetch flickr8k")
    train, validation, test = (copy.split(name) for name in ("train", "dev", "test"))
    if not train:
        raise RetaugError(
            f"{copy.folder} lacks Flickr8k's official split; put {CAPTIONS.url} in that folder."
        )
    return Dataset(
        "flickr8k", train, validation, test, copy.photo_bytes, task="caption", terms=TERMS
    )


def _link() -> Path:
    return workspace() / "flickr8k.json"


@lru_cache(maxsize=4)
def _copy(folder: Path, _changed: int) -> Copy:
    return Copy(folder)


@lru_cache(maxsize=4)
def _zip(path: Path, _changed: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def _member(path: Path, name: str) -> bytes:
    try:
        return _zip(path, path.stat().st_mtime_ns).read(name)
    except (zipfile.BadZipFile, KeyError) as error:
        raise RetaugError(
            f"{path} is damaged; delete it and run: retaug data fetch flickr8k"
        ) from error

"""A part of COCO: many photos' captions, and the few photos that are trained and scored on.

`photos.json` lists those few by split, as their paths at the publisher. In the data folder each
split is one zip, with its photos' captions in `references.json`.
"""

import json
import lzma
import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache, lru_cache
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.common.files import atomic, data_folder
from retaug.common.progress import tracked
from retaug.data.dataset import Example
from retaug.data.formats.photos import read_photo
from retaug.data.sets import downloads
from retaug.data.sets.downloads import Download, fetch_bytes, fetch_member, kept_photo

TERMS = (
    "COCO: Lin and others, ECCV 2014; its captions are by Chen and others, 2015, under CC BY 4.0, "
    "and its photos keep their own Flickr licences."
)
HOST = "https://s3.amazonaws.com/images.cocodataset.org"  # the short name has no certificate
_NAME = re.compile(r"(?:COCO_(?:train|val)2014_)?(\d{12})\.jpg")
_ZIPS = {"train": "train_photos.zip", "validation": "trial_photos.zip", "test": "test_photos.zip"}
_REFERENCES = "references.json"
_CAPTIONS_A_PHOTO = 5


def is_its(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def at_hand() -> dict[str, Example]:
    """The captioned photos of the memory, by file name."""
    return _examples(_captions_path()) if _captions_path().is_file() else {}


def held_out(split: str) -> dict[str, Example]:
    """The validation or the test photos by file name, if they are in the data folder."""
    return _references(_zip_path(split)) if _zip_path(split).is_file() else {}


def has_photo(name: str) -> bool:
    """Whether it is one of the photos that are trained or scored on."""
    return _number(name) in _listed()


def has_all_photos() -> bool:
    return all(_zip_path(split).is_file() for split in _ZIPS)


def photo_bytes(name: str) -> bytes:
    """A listed photo, from the data folder."""
    split, path = _listed()[_number(name)]
    return _member(_zip_path(split), Path(path).name)


def photo_if_allowed(name: str) -> bytes | None:
    """Any photo, or None if it needs a download whose terms have not been accepted."""
    if not is_its(name):
        return None
    if has_photo(name) and has_all_photos():
        return photo_bytes(name)
    return kept_photo(name, lambda: _download(name)) if downloads.accepted() else None


def fetch(memory_names: Collection[str]) -> None:
    """Gets the captions of these photos, and the listed photos with theirs."""
    captions = _published_captions()
    lines = [
        json.dumps({"id": _number(name), "folder": _folder(name), "captions": texts})
        for name in sorted(filter(is_its, memory_names), key=_number)
        if (texts := captions.get(_number(name)))
    ]
    with atomic(_captions_path()) as draft:
        draft.write_bytes(lzma.compress("\n".join(lines).encode()))
    for split in _ZIPS:
        if not _zip_path(split).is_file():
            _fetch_photos(split, captions)


def _published_captions() -> dict[int, list[str]]:
    """By the photo's number. They are read out of the publisher's archive of 241 MB, whose two
    parts together have all the photos that its edition of 2017 split anew."""
    archive = Download(f"{HOST}/annotations/annotations_trainval2014.zip", "")
    captions = defaultdict(list)
    for part in ("train2014", "val2014"):
        content = json.loads(fetch_member(archive, f"annotations/captions_{part}.json"))
        for note in content["annotations"]:
            captions[note["image_id"]].append(note["caption"])
    return captions


def _fetch_photos(split: str, captions: Mapping[int, list[str]]) -> None:
    names = [Path(path).name for path in _paths()[split]]
    with atomic(_zip_path(split)) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name in tracked(names, f"Downloading COCO's {split} photos"):
            content = _download(name)
            read_photo(content, f"The download of {name}")  # a portal's page is not kept
            archive.writestr(name, content)
        references = {name: captions[_number(name)] for name in names}
        archive.writestr(_REFERENCES, json.dumps(references))


def _download(name: str) -> bytes:
    if has_photo(name):
        return fetch_bytes(f"{HOST}/{_listed()[_number(name)][1]}")
    try:
        return fetch_bytes(f"{HOST}/{_folder(name)}/{name}")
    except RetaugError:
        # Some photos that the memory names after val2014 belong to train2014. Both lie here.
        return fetch_bytes(f"{HOST}/train2017/{_number(name):012}.jpg")


def _number(name: str) -> int:
    """The photo's number, which is the same in all of COCO's editions."""
    return int(Path(name).stem[-12:])


def _folder(name: str) -> str:
    return "val2014" if name.startswith("COCO") else "val2017"


@cache
def _paths() -> dict[str, list[str]]:
    return dict(json.loads(Path(__file__).with_name("photos.json").read_text("utf-8")))


@cache
def _listed() -> dict[int, tuple[str, str]]:
    """The split and the path of each listed photo, by its number."""
    return {_number(path): (split, path) for split, paths in _paths().items() for path in paths}


def _captions_path() -> Path:
    return data_folder() / "coco" / "captions.jsonl.xz"


def _zip_path(split: str) -> Path:
    return data_folder() / "coco" / _ZIPS[split]


def _example(name: str, captions: list[str]) -> Example:
    return Example(name, name, tuple(map(str.strip, captions[:_CAPTIONS_A_PHOTO])))


@lru_cache(maxsize=1)
def _examples(path: Path) -> dict[str, Example]:
    examples = {}
    try:
        with lzma.open(path) as file:
            for row in map(json.loads, file):
                prefix = "COCO_val2014_" if row["folder"] == "val2014" else ""
                name = f"{prefix}{row['id']:012}.jpg"
                examples[name] = _example(name, row["captions"])
    except (lzma.LZMAError, EOFError, ValueError, KeyError, TypeError) as error:
        raise _damaged(path) from error
    return examples


@lru_cache(maxsize=2)
def _references(path: Path) -> dict[str, Example]:
    references = json.loads(_member(path, _REFERENCES))
    # Copies of COCO list a photo's captions in different orders.
    captions = {name: sorted(texts[:_CAPTIONS_A_PHOTO]) for name, texts in references.items()}
    return {name: _example(name, captions[name]) for name in sorted(captions)}


def _member(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(name)
    except (zipfile.BadZipFile, KeyError) as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> RetaugError:
    return RetaugError(f"{path} is damaged; delete it and run: retaug data fetch everyday")

"""A part of COCO: its captions without their photos, and any one photo by its file name."""

import json
import lzma
import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.common.files import atomic, data_folder
from retaug.data.dataset import Example
from retaug.data.sets import downloads
from retaug.data.sets.downloads import Download, fetch_bytes, fetch_member, kept_photo

TERMS = (
    "COCO: Lin and others, ECCV 2014; its captions are by Chen and others, 2015, under CC BY 4.0, "
    "and its photos keep their own Flickr licences."
)
HOST = "https://s3.amazonaws.com/images.cocodataset.org"  # the short name has no certificate
_NAME = re.compile(r"(COCO_val2014_)?\d{12}\.jpg")


def is_its(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def at_hand() -> dict[str, Example]:
    """By the photo's file name."""
    return _examples(_path()) if _path().is_file() else {}


def photo_if_allowed(name: str) -> bytes | None:
    if not (is_its(name) and downloads.accepted()):
        return None
    folder = "val2014" if name.startswith("COCO") else "val2017"
    return kept_photo(name, lambda: fetch_bytes(f"{HOST}/{folder}/{name}"))


def fetch_captions(names: Collection[str]) -> None:
    """Those of these photos, read out of the publisher's two archives of 241 MB each."""
    lines = []
    wanted = set(names)
    for folder in ("val2014", "val2017"):
        archive = Download(f"{HOST}/annotations/annotations_train{folder}.zip", "")
        captions = defaultdict(list)
        content = json.loads(fetch_member(archive, f"annotations/captions_{folder}.json"))
        for note in content["annotations"]:
            captions[note["image_id"]].append(note["caption"])
        chosen = (n for n in sorted(captions) if _name(folder, n) in wanted)
        lines += [json.dumps({"id": n, "folder": folder, "captions": captions[n]}) for n in chosen]
    with atomic(_path()) as draft:
        draft.write_bytes(lzma.compress("\n".join(lines).encode()))


def _name(folder: str, number: int) -> str:
    return f"{'COCO_val2014_' if folder == 'val2014' else ''}{number:012}.jpg"


def _path() -> Path:
    return data_folder() / "coco" / "captions.jsonl.xz"


@lru_cache(maxsize=1)
def _examples(path: Path) -> dict[str, Example]:
    try:
        with lzma.open(path) as file:
            rows = {_name(r["folder"], r["id"]): r["captions"] for r in map(json.loads, file)}
    except (lzma.LZMAError, EOFError, ValueError, KeyError, TypeError) as error:
        raise RetaugError(
            f"{path} is damaged; delete it and run: retaug data fetch everyday"
        ) from error
    return {name: Example(name, name, tuple(map(str.strip, rows[name][:5]))) for name in rows}

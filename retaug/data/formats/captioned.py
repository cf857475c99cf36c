"""Reads a user's captioned photos: tables of any format, or a text beside each photo."""

import filecmp
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from retaug.common.errors import RetaugError
from retaug.common.progress import tracked
from retaug.data.dataset import Example, split_in
from retaug.data.formats.archives import ending, visible_files
from retaug.data.formats.delimited import listed
from retaug.data.formats.grids import Skipped, is_table, read_text
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.photos import SUFFIXES, is_photo, read_photo
from retaug.data.formats.tables import Table, TableOptions, read_table
from retaug.data.text import tokenize, unescaped

UNCAPTIONED = "it has no caption"
_BOX = re.compile(r"(?:(?<![^\s,])-?[\d.]+(?:[\s,]+|$)){4}")  # four numbers in a row


class _Mention(NamedTuple):
    """One caption of one photo, as a file states it."""

    file: str
    where: str
    photo: str  # a path relative to the file, or the end of one
    caption: str
    split: str | None = None
    group: str | None = None


def from_folder(folder: Path, files: Sequence[Path], options: TableOptions) -> ParsedDataset:
    """The captioned photos of a folder. A file with a photo's name is about that photo."""
    parsed = ParsedDataset("caption", photos=folder)
    mentions: list[_Mention] = []
    captioned = set[Path]()
    photos = sorted(filter(is_photo, files), key=lambda photo: photo.suffix.lower() in SUFFIXES)
    by_stem = {photo.with_suffix(""): photo for photo in photos}  # a JPEG wins over its RAW file
    for path in sorted(files, key=lambda path: ending(path) == ".json"):  # a text wins over JSON
        where = path.relative_to(folder).as_posix()
        stem = path.with_suffix("")
        photo = by_stem.get(stem) or by_stem.get(stem.with_suffix(""))
        try:
            if photo and ending(path) in (".txt", ".caption", ".json"):
                if photo in captioned:
                    continue
                lines = "\n".join(_captions_beside(path, options)).splitlines()
                mentions += (_Mention(where, where, photo.name, c) for c in lines if c.strip())
                if any(lines):
                    captioned.add(photo)
            elif is_table(path):
                mentions += _mentions(read_table(path, options), where, parsed)
        except RetaugError as error:
            parsed.skipped.append(Skipped(where, str(error)))
    return _paired(parsed, folder, files, mentions)


def from_table(
    folder: Path, table: Table, where: str, photos: Sequence[Path] = ()
) -> ParsedDataset:
    """The photos that a table captions, out of `photos` or else out of all in the folder.

    `where` is the table's place in the folder.
    """
    parsed = ParsedDataset("caption", photos=folder)
    mentions = list(_mentions(table, where, parsed))
    return _paired(parsed, folder, photos or visible_files(folder), mentions)


def _captions_beside(path: Path, options: TableOptions) -> list[str]:
    """The captions in a file that is about one photo."""
    if ending(path) != ".json":
        return listed(read_text(path, options.encoding))
    table = read_table(path, options)
    cells = (row.cells[column] for row in table.rows for column in table.caption_columns())
    return [caption for cell in cells for caption in listed(cell)]


def _mentions(table: Table, file: str, parsed: ParsedDataset) -> Iterator[_Mention]:
    photo = table.column("photo")
    captions = table.caption_columns()
    if photo in captions:
        raise RetaugError(f"{table.name} lists photos without captions.")
    for where, row, split, group in parsed.take(table, f"{file}, ", photo=[photo], text=captions):
        name = re.sub(r"#\d+$", "", row.cells[photo].strip())  # Flickr8k's name.jpg#0
        try:
            texts = [text for n in captions for text in listed(row.cells[n]) if text.strip()]
            for text in texts or [""]:
                yield _Mention(file, where, name, text, split or split_in(table.name), group)
        except RetaugError as error:
            parsed.skipped.append(Skipped(where, str(error)))


def _paired(
    parsed: ParsedDataset, folder: Path, files: Sequence[Path], stated: list[_Mention]
) -> ParsedDataset:
    """Adds an example for each photo that has a caption and can be read."""
    names = [path.relative_to(folder).as_posix() for path in files if is_photo(path)]
    mentions = _by_photo(parsed, folder, names, stated)
    parsed.skipped += (Skipped(where, UNCAPTIONED) for where in _uncaptioned(names, mentions))
    splits = _folder_splits(list(mentions))
    for name in tracked([name for name in names if name in mentions], "Checking photos"):
        first = mentions[name][0]
        try:
            read_photo(folder / name)
            parsed.place(name, first.split or splits.get(name))
        except RetaugError as error:
            parsed.skipped.append(Skipped(name, str(error).replace(str(folder / name), "it")))
        else:
            captions = tuple(mention.caption for mention in mentions[name])
            parsed.examples.append(Example(name, name, captions, first.group, name))
    return parsed


def _by_photo(
    parsed: ParsedDataset, folder: Path, names: Sequence[str], stated: list[_Mention]
) -> dict[str, list[_Mention]]:
    """The usable captions, by their photo's name. The others are noted as skipped."""
    mentions: dict[str, list[_Mention]] = defaultdict(list)
    for mention, photos in zip(stated, _photos_meant(stated, folder, names), strict=True):
        caption = unescaped(mention.caption).strip()
        if len(photos) != 1:
            problem = "several photos are" if photos else "no photo is"
            parsed.skipped.append(Skipped(mention.where, f"{problem} called {mention.photo!r}"))
        elif fault := _fault(caption):
            parsed.skipped.append(Skipped(mention.where, fault))
        else:
            (photo,) = photos
            mentions[photo].append(mention._replace(caption=caption))
            first_file = mentions[photo][0].file
            if first_file != mention.file:
                raise RetaugError(
                    f"Both {first_file} and {mention.file} caption {photo}; give the path of the "
                    "one to use, or remove the other."
                )
    return mentions


def _uncaptioned(names: Sequence[str], captioned: Collection[str]) -> list[str]:
    """The photos without a caption. A whole folder of them, as of thumbnails, is listed once."""
    in_use = {parent for name in captioned for parent in Path(name).parents} | {Path()}
    places = []
    for name in names:
        if name not in captioned:
            from_the_top = [*reversed(Path(name).parents), Path(name)]
            places.append(next(place for place in from_the_top if place not in in_use).as_posix())
    return list(dict.fromkeys(places))


def _fault(caption: str) -> str:
    """Why this is no caption; empty if it is one."""
    if _BOX.search(caption) and len(re.findall(r"[^\W\d_]{2,}", caption)) < 3:
        return "it holds numbers, such as a detector's boxes, in place of a caption"
    return "" if tokenize(caption, "caption", (1, 0)) else "its caption has no words"


def _photos_meant(
    mentions: Sequence[_Mention], folder: Path, names: Sequence[str]
) -> Iterator[list[str]]:
    """The photos that each mention may mean.

    A table's folders may be another machine's. So the end of a path has to do, unless more of
    another mention's path fits that photo.
    """
    by_ending = defaultdict(list)
    for name in names:
        without_suffix = posixpath.splitext(name)[0]
        for end in {*_endings(f"/{name}"), *_endings(f"/{without_suffix}")}:
            by_ending[end].append(name)

    fits = []
    deepest_fit = defaultdict[str, int](int)  # by photo
    for mention in mentions:
        written = mention.photo.replace("\\", "/").lstrip("/")
        endings = _endings(posixpath.join("/", posixpath.dirname(mention.file), written))
        end = next((end for end in endings if end in by_ending), "")
        depth = end.count("/")
        photos = by_ending.get(end, []) if written else []
        photos = [name for name in photos if name.lower().endswith(SUFFIXES)] or photos
        # A folder that was unpacked into itself holds each photo twice.
        if photos and all(filecmp.cmp(folder / photos[0], folder / p, False) for p in photos[1:]):
            photos = photos[:1]
            deepest_fit[photos[0]] = max(deepest_fit[photos[0]], depth)
        fits.append((photos, depth, end in endings[:2]))
    for photos, depth, is_whole_path in fits:
        outdone = len(photos) == 1 and not is_whole_path and depth != deepest_fit[photos[0]]
        yield [] if outdone else photos


def _endings(path: str) -> list[str]:
    """A path's endings, such as /a/b.jpg, a/b.jpg and b.jpg, spelled alike for every system."""
    parts = unicodedata.normalize("NFC", posixpath.normpath(path)).lower().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _folder_splits(names: Sequence[str]) -> dict[str, str | None]:
    """Each photo's split by its folders. A lone train/ among others holds photos of trains."""
    splits = {name: next(filter(None, map(split_in, name.split("/")[:-1])), None) for name in names}
    kinds = set(splits.values())
    return {} if None in kinds and len(kinds) < 3 else splits

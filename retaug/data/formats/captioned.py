"""Reads a user's captioned photos: tables of any format, or a text beside each photo."""

import filecmp
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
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
    """A file with a photo's name is about that photo: its captions, or else a record with them."""
    parsed, mentions, captioned = ParsedDataset("caption", photos=folder), [], set[Path]()
    readable_last = sorted(filter(is_photo, files), key=lambda p: p.suffix.lower() in SUFFIXES)
    stems = {path.with_suffix(""): path for path in readable_last}  # a JPEG beside its RAW file
    for path in sorted(files, key=lambda path: ending(path) == ".json"):
        where, suffix = path.relative_to(folder).as_posix(), ending(path)
        photo = stems.get(path.with_suffix("")) or stems.get(path.with_suffix("").with_suffix(""))
        try:
            if photo and suffix in (".txt", ".caption", ".json"):
                lines = [] if photo in captioned else "\n".join(_beside(path, options)).splitlines()
                mentions += [_Mention(where, where, photo.name, c) for c in lines if c.strip()]
                captioned.update([photo] if any(lines) else [])
            elif is_table(path):
                mentions += _mentions(read_table(path, options), where, parsed)
        except RetaugError as error:
            parsed.skipped.append(Skipped(where, str(error)))
    return _paired(parsed, folder, files, mentions)


def _beside(path: Path, options: TableOptions) -> list[str]:
    if ending(path) != ".json":
        return listed(read_text(path, options.encoding))
    table = read_table(path, options)
    return [c for row in table.rows for n in table.caption_columns() for c in listed(row.cells[n])]


def from_table(
    folder: Path, table: Table, where: str, photos: Sequence[Path] = ()
) -> ParsedDataset:
    """`where` is the table's place in the folder. By default `photos` are all that it holds."""
    parsed = ParsedDataset("caption", photos=folder)
    return _paired(
        parsed, folder, photos or visible_files(folder), list(_mentions(table, where, parsed))
    )


def _mentions(table: Table, file: str, parsed: ParsedDataset) -> Iterator[_Mention]:
    photo, captions = table.column("photo"), table.caption_columns()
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
    names = [path.relative_to(folder).as_posix() for path in files if is_photo(path)]
    mentions = defaultdict(list)
    for mention, found in zip(stated, _meant(stated, folder, names), strict=True):
        caption = unescaped(mention.caption).strip()
        if len(found) != 1:
            problem = "several photos are" if found else "no photo is"
            parsed.skipped.append(Skipped(mention.where, f"{problem} called {mention.photo!r}"))
        elif fault := _fault(caption):
            parsed.skipped.append(Skipped(mention.where, fault))
        else:
            mentions[found[0]].append(mention._replace(caption=caption))
            if (first := mentions[found[0]][0].file) != mention.file:
                raise RetaugError(
                    f"Both {first} and {mention.file} caption {found[0]}; give the path of the "
                    "one to use, or remove the other."
                )
    splits = _folder_splits(list(mentions))
    used = {parent for name in mentions for parent in Path(name).parents} | {Path()}
    # A folder with no caption at all, as of thumbnails, is listed once.
    paths = ([*Path(name).parents[::-1], Path(name)] for name in names if name not in mentions)
    unused = dict.fromkeys(next(p for p in parts if p not in used).as_posix() for parts in paths)
    parsed.skipped += (Skipped(where, UNCAPTIONED) for where in unused)
    for name in tracked([name for name in names if name in mentions], "Checking photos"):
        try:
            read_photo(folder / name)
            parsed.place(name, mentions[name][0].split or splits.get(name))
        except RetaugError as error:
            parsed.skipped.append(Skipped(name, str(error).replace(str(folder / name), "it")))
        else:
            captions = tuple(mention.caption for mention in mentions[name])
            parsed.examples.append(Example(name, name, captions, mentions[name][0].group, name))
    return parsed


def _fault(caption: str) -> str:
    if _BOX.search(caption) and len(re.findall(r"[^\W\d_]{2,}", caption)) < 3:
        return "it holds numbers, such as a detector's boxes, in place of a caption"
    return "" if tokenize(caption, "caption", (1, 0)) else "its caption has no words"


def _meant(mentions: Sequence[_Mention], folder: Path, names: Sequence[str]) -> Iterator[list[str]]:
    """The photos that each may mean. A table's folders may be another machine's, so the end of a
    path has to do, unless more of another path fits that photo."""
    by_ending = defaultdict(list)
    for name in names:
        for end in {*_endings(f"/{name}"), *_endings("/" + posixpath.splitext(name)[0])}:
            by_ending[end].append(name)
    fits, closest = [], defaultdict[str, int](int)
    for mention in mentions:
        written = mention.photo.replace("\\", "/").lstrip("/")
        endings = _endings(posixpath.join("/", posixpath.dirname(mention.file), written))
        end = next((end for end in endings if end in by_ending), "")
        found, depth = by_ending.get(end, []) if written else [], end.count("/")
        found = [name for name in found if name.lower().endswith(SUFFIXES)] or found
        # A folder that was unpacked into itself holds each photo twice.
        if found and all(filecmp.cmp(folder / found[0], folder / n, False) for n in found[1:]):
            found = found[:1]
            closest[found[0]] = max(closest[found[0]], depth)
        fits.append((found, depth, end in endings[:2]))
    for found, depth, whole in fits:
        yield found if len(found) != 1 or whole or depth == closest[found[0]] else []


def _endings(path: str) -> list[str]:
    """/a/b.jpg, a/b.jpg and b.jpg, spelled alike for every system."""
    parts = unicodedata.normalize("NFC", posixpath.normpath(path)).lower().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _folder_splits(names: Sequence[str]) -> dict[str, str | None]:
    """A lone train/ among other folders holds photos of trains."""
    splits = {n: next(filter(None, map(split_in, n.split("/")[:-1])), None) for n in names}
    found = set(splits.values())
    return {} if None in found and len(found) < 3 else splits

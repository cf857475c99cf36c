"""Reads a user's captioned photos: a table, COCO's or Karpathy's JSON, or a text beside each."""

import ast
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from retaug.data.dataset import Example, split_in
from retaug.data.formats import grids, photos
from retaug.data.formats.grids import Skipped, read_text
from retaug.data.formats.intake import Intake
from retaug.data.formats.tables import Table, TableOptions, read_table
from retaug.data.text import tokenize
from retaug.errors import RetaugError
from retaug.progress import tracked


class Mention(NamedTuple):
    """One caption of one photo, as a file states it."""

    where: str
    photo: str  # a path relative to the folder, or a bare file name
    caption: str
    split: str | None = None
    group: str | None = None

    @property
    def file(self) -> str:
        return self.where.rsplit(", line ", 1)[0]


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in photos.SUFFIXES


def from_folder(
    folder: Path, files: Sequence[Path], options: TableOptions, source: Path | None = None
) -> Intake:
    """`source` is the one file to take captions from; without it they are looked for."""
    intake = Intake("caption", photos=folder)
    names = [path.relative_to(folder).as_posix() for path in files if is_photo(path)]
    by_ending = defaultdict(list)  # a/b/c.jpg is found as a/b/c.jpg, b/c.jpg or c.jpg
    for name in names:
        parts = name.lower().split("/")
        for start in range(len(parts)):
            by_ending["/".join(parts[start:])].append(name)
    mentions = defaultdict(list)
    stated = list(_mentions(folder, files, options, source, intake))
    paths = [m.photo.strip().replace("\\", "/").removeprefix("./").lower() for m in stated]
    claimed = {name for wanted in paths for name in by_ending.get(wanted, ())}
    for mention, wanted in zip(stated, paths, strict=True):
        # The folders in a table may be another machine's; then the file's name has to do.
        namesakes = by_ending.get(wanted.rpartition("/")[2], [])
        found = by_ending.get(wanted) or [name for name in namesakes[:2] if name not in claimed]
        found = [name for name in found if name.lower() == wanted] or found
        if len(found) != 1:
            problem = "several photos are" if found else "no photo is"
            intake.skipped.append(Skipped(mention.where, f"{problem} called {mention.photo!r}"))
        elif not tokenize(mention.caption, "caption"):
            intake.skipped.append(Skipped(mention.where, "its caption has no words"))
        else:
            mentions[found[0]].append(mention)
            if (first := mentions[found[0]][0].file) != mention.file:
                raise RetaugError(
                    f"Both {first} and {mention.file} caption {found[0]}; give the path of the "
                    "one to use, or remove the other."
                )
    for name in tracked(names, "Checking photos"):
        try:
            if name not in mentions:
                raise RetaugError("it has no caption")
            photos.read_photo(folder / name)
            top = name.partition("/")[0] if "/" in name else ""
            intake.place(name, mentions[name][0].split or split_in(top))
        except RetaugError as error:
            intake.skipped.append(Skipped(name, str(error).replace(str(folder / name), "it")))
        else:
            captions = tuple(mention.caption.strip() for mention in mentions[name])
            intake.examples.append(Example(name, name, captions, mentions[name][0].group, name))
    return intake


def _mentions(
    folder: Path, files: Sequence[Path], options: TableOptions, source: Path | None, intake: Intake
) -> Iterator[Mention]:
    stems = {path.with_suffix(""): path for path in files if is_photo(path)}
    for path in [source] if source else files:
        where, suffix = path.relative_to(folder).as_posix(), path.suffix.lower()
        photo = stems.get(path.with_suffix("")) or stems.get(path.with_suffix("").with_suffix(""))
        try:
            if photo and suffix in (".txt", ".caption"):
                lines = filter(str.strip, read_text(path, options.encoding).splitlines())
                yield from (Mention(where, str(photo.relative_to(folder)), line) for line in lines)
            elif suffix == ".json":
                yield from _from_json(path, where)
            elif suffix in grids.SUFFIXES:
                table = read_table(path, options)
                yield from _from_table(table, where)
                intake.skipped += [Skipped(f"{where}, {at}", why) for at, why in table.skipped]
                intake.notes += [*table.notes, table.use("photo", "text", "split", "group")]
        except RetaugError as error:
            if source:
                raise
            intake.skipped.append(Skipped(where, str(error)))


def _from_table(table: Table, where: str) -> Iterator[Mention]:
    photo, caption = table.column("photo"), table.column("text")
    if photo == caption:
        raise RetaugError("it lists photos without captions")
    optional = table.optional_column("split"), table.optional_column("group")
    beside = where.rpartition("/")[0]  # Hugging Face's names are relative to their table
    named_split = split_in(table.name)
    for line, cells in table.rows:
        name = cells[photo].strip()
        if name.rpartition("#")[2].isdecimal():  # Flickr8k numbers each caption: name.jpg#0
            name = name.rpartition("#")[0]
        split, group = (None if n is None else cells[n].strip() or None for n in optional)
        for text in _listed(cells[caption]):
            path = f"{beside}/{name}" if beside else name
            yield Mention(f"{where}, line {line}", path, text, split or named_split, group)


def _listed(cell: str) -> list[str]:
    """A typed table may hold all of a photo's captions in one cell."""
    try:
        return (
            [str(text) for text in ast.literal_eval(cell)] if cell[:2] in ('["', "['") else [cell]
        )
    except (ValueError, SyntaxError):
        return [cell]


def _from_json(path: Path, where: str) -> list[Mention]:
    try:
        content = json.loads(read_text(path, None))
        if "annotations" not in content:  # Karpathy's
            return [
                Mention(where, image["filename"], sentence["raw"], image["split"])
                for image in content["images"]
                for sentence in image["sentences"]
            ]
        names = {image["id"]: image["file_name"] for image in content["images"]}
        # COCO publishes no captions for its test photos, so its val photos serve as the test.
        split = "test" if (named := split_in(path.name)) == "validation" else named
        return [
            Mention(where, names[note["image_id"]], note["caption"], split)
            for note in content["annotations"]
        ]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise RetaugError(
            f"{path.name} holds no captions in COCO's or Karpathy's format; save a table as "
            "CSV or JSON Lines (.jsonl)."
        ) from error

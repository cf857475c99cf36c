"""Recognizes how a user's file or folder is laid out, and hands it to its reader.

Pairs of code and class comment, from a folder of Java sources.

Reads what a user brings as a memory: plain sentences, or anything that could be trained on.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from retaug.common.errors import RetaugError, with_flag
from retaug.data.dataset import Example, check_entries, split_in
from retaug.data.formats import captioned, frames, grids, java, labelled
from retaug.data.formats.archives import checked_files, ending, is_archive, unpack, visible_files
from retaug.data.formats.delimited import check_size, literal
from retaug.data.formats.grids import Skipped, read_text
from retaug.data.formats.parsed import FEWEST_EXAMPLES, ParsedDataset
from retaug.data.formats.photos import SUFFIXES, is_photo
from retaug.data.formats.tables import TableOptions, read_table
from retaug.data.text import checked, script_warning, text_id


def is_source(path: Path) -> bool:
    return path.suffix.lower() == ".java"


def from_folder(folder: Path, files: Sequence[Path], encoding: str | None) -> ParsedDataset:
    parsed = ParsedDataset(task="comment")
    for path in filter(is_source, files):
        origin = path.relative_to(folder).as_posix()
        try:
            source = java.checked(read_text(path, encoding))
            if not (comment := java.comment(source)):
                raise RetaugError("no Javadoc describes a class in it")
        except RetaugError as error:
            parsed.skipped.append(Skipped(origin, str(error)))
        else:
            parsed.examples.append(Example(origin, java.prepared(source), (comment,), None, origin))
    return parsed


def parse_dataset(path: Path, options: TableOptions, *, beside: bool = True) -> ParsedDataset:
    """`beside` lets a file of captions reach for the photos in and around its folder."""
    if not path.exists():
        raise RetaugError(f"{path} does not exist; give a dataset's name, a file or a folder.")
    if (found := opened(path)).is_dir():
        parsed = _from_folder(found.resolve(), options)
    else:  # a table out of an archive or a folder had no photos beside it
        parsed = _from_file(found, options, beside and found == path)
    if not parsed.examples:
        raise RetaugError(f"{path.name} holds no example" + _usual_cause(parsed.skipped))
    texts = (text for example in parsed.examples for text in (example.input, *example.targets))
    if parsed.has_labels:
        texts = (example.input for example in parsed.examples)
    if warning := next(filter(None, map(script_warning, texts)), None):
        parsed.notes.append(warning)
    for label, meant in parsed.misspelt.items():
        parsed.notes.append(
            f"The label {label!r} was read as {meant!r}."
            if options.merge_misspelt
            else with_flag(f"The label {label!r} may mean {meant!r}; if so, use", "merge_misspelt")
        )
    return parsed.merged() if options.merge_misspelt else parsed


def opened(path: Path) -> Path:
    """An archive's folder; or, for one of a single table and perhaps a read-me, that table."""
    if is_archive(path):
        path = unpack(path)
    files = visible_files(path) if path.is_dir() else []
    tables = _tables(files)
    alone = len(tables) == 1 and len(files) < 5 and not any(map(is_photo, files))
    return tables[0] if alone else path


def _from_file(path: Path, options: TableOptions, beside: bool) -> ParsedDataset:
    table = read_table(path, options)
    photo = table.optional_column("photo")
    if photo is None or options.label_column not in (None, 0, "0"):
        return labelled.from_table(table)
    if table.grid.photos:
        return captioned.from_table(table.grid.photos, table, path.name)
    if not beside:
        raise RetaugError(f"{path.name} is no labelled table; put captions and photos in one zip.")
    if frames.is_written(path):
        folder, photos = frames.named_photos(table, photo)
        return captioned.from_table(folder, table, path.name, photos)
    folder = path.parent.resolve()
    above = folder.name == "annotations" or table.rows[0].cells[photo].startswith(("../", "..\\"))
    where = f"{folder.name}/{path.name}" if above else path.name
    folder = folder.parent if above else folder
    return captioned.from_table(folder, table, where)


def _from_folder(folder: Path, options: TableOptions) -> ParsedDataset:
    files = checked_files(folder)
    tops = {path.relative_to(folder).parts[0] for path in files}
    if len(tops) == 1 and (folder / min(tops)).is_dir():  # a zip of a folder
        return _from_folder(folder / min(tops), options)
    if sum(map(is_source, files)) >= min(FEWEST_EXAMPLES, max(len(files) / 4, 1)):
        return from_folder(folder, files, options.encoding)
    if sum(map(is_photo, files)) > len({path.with_suffix("") for path in files}) / 4:
        return captioned.from_folder(folder, files, options)
    tables = files if len(files) == 1 else _tables(files)
    tables = tables or [path for path in files if path.parent == folder and split_in(path.name)]
    texts = [p for p in files if p.parent != folder and p.suffix.lower() in labelled.TEXT_SUFFIXES]
    if not tables or len(texts) > len(tables):
        return labelled.from_folders(folder, files, options.encoding)
    if len(tables) == 1:
        return _from_file(tables[0], options, beside=False)
    return labelled.from_tables(folder, tables, options)


def _tables(files: Sequence[Path]) -> list[Path]:
    """A .txt is more often a read-me, and a .json beside other tables describes them."""
    tables = [path for path in files if grids.is_table(path) and ending(path) != ".txt"]
    return [path for path in tables if ending(path) != ".json"] or tables


def _usual_cause(skipped: Sequence[grids.Skipped]) -> str:
    """A photo lacks its caption for one of the other reasons, so that is the last to be named."""
    causes = [one for one in skipped if one.reason != captioned.UNCAPTIONED] or skipped
    counts = Counter(reason for _, reason in causes)
    usual = max(causes, key=lambda one: counts[one.reason], default=None)
    return f"; {usual.where}: " + usual.reason if usual else "."


# A bullet, or a number with its punctuation: 1. and (1) and 1 -, but not 2.5 or the 3 of "3 rows".
_MARK = re.compile(
    r"^\s*(?:(?:[^\w\s]{1,6}|[(\[]?(?:\d[\d.]*|[a-z])[.):\]]|\d+ [-–])\s+|\d+[.):\t](?=[^\W\d]))+"
)


def from_sentences(
    lines: Iterable[tuple[str, str]], into: ParsedDataset | None = None
) -> ParsedDataset:
    """Each with where it stands. They are captions without a photo."""
    parsed = into or ParsedDataset("caption")
    for where, line in lines:
        try:
            if line.strip():
                text = " ".join(checked(line).split())
                parsed.examples.append(Example(f"own-{text_id(text)}", "", (text,), None, where))
        except RetaugError as error:
            parsed.skipped.append(Skipped(where, str(error)))
        check_entries(len(parsed.examples))
    return parsed


def sentences_or_examples(
    path: Path, options: TableOptions, *, beside: bool = True
) -> ParsedDataset:
    """A text file, or a table's text column, holds sentences unless it names photos."""
    if not path.exists() or (found := opened(path)).is_dir():
        return parse_dataset(path, options, beside=beside)
    if ending(found) in (".txt", ".md", "", ".json"):
        text = read_text(found, options.encoding)
        check_size(found.name, rows=text.count("\n"))
        entries = _printed(text) or ([] if ending(found) == ".json" else text.splitlines())
        of_photos = sum(any(suffix in line.lower() for suffix in SUFFIXES) for line in entries)
        if of_photos <= len(entries) / 2 and (entries or ending(found) != ".json"):
            bare = _without_marks(entries)
            parsed = from_sentences((f"line {n}", line) for n, line in enumerate(bare, 1))
            parsed.notes += ["The list's own marks were left out."] if bare != entries else []
            return parsed
    if (table := read_table(found, options)).optional_column("photo") is not None:
        return parse_dataset(path, options, beside=beside)
    parsed, column = ParsedDataset("caption"), table.column("text")
    rows = parsed.take(table, "", text=[column])
    cells = _without_marks([taken.row.cells[column] for taken in rows])
    if cells != [taken.row.cells[column] for taken in rows]:
        parsed.notes.append("The list's own marks were left out.")
    return from_sentences(zip((taken.where for taken in rows), cells, strict=True), parsed)


def _printed(text: str) -> list[str]:
    """The entries of a list, or of a mapping between numbers and names, as a program prints it."""
    try:
        content = literal(text.strip()) if re.match(r"\s*[\[{]", text) else None
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return []
    if isinstance(content, dict) and all(isinstance(value, int) for value in content.values()):
        content = [*content]
    elif isinstance(content, dict) and all(re.fullmatch(r"\w?\d+", str(key)) for key in content):
        content = [" ".join(map(str, v)) if isinstance(v, list) else v for v in content.values()]
    return content if isinstance(content, list) and all(isinstance(c, str) for c in content) else []


def _without_marks(lines: list[str]) -> list[str]:
    """A first word is no part of its line if nearly all lines have an id there, or count up."""
    parts = [re.split(r"[\s,;]+", line.strip(), maxsplit=1) for line in lines]
    firsts = [first for first, *rest in parts if rest]
    counted = max(sum(one == str(n) for n, one in enumerate(firsts, start)) for start in (0, 1))
    ids = {one for one in firsts if len(one) > 5 and re.search(r"\d{4}|^/", one)}
    if max(counted, len(ids)) > max(0.8 * sum(map(bool, lines)), 2):
        lines = [part[-1] for part in parts]
    bare = (_MARK.sub("", line) for line in lines)
    return [line if " " in line else line.replace("_", " ") for line in bare]

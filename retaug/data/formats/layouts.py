"""Recognizes how a user's file or folder is laid out, and hands it to the reader of that layout.

`parse_dataset` reads anything that can be trained on. `sentences_or_examples` also takes a plain
list of sentences, which can be a captioner's memory.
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


def parse_dataset(path: Path, options: TableOptions, *, beside: bool = True) -> ParsedDataset:
    """The examples of a file, a folder or an archive.

    `beside` lets a file of captions reach for the photos in and around its folder.
    """
    if not path.exists():
        raise RetaugError(f"{path} does not exist; give a dataset's name, a file or a folder.")
    content = opened(path)
    if content.is_dir():
        parsed = _from_folder(content.resolve(), options)
    else:  # a table out of an archive or a folder had no photos beside it
        parsed = _from_file(content, options, beside and content == path)
    if not parsed.examples:
        raise RetaugError(f"{path.name} holds no example" + _usual_cause(parsed.skipped))

    texts = (text for example in parsed.examples for text in (example.input, *example.targets))
    if parsed.has_labels:
        texts = (example.input for example in parsed.examples)
    if warning := next(filter(None, map(script_warning, texts)), None):
        parsed.notes.append(warning)
    for label, meant in parsed.misspelt.items():
        if options.merge_misspelt:
            parsed.notes.append(f"The label {label!r} was read as {meant!r}.")
        else:
            lead = f"The label {label!r} may mean {meant!r}; if so, use"
            parsed.notes.append(with_flag(lead, "merge_misspelt"))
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
    if folder.name == "annotations" or table.rows[0].cells[photo].startswith(("../", "..\\")):
        return captioned.from_table(folder.parent, table, f"{folder.name}/{path.name}")
    return captioned.from_table(folder, table, path.name)


def _from_folder(folder: Path, options: TableOptions) -> ParsedDataset:
    files = checked_files(folder)
    tops = {path.relative_to(folder).parts[0] for path in files}
    if len(tops) == 1 and (folder / min(tops)).is_dir():  # a zip of a folder
        return _from_folder(folder / min(tops), options)
    if sum(map(is_source, files)) >= min(FEWEST_EXAMPLES, max(len(files) / 4, 1)):
        return _from_java(folder, files, options.encoding)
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


def is_source(path: Path) -> bool:
    return path.suffix.lower() == ".java"


def _from_java(folder: Path, files: Sequence[Path], encoding: str | None) -> ParsedDataset:
    """Pairs of code and class comment."""
    parsed = ParsedDataset(task="comment")
    for path in filter(is_source, files):
        origin = path.relative_to(folder).as_posix()
        try:
            source = java.checked(read_text(path, encoding))
            comment = java.comment(source)
            if not comment:
                raise RetaugError("no Javadoc describes a class in it")
        except RetaugError as error:
            parsed.skipped.append(Skipped(origin, str(error)))
        else:
            parsed.examples.append(Example(origin, java.prepared(source), (comment,), None, origin))
    return parsed


def _tables(files: Sequence[Path]) -> list[Path]:
    """The files that are tables. A .txt is more often a read-me, and so is JSON beside others."""
    tables = [path for path in files if grids.is_table(path) and ending(path) != ".txt"]
    return [path for path in tables if ending(path) != ".json"] or tables


def _usual_cause(skipped: Sequence[Skipped]) -> str:
    """The end of a sentence that names the commonest reason for skipping."""
    if not skipped:
        return "."
    # A photo lacks its caption for one of the other reasons, so that is the last to be named.
    causes = [cause for cause in skipped if cause.reason != captioned.UNCAPTIONED] or skipped
    counts = Counter(cause.reason for cause in causes)
    usual = max(causes, key=lambda cause: counts[cause.reason])
    return f"; {usual.where}: {usual.reason}"


# A bullet, or a number with its punctuation: 1. and (1) and 1 -, but not 2.5 or the 3 of "3 rows".
_MARK = re.compile(
    r"^\s*(?:(?:[^\w\s]{1,6}|[(\[]?(?:\d[\d.]*|[a-z])[.):\]]|\d+ [-–])\s+|\d+[.):\t](?=[^\W\d]))+"
)


def from_sentences(
    lines: Iterable[tuple[str, str]], into: ParsedDataset | None = None
) -> ParsedDataset:
    """Sentences as captions without a photo. Each line comes after where it stands."""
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
    """The sentences of a text file or of a table's text column; examples if it names photos."""
    content = opened(path) if path.exists() else path
    if not content.is_file():
        return parse_dataset(path, options, beside=beside)
    entries = _list_entries(content, options.encoding)
    if entries is not None:
        parsed = ParsedDataset("caption")
        places = [f"line {number}" for number in range(1, len(entries) + 1)]
    else:
        table = read_table(content, options)
        if table.optional_column("photo") is not None:
            return parse_dataset(path, options, beside=beside)
        parsed = ParsedDataset("caption")
        column = table.column("text")
        rows = parsed.take(table, "", text=[column])
        entries = [taken.row.cells[column] for taken in rows]
        places = [taken.where for taken in rows]
    sentences = _without_marks(entries)
    if sentences != entries:
        parsed.notes.append("The list's own marks were left out.")
    return from_sentences(zip(places, sentences, strict=True), parsed)


def _list_entries(path: Path, encoding: str | None) -> list[str] | None:
    """The entries of a plain list; None if the file is a table."""
    if ending(path) not in (".txt", ".md", "", ".json"):
        return None
    text = read_text(path, encoding)
    check_size(path.name, rows=text.count("\n"))
    entries = _printed(text)
    if not entries and ending(path) == ".json":
        return None
    entries = entries or text.splitlines()
    naming_photos = sum(any(suffix in line.lower() for suffix in SUFFIXES) for line in entries)
    return None if naming_photos > len(entries) / 2 else entries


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
    """The lines without bullets or numbers, nor a first word that is an id in nearly all."""
    parts = [re.split(r"[\s,;]+", line.strip(), maxsplit=1) for line in lines]
    firsts = [first for first, *rest in parts if rest]
    counting_up = max(
        sum(word == str(number) for number, word in enumerate(firsts, start)) for start in (0, 1)
    )
    ids = {word for word in firsts if len(word) > 5 and re.search(r"\d{4}|^/", word)}
    if max(counting_up, len(ids)) > max(0.8 * sum(map(bool, lines)), 2):
        lines = [part[-1] for part in parts]
    bare = (_MARK.sub("", line) for line in lines)
    return [line if " " in line else line.replace("_", " ") for line in bare]

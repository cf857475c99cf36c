"""Reads a user's labelled texts: a table, or a folder for each class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from retaug.data.dataset import Example, split_in
from retaug.data.formats.grids import Skipped, read_text
from retaug.data.formats.intake import Intake
from retaug.data.formats.tables import Table
from retaug.data.text import checked, text_id
from retaug.errors import RetaugError


def from_table(table: Table) -> Intake:
    text, label = table.column("text"), table.column("label")
    if text == label:
        raise RetaugError("The text and the label are the same column; choose two different ones.")
    split, group = table.optional_column("split"), table.optional_column("group")
    intake = Intake(skipped=list(table.skipped), notes=list(table.notes), table=table)
    intake.notes.append(table.use("text", "label", "split", "group"))
    for line, cells in table.rows:
        optional = (None if n is None else cells[n].strip() or None for n in (split, group))
        _add(intake, f"line {line}", cells[text], cells[label], *optional)
    return _one_spelling(intake)


def from_folders(folder: Path, files: Sequence[Path], encoding: str | None) -> Intake:
    """CLASS/text.txt, or SPLIT/CLASS/text.txt."""
    intake = Intake()
    for path in files:
        origin = path.relative_to(folder).as_posix()
        *folders, _ = origin.split("/")
        split = split_in(folders[0]) if folders[1:] else None
        folders = folders[1:] if split else folders
        if len(folders) != 1 or path.suffix.lower() not in (".txt", ".md", ""):
            intake.skipped.append(
                Skipped(origin, "it is not a text file directly in a class's folder")
            )
            continue
        try:
            _add(intake, origin, read_text(path, encoding), folders[0], split, None)
        except RetaugError as error:
            intake.skipped.append(Skipped(origin, str(error)))
    return _one_spelling(intake)


def _add(
    intake: Intake, origin: str, text: str, label: str, split: str | None, group: str | None
) -> None:
    try:
        text = checked(text)
        if not label.strip():
            raise RetaugError("it has no label")
        intake.place(origin, split)
    except RetaugError as error:
        intake.skipped.append(Skipped(origin, str(error)))
    else:
        example = Example(text_id(text), text, (" ".join(label.split()),), group, origin)
        intake.examples.append(example)


def _one_spelling(intake: Intake) -> Intake:
    """Labels that differ only in case, width or a final . or .0 become the commonest spelling."""
    usual: dict[str, str] = {}
    spelling = {}
    for label, _ in Counter(example.targets[0] for example in intake.examples).most_common():
        folded = unicodedata.normalize("NFKC", label).casefold()
        folded = re.sub(r"\.$|(?<=\d)\.0+$", "", folded)
        spelling[label] = usual.setdefault(folded, label)
        if spelling[label] != label:
            intake.notes.append(f"The label {label!r} was read as {spelling[label]!r}.")
    examples = [replace(e, targets=(spelling[e.targets[0]],)) for e in intake.examples]
    return replace(intake, examples=examples)

"""Reads a user's labelled texts: tables, or a folder for each class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.data.dataset import Example, split_in
from retaug.data.formats.delimited import listed
from retaug.data.formats.grids import Skipped, read_text
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import Table, TableOptions, joined, read_table
from retaug.data.text import checked_review, clean, text_id, unescaped

TEXT_SUFFIXES = (".txt", ".md", "")
# Not "none" or "unknown", which are often classes.
_NO_LABEL = re.compile(
    r"#?n/?a|<na>|nan|null|\\n|\?+|#[a-z/0]+[!?]|unlabell?ed|unsup(ervised)?", re.IGNORECASE
)
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|count|average)\b[\W\d]*", re.IGNORECASE)


def from_table(table: Table) -> ParsedDataset:
    parsed = ParsedDataset(table=table)
    _add_table(parsed, table, "", None)
    return _with_settled_labels(parsed)


def from_tables(folder: Path, files: Sequence[Path], options: TableOptions) -> ParsedDataset:
    """The examples of a table, or several, for each split: train.tsv, or test/part-0.parquet."""
    parsed = ParsedDataset()
    for path in files:
        place = path.relative_to(folder)
        split = next(filter(None, map(split_in, reversed(place.parts))), None)
        try:
            if not split:
                raise RetaugError("its name is not that of a split, such as train or test")
            _add_table(parsed, read_table(path, options), f"{place.as_posix()}, ", split)
        except RetaugError as error:
            if split == "train":
                raise
            parsed.skipped.append(Skipped(place.as_posix(), str(error)))
    if not parsed.columns:
        raise RetaugError(
            "The folder has several tables; give one of them, or name them train, dev and test."
        )
    return _with_settled_labels(parsed)


def from_folders(folder: Path, files: Sequence[Path], encoding: str | None) -> ParsedDataset:
    """The examples of CLASS/text.txt, or of SPLIT/CLASS/text.txt."""
    parsed = ParsedDataset()
    unlabelled = Counter[str]()  # texts, by their folder
    folders_of = {path: path.relative_to(folder).parts[:-1] for path in files}
    tops = {folders[0] for folders in folders_of.values() if len(folders) > 1}
    splits = {top: split_in(top) for top in tops}
    for path, folders in folders_of.items():
        origin = path.relative_to(folder).as_posix()
        split = splits.get(folders[0]) if folders else None
        depth = 2 if split else 1
        try:
            if len(folders) != depth or path.suffix.lower() not in TEXT_SUFFIXES:
                raise RetaugError("it is not a text file directly in a class's folder")
            if _NO_LABEL.fullmatch(folders[-1]):
                unlabelled["/".join(folders)] += 1
            else:
                _add(parsed, origin, read_text(path, encoding), folders[-1], split, None)
        except RetaugError as error:
            parsed.skipped.append(Skipped(origin, str(error)))
    for place, count in unlabelled.items():
        parsed.skipped.append(Skipped(place, f"its {count:,} texts have no label"))
    return _with_settled_labels(parsed)


def _add_table(parsed: ParsedDataset, table: Table, prefix: str, table_split: str | None) -> None:
    text = table.column("text")
    label = table.column("label")
    if text == label:
        raise RetaugError("The text and the label are the same column; choose two different ones.")
    texts = table.text_columns(label)
    real_labels = {row.cells[label] for row in table.rows if not _is_total(row.cells, text)}
    for origin, row, split, group in parsed.take(table, prefix, text=texts, label=[label]):
        try:
            if row.cells[label] not in real_labels:
                raise RetaugError("it is a row of totals")
            labels = listed(row.cells[label])
            if len(labels) > 1:
                raise RetaugError(f"it has {len(labels)} labels, and a model gives one")
            _add(parsed, origin, joined(row, texts), "".join(labels), split or table_split, group)
        except RetaugError as error:
            parsed.skipped.append(Skipped(origin, str(error)))


def _is_total(cells: Sequence[str], text: int) -> bool:
    """Whether the row's text says "Total" or the like; if it has no words, whether a cell does."""
    has_words = re.search(r"[^\W\d_]", cells[text])
    return any(map(_TOTAL.fullmatch, [cells[text]] if has_words else cells))


def _add(
    parsed: ParsedDataset, origin: str, text: str, label: str, split: str | None, group: str | None
) -> None:
    text = checked_review(text)
    label = " ".join(clean(unescaped(label)).split())
    if not label:
        raise RetaugError("it has no label")
    parsed.place(origin, split)
    parsed.examples.append(Example(text_id(text), text, (label,), group, origin))


def _with_settled_labels(parsed: ParsedDataset) -> ParsedDataset:
    """The examples with one spelling for each label, and without those marked "no label"."""
    counts = Counter(example.targets[0] for example in parsed.examples)
    forms = {label: _form(label) for label, _ in counts.most_common()}
    marks = _marks(set(forms.values()))
    commonest: dict[str, str] = {}  # spelling, by form
    for label, form in forms.items():
        if form not in marks and commonest.setdefault(form, label) != label:
            parsed.notes.append(f"The label {label!r} was read as {commonest[form]!r}.")

    examples = []
    for example in parsed.examples:
        label = example.targets[0]
        if forms[label] in marks:
            reason = f"it has no label, only the mark {label!r}"
            parsed.skipped.append(Skipped(example.origin, reason))
            parsed.splits.pop(example.origin, None)
        else:
            examples.append(replace(example, targets=(commonest[forms[label]],)))

    if commonest.keys() == {"-1", "0", "1"}:
        parsed.notes.append("-1 was read as a label; if it means that there is none, clear it.")
    counts = Counter(example.targets[0] for example in examples)
    if lone := [repr(label) for label, count in counts.items() if count == 1]:
        more = f" and {len(lone) - 5:,} more" if len(lone) > 5 else ""
        parsed.notes.append(f"Only one example has the label {', '.join(lone[:5])}{more}.")
    return replace(parsed, examples=examples)


def _form(label: str) -> str:
    """What labels share that differ only in case, in width, or in a final . or .0"""
    return re.sub(r"\.$|(?<=\d)\.0+$", "", unicodedata.normalize("NFKC", label).casefold())


def _marks(labels: Collection[str]) -> set[str]:
    """The labels that mean "no label". -1 and - do so unless they are one end of a scale."""
    marks = set(filter(_NO_LABEL.fullmatch, labels))
    others = set(labels) - marks - {"-1", "-"}
    on_a_scale = others <= {"0", "1", "+1"} or any(re.match(r"-\d", label) for label in others)
    if not on_a_scale:
        marks.add("-1")
    if "+" not in others:
        marks.add("-")
    return marks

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
    return _settled(parsed)


def from_tables(folder: Path, files: Sequence[Path], options: TableOptions) -> ParsedDataset:
    """A table, or several, for each split: train.tsv, or test/part-0.parquet."""
    parsed = ParsedDataset()
    for path in files:
        parts = path.relative_to(folder).parts
        try:
            if not (split := next(filter(None, map(split_in, reversed(parts))), None)):
                raise RetaugError("its name is not that of a split, such as train or test")
            _add_table(parsed, read_table(path, options), f"{'/'.join(parts)}, ", split)
        except RetaugError as error:
            if split == "train":
                raise
            parsed.skipped.append(Skipped("/".join(parts), str(error)))
    if not parsed.columns:
        raise RetaugError(
            "The folder has several tables; give one of them, or name them train, dev and test."
        )
    return _settled(parsed)


def from_folders(folder: Path, files: Sequence[Path], encoding: str | None) -> ParsedDataset:
    """CLASS/text.txt, or SPLIT/CLASS/text.txt."""
    parsed, unlabelled = ParsedDataset(), Counter[str]()
    places = {path: path.relative_to(folder).parts[:-1] for path in files}
    splits = {at[0]: split_in(at[0]) for at in places.values() if at[1:]}
    for path, folders in places.items():
        origin = path.relative_to(folder).as_posix()
        split = splits.get(folders[0]) if folders else None
        try:
            if len(folders) != 1 + bool(split) or path.suffix.lower() not in TEXT_SUFFIXES:
                raise RetaugError("it is not a text file directly in a class's folder")
            if _NO_LABEL.fullmatch(folders[-1]):
                unlabelled["/".join(folders)] += 1
            else:
                _add(parsed, origin, read_text(path, encoding), folders[-1], split, None)
        except RetaugError as error:
            parsed.skipped.append(Skipped(origin, str(error)))
    parsed.skipped += (
        Skipped(at, f"its {n:,} texts have no label") for at, n in unlabelled.items()
    )
    return _settled(parsed)


def _add_table(parsed: ParsedDataset, table: Table, prefix: str, its_split: str | None) -> None:
    text, label = table.column("text"), table.column("label")
    if text == label:
        raise RetaugError("The text and the label are the same column; choose two different ones.")
    texts = table.text_columns(label)
    counts = Counter(row.cells[label] for row in table.rows if not _is_total(row.cells, text))
    for origin, row, split, group in parsed.take(table, prefix, text=texts, label=[label]):
        try:
            if not counts[row.cells[label]]:
                raise RetaugError("it is a row of totals")
            if len(labels := listed(row.cells[label])) > 1:
                raise RetaugError(f"it has {len(labels)} labels, and a model gives one")
            _add(parsed, origin, joined(row, texts), "".join(labels), split or its_split, group)
        except RetaugError as error:
            parsed.skipped.append(Skipped(origin, str(error)))


def _is_total(cells: Sequence[str], text: int) -> bool:
    worded = re.search(r"[^\W\d_]", cells[text])
    return any(map(_TOTAL.fullmatch, [cells[text]] if worded else cells))


def _add(
    parsed: ParsedDataset, origin: str, text: str, label: str, split: str | None, group: str | None
) -> None:
    text, label = checked_review(text), " ".join(clean(unescaped(label)).split())
    if not label:
        raise RetaugError("it has no label")
    parsed.place(origin, split)
    parsed.examples.append(Example(text_id(text), text, (label,), group, origin))


def _settled(parsed: ParsedDataset) -> ParsedDataset:
    """Drops the marks for "no label". Labels that differ only in case, width or a final . or .0
    become the commonest spelling."""
    counts = Counter(example.targets[0] for example in parsed.examples)
    folded = {
        label: re.sub(r"\.$|(?<=\d)\.0+$", "", unicodedata.normalize("NFKC", label).casefold())
        for label, _ in counts.most_common()
    }
    marks = _marks(set(folded.values()))
    usual: dict[str, str] = {}
    for label, form in folded.items():
        if form not in marks and usual.setdefault(form, label) != label:
            parsed.notes.append(f"The label {label!r} was read as {usual[form]!r}.")
    examples = []
    for example in parsed.examples:
        if (form := folded[example.targets[0]]) in marks:
            reason = f"it has no label, only the mark {example.targets[0]!r}"
            parsed.skipped.append(Skipped(example.origin, reason))
            parsed.splits.pop(example.origin, None)
        else:
            examples.append(replace(example, targets=(usual[form],)))
    if usual.keys() == {"-1", "0", "1"}:
        parsed.notes.append("-1 was read as a label; if it means that there is none, clear it.")
    if lone := [repr(k) for k, n in Counter(e.targets[0] for e in examples).items() if n == 1]:
        more = f" and {len(lone) - 5:,} more" if lone[5:] else ""
        parsed.notes.append(f"Only one example has the label {', '.join(lone[:5])}{more}.")
    return replace(parsed, examples=examples)


def _marks(labels: Collection[str]) -> set[str]:
    """Those that mean "no label". -1 and - do so unless they are one end of a scale."""
    marks = set(filter(_NO_LABEL.fullmatch, labels))
    others = set(labels) - marks - {"-1", "-"}
    on_a_scale = others <= {"0", "1", "+1"} or any(re.match(r"-\d", label) for label in others)
    return marks | (set() if on_a_scale else {"-1"}) | (set() if "+" in others else {"-"})

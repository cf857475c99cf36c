"""Splits a user's examples into training, validation and test data."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from retaug.common.errors import Advice, RetaugError
from retaug.common.files import digest
from retaug.data.dataset import Dataset, Example, families, hold_out
from retaug.data.formats.archives import is_inside
from retaug.data.formats.parsed import FEWEST_EXAMPLES, LABELLED, ParsedDataset

MAX_CLASSES = 1000
MAX_FOLDED = 5000  # labelled texts; more can spare a test split that decides something
SPLITS = ("train", "validation", "test")
_TEST, _VALIDATION = 0.2, 0.125  # of all, and of the rest: 70/10/20


def own_dataset(
    name: str, task: str, splits: Mapping[str, Sequence[Example]], photos: Path | None
) -> Dataset:
    def photo_bytes(photo: str) -> bytes:
        if photos is None or not is_inside(photo) or not (photos / photo).is_file():
            raise RetaugError(f"The photo {photo} is no longer in {photos}; put it back.")
        return (photos / photo).read_bytes()

    train, validation, test = (splits.get(split, ()) for split in SPLITS)
    reader = photo_bytes if photos else None
    return Dataset(name, train, validation, test, reader, task=task, photo_folder=photos)


def split(parsed: ParsedDataset, whole: Dataset, content_id: Callable[[Example], str]) -> Dataset:
    """Keeps the splits that the source names, and makes the others without parting a family.

    `whole` has all of the parsed's examples in its training split.
    """
    _check_size(parsed, whole)
    contents = {example.origin: content_id(example) for example in parsed.examples}
    family = families(list(contents.values()), [example.group for example in parsed.examples])
    # Data that are all of one split, such as COCO's val alone, are split afresh.
    given = parsed.splits
    if len(given) >= len(parsed.examples) and len(set(given.values())) == 1:
        given = {}
    numbered = list(zip(parsed.examples, family, strict=True))
    named = {number: given[e.origin] for e, number in numbered if e.origin in given}
    splits: dict[str, list[Example]] = defaultdict(list)
    for example, number in numbered:
        splits[given.get(example.origin) or named.get(number, "train")].append(example)
    own_test = bool(splits["test"])
    for name, fraction in (("test", _TEST), ("validation", _VALIDATION)):
        if not splits[name] and (rest := splits["train"]):
            splits["train"], splits[name] = hold_out(
                rest, [contents[e.origin] for e in rest], fraction, by_label=whole.has_labels
            )
    for name in SPLITS:
        if not splits[name]:
            raise RetaugError(f"No example is left for the {name} split" + _cause(parsed))
    fingerprint = digest(*contents.values(), family.tobytes())
    train, validation, test = (splits[name] for name in SPLITS)
    dataset = replace(whole, train=train, validation=validation, test=test, fingerprint=fingerprint)
    if unseen := set(whole.labels) - set(dataset.labels):
        raise RetaugError(f"The label {min(unseen)!r} has no training example; give it one.")
    return replace(dataset, own_test=own_test)


def fold_count(examples: int) -> int:
    return 5 if examples <= 2000 else 3


def folds_for(dataset: Dataset) -> int:
    """0 unless it is a small table of labelled texts."""
    rows = len(dataset.train) + len(dataset.validation) + len(dataset.test) * (not dataset.own_test)
    small = dataset.task == LABELLED and dataset.fingerprint and rows <= MAX_FOLDED
    return fold_count(rows) if small else 0


def pooled(dataset: Dataset) -> Dataset:
    """For folds: all examples train, but for a test split that the source names."""
    if dataset.pooled_from:
        return dataset
    train = [*dataset.train, *dataset.validation, *(() if dataset.own_test else dataset.test)]
    test = dataset.test if dataset.own_test else train
    return replace(dataset, train=train, validation=train, test=test, pooled_from=dataset.digest)


def _cause(parsed: ParsedDataset) -> str:
    if not (groups := {example.group for example in parsed.examples} - {None}):
        return "; bring more examples that differ, and name no split for them."
    table = parsed.table
    name = f"column {table.names[table.column('group')]!r}" if table else "group column"
    return Advice(
        f", because the {name} puts the rows into {len(groups):,} groups, and a group is never "
        "parted; if that column means something else, choose none (0) with",
        "group_column",
    )


def _check_size(parsed: ParsedDataset, whole: Dataset) -> None:
    count, skipped, classes = len(parsed.examples), parsed.skipped, len(whole.labels)
    if count < FEWEST_EXAMPLES:
        why = (
            f" Skipped {len(skipped):,}, first {skipped[0].where}: " + skipped[0].reason
            if skipped
            else ""
        )
        raise RetaugError(
            f"Only {count} examples can be used; bring at least {FEWEST_EXAMPLES}." + why
        )
    if whole.has_labels and not 2 <= classes <= min(MAX_CLASSES, count / 2):
        raise RetaugError(
            f"There are {classes:,} different labels in {count:,} examples; choose "
            f"a label column with 2 to {MAX_CLASSES:,} values that repeat."
        )

"""Splits a user's examples into training, validation and test data."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.data.dataset import Dataset, Example, families, hold_out
from retaug.data.formats.archives import is_inside
from retaug.data.formats.parsed import FEWEST_EXAMPLES, LABELLED, ParsedDataset

MAX_CLASSES = 1000
MAX_FOLDED = 5000  # labelled texts; more can spare a test split that decides something
SPLITS = ("train", "validation", "test")
_HELD_OUT = {"test": 0.2, "validation": 0.125}  # of all, and then of the rest: 70/10/20


def own_dataset(
    name: str, task: str, splits: Mapping[str, Sequence[Example]], photos: Path | None
) -> Dataset:
    """A user's dataset. `photos` is the folder that its examples' file names are relative to."""

    def photo_bytes(photo: str) -> bytes:
        if photos is None or not is_inside(photo) or not (photos / photo).is_file():
            raise RetaugError(f"The photo {photo} is no longer in {photos}; put it back.")
        return (photos / photo).read_bytes()

    train, validation, test = (splits.get(split, ()) for split in SPLITS)
    reader = photo_bytes if photos else None
    return Dataset(name, train, validation, test, reader, task=task, photo_folder=photos)


def split(parsed: ParsedDataset, whole: Dataset, content_id: Callable[[Example], str]) -> Dataset:
    """Keeps the splits that the source names, and makes the others without parting a family.

    `whole` has all of the parsed examples in its training split.
    """
    _check_size(parsed, whole)
    contents = {example.origin: content_id(example) for example in parsed.examples}
    family = families(list(contents.values()), [example.group for example in parsed.examples])
    splits = _named_splits(parsed, family.tolist())
    own_test = bool(splits["test"])
    for name, fraction in _HELD_OUT.items():
        rest = splits["train"]
        if rest and not splits[name]:
            ids = [contents[example.origin] for example in rest]
            splits["train"], splits[name] = hold_out(rest, ids, fraction, by_label=whole.has_labels)
    for name in SPLITS:
        if not splits[name]:
            raise _empty_split(parsed, name)
    dataset = replace(
        whole,
        train=splits["train"],
        validation=splits["validation"],
        test=splits["test"],
        fingerprint=digest(*contents.values(), family.tobytes()),
        own_test=own_test,
    )
    if unseen := set(whole.labels) - set(dataset.labels):
        raise RetaugError(f"The label {min(unseen)!r} has no training example; give it one.")
    return dataset


def fold_count(examples: int) -> int:
    return 5 if examples <= 2000 else 3


def folds_for(dataset: Dataset) -> int:
    """The number of folds for a user's small table of labelled texts; 0 for any other dataset."""
    rows = len(dataset.train) + len(dataset.validation)
    if not dataset.own_test:
        rows += len(dataset.test)
    is_small = dataset.task == LABELLED and dataset.fingerprint and rows <= MAX_FOLDED
    return fold_count(rows) if is_small else 0


def pooled(dataset: Dataset) -> Dataset:
    """The dataset for folds: all examples train, but for a test split that the source names."""
    if dataset.pooled_from:
        return dataset
    train = [*dataset.train, *dataset.validation, *(() if dataset.own_test else dataset.test)]
    test = dataset.test if dataset.own_test else train
    return replace(dataset, train=train, validation=train, test=test, pooled_from=dataset.digest)


def _named_splits(parsed: ParsedDataset, family: Sequence[int]) -> dict[str, list[Example]]:
    """The examples by the split that the source names for them or their family; else train."""
    named = parsed.splits
    # Data that are all of one split, such as COCO's val alone, are split afresh.
    if len(named) >= len(parsed.examples) and len(set(named.values())) == 1:
        named = {}
    numbered = list(zip(parsed.examples, family, strict=True))
    of_family = {number: named[e.origin] for e, number in numbered if e.origin in named}
    splits = defaultdict(list)
    for example, number in numbered:
        splits[named.get(example.origin) or of_family.get(number, "train")].append(example)
    return splits


def _empty_split(parsed: ParsedDataset, name: str) -> RetaugError:
    fact = f"No example is left for the {name} split"
    groups = {example.group for example in parsed.examples} - {None}
    if not groups:
        return RetaugError(f"{fact}; bring more examples that differ, and name no split for them.")
    table = parsed.table
    column = f"column {table.names[table.column('group')]!r}" if table else "group column"
    return RetaugError(
        f"{fact}, because the {column} puts the rows into {len(groups):,} groups, and a group is "
        "never parted; if that column means something else, choose none (0) with",
        option="group_column",
    )


def _check_size(parsed: ParsedDataset, whole: Dataset) -> None:
    count = len(parsed.examples)
    if count < FEWEST_EXAMPLES:
        message = f"Only {count} examples can be used; bring at least {FEWEST_EXAMPLES}."
        if parsed.skipped:
            first = parsed.skipped[0]
            message += f" Skipped {len(parsed.skipped):,}, first {first.where}: {first.reason}"
        raise RetaugError(message)
    classes = len(whole.labels)
    if whole.has_labels and not 2 <= classes <= min(MAX_CLASSES, count / 2):
        raise RetaugError(
            f"There are {classes:,} different labels in {count:,} examples; choose "
            f"a label column with 2 to {MAX_CLASSES:,} values that repeat."
        )

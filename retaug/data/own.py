"""A user's dataset: recognizing its layout, splitting it, and keeping it beside its models."""

from collections import Counter, defaultdict
from dataclasses import astuple, replace
from pathlib import Path

from retaug.data.dataset import Dataset, Example, Task, families, hold_out
from retaug.data.formats.archives import is_inside
from retaug.data.formats.intake import FEWEST_EXAMPLES, Intake
from retaug.errors import RetaugError
from retaug.files import digest, write_json
from retaug.storage import FORMAT, load_json

MAX_CLASSES = 1000
_TEST, _VALIDATION = 0.2, 0.125  # of all, and of the rest: 70/10/20
_SPLITS = ("train", "validation", "test")


def to_dataset(intake: Intake, name: str) -> Dataset:
    """Keeps the splits that the source names, and makes the others without parting a family."""
    _check_size(intake)
    dataset = _dataset(name, intake.task, defaultdict(list), intake.photos)
    contents = {example.origin: dataset.content_id(example) for example in intake.examples}
    family = families(list(contents.values()), [example.group for example in intake.examples])
    # Data that are all of one split, such as COCO's val alone, are split afresh.
    given = intake.splits
    if len(given) >= len(intake.examples) and len(set(given.values())) == 1:
        given = {}
    named = {
        number: given[example.origin]
        for example, number in zip(intake.examples, family, strict=True)
        if example.origin in given
    }
    splits: dict[str, list[Example]] = defaultdict(list)
    for example, number in zip(intake.examples, family, strict=True):
        splits[given.get(example.origin) or named.get(number, "train")].append(example)
    for split, fraction in (("test", _TEST), ("validation", _VALIDATION)):
        if not splits[split] and (rest := splits["train"]):
            splits["train"], splits[split] = hold_out(
                rest, [contents[e.origin] for e in rest], fraction, by_label=intake.task == "label"
            )
    for split in _SPLITS:
        if not splits[split]:
            raise RetaugError(
                f"No example is left for the {split} split; use more, and smaller, groups."
            )
    fingerprint = digest(*contents.values(), family.tobytes())
    dataset = replace(_dataset(name, intake.task, splits, intake.photos), fingerprint=fingerprint)
    unseen = {e.targets[0] for e in intake.examples} - set(dataset.labels)
    if unseen and intake.task == "label":
        raise RetaugError(f"The label {min(unseen)!r} has no training example; give it one.")
    return dataset


def _check_size(intake: Intake) -> None:
    if len(intake.examples) < FEWEST_EXAMPLES:
        skipped = intake.skipped
        why = (
            f" ({len(skipped)} skipped; {skipped[0].where}: {skipped[0].reason})" if skipped else ""
        )
        raise RetaugError(
            f"Only {len(intake.examples)} examples can be used{why}; bring at least "
            f"{FEWEST_EXAMPLES}."
        )
    classes = len(Counter(example.targets[0] for example in intake.examples))
    if intake.task == "label" and not 2 <= classes <= min(MAX_CLASSES, len(intake.examples) / 2):
        raise RetaugError(
            f"There are {classes:,} different labels in {len(intake.examples):,} examples; choose "
            f"a label column with 2 to {MAX_CLASSES:,} values that repeat."
        )


def save_dataset(dataset: Dataset, path: Path) -> None:
    splits = {split: [astuple(e) for e in getattr(dataset, split)] for split in _SPLITS}
    photos = dataset.photo_folder and str(dataset.photo_folder)
    about = {"task": dataset.task, "photos": photos, "fingerprint": dataset.fingerprint}
    write_json(path, {"format": FORMAT, **about, **splits})


def load_dataset(path: Path, name: str) -> Dataset:
    content = load_json(path)
    splits = {
        split: [replace(Example(*row), targets=tuple(row[2])) for row in content[split]]
        for split in _SPLITS
    }
    photos = content["photos"] and path.parent / content["photos"]
    dataset = _dataset(name, content.get("task", "caption" if photos else "label"), splits, photos)
    return replace(dataset, fingerprint=content["fingerprint"])


def _dataset(
    name: str, task: Task, splits: dict[str, list[Example]], folder: Path | None
) -> Dataset:
    def photo_bytes(photo: str) -> bytes:
        if folder is None or not is_inside(photo) or not (folder / photo).is_file():
            raise RetaugError(f"The photo {photo} is no longer in {folder}; put it back.")
        return (folder / photo).read_bytes()

    train, validation, test = (splits[split] for split in _SPLITS)
    return Dataset(
        name,
        train,
        validation,
        test,
        photo_bytes if folder else None,
        task=task,
        photo_folder=folder,
    )

"""All that comes before training: from a dataset's name or path to its collection.

A collection is the folder that a dataset's models share. It holds the split examples, the words
and the memory.
"""

import shutil
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.common.files import SHIPPED_MODELS, atomic, lock
from retaug.common.progress import console, one_line
from retaug.common.specialties import specialized
from retaug.data.dataset import Dataset
from retaug.data.formats.frames import TableLike, as_place
from retaug.data.formats.layouts import parse_dataset
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import TableOptions
from retaug.data.sets.public import PUBLIC, is_public
from retaug.data.splitting import folds_for
from retaug.retrieval.memory import Memory
from retaug.retrieval.vocabulary import Vocabulary, open_vocabulary
from retaug.store.checkpoints import load_vocabulary, save_memory, save_vocabulary
from retaug.store.collections import OWN, Collection, own_models, read_collection, save_probe, slug
from retaug.store.datasets import as_trained, dataset_of, save_dataset
from retaug.tasks import TASKS
from retaug.tasks.splits import training_memory
from retaug.tasks.variants import Variant
from retaug.training.loop import processes
from retaug.training.sentences import sentence_memory


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a user may choose for a collection."""

    out: Path | None = None  # a models root; None is the workspace's
    encoder: str | None = None
    vectors: Path | None = None


def open_dataset(source: TableLike, options: TableOptions, out: Path | None = None) -> Dataset:
    """The dataset to train on, split.

    `source` is a public dataset, one that was prepared before, a file or folder, or rows.
    """
    source = as_place(source)
    if is_public(source):
        return PUBLIC[str(source)].read()
    path = Path(source)
    # A path comes first: its files may have changed since a dataset was named after it.
    collection = read_collection(path if path.exists() else (out or own_models()) / source)
    if collection:
        return dataset_of(collection)
    parsed = parse_dataset(path, options)
    report_reading(parsed)
    dataset = TASKS[parsed.task].split(parsed, own_name(path.resolve().stem))
    console.print(TASKS[dataset.task].summary(dataset))
    return dataset


def report_reading(parsed: ParsedDataset) -> None:
    """Prints what was assumed and skipped."""
    for note in (*parsed.notes, *(skipped.note for skipped in parsed.skipped)):
        console.print(one_line(note))


def own_name(title: str) -> str:
    """A name for a user's dataset that no public one has."""
    name = slug(title)
    return f"{name}-data" if name in PUBLIC or (SHIPPED_MODELS / name).exists() else name


def shipped_relative(dataset: Dataset) -> Collection | None:
    """The shipped collection of the same task, which a small dataset starts from."""
    task = TASKS[dataset.task]
    small = dataset.name not in PUBLIC and len(dataset.train) < task.small_below
    return read_collection(SHIPPED_MODELS / task.dataset) if small else None


def prepare(dataset: Dataset, setup: Setup, variant: Variant | None = None) -> Collection:
    """The collection, with the memory that `variant` needs. What is on disk is skipped."""
    there_before = set((setup.out or own_models()).resolve().glob("*"))
    collection = claim(dataset, setup)
    try:
        return _prepared(dataset, setup, collection, variant)
    except RetaugError:
        # A new collection goes again, or a mistyped encoder or file would stick to it.
        if collection.folder not in there_before:
            shutil.rmtree(collection.folder, ignore_errors=True)
        raise


def _prepared(
    dataset: Dataset, setup: Setup, collection: Collection, variant: Variant | None
) -> Collection:
    if variant:
        memory = variant.memory
        collection = replace(
            collection,
            encoder=setup.encoder or memory.encoder or collection.encoder,
            tuned=memory.tuned and not collection.folds,  # such keys would know held-out labels
            open_vocabulary=memory.open_vocabulary,
            things=memory.things,
        )
    dataset = as_trained(dataset, collection)
    with processes.main_first(), lock(collection.shared):
        if not collection.words.is_file():
            save_vocabulary(_vocabulary(dataset, setup, collection), collection.words)
        if not collection.per_encoder("memory").is_file():
            console.print("Building the memory")
            words = load_vocabulary(collection.words)
            build = specialized(training_memory, collection.source)
            _save(build(dataset, collection.encoder, words, collection.tuned), collection)
        if variant and variant.memory.sentences:
            collection = replace(collection, sentences=True)
            if not collection.per_encoder("memory").is_file():
                _save(sentence_memory(dataset, collection), collection)
    return collection


def _vocabulary(dataset: Dataset, setup: Setup, collection: Collection) -> Vocabulary:
    if collection.open_vocabulary:
        return specialized(copyable_words, collection.source)(dataset, collection.encoder)
    console.print("Learning word vectors")
    relative = shipped_relative(dataset)
    donor = setup.vectors or (load_vocabulary(relative.words) if relative else None)
    return collection.task.learn_vocabulary(dataset, donor)


def copyable_words(dataset: Dataset, encoder: str) -> Vocabulary:
    """The open vocabulary of a model that copies."""
    texts = [text for example in dataset.train for text in example.targets]
    return open_vocabulary(texts, TASKS[dataset.task].style)


def _save(memory: Memory, collection: Collection) -> None:
    save_memory(memory, collection.per_encoder("memory"))
    save_probe(collection)


def claim(dataset: Dataset, setup: Setup) -> Collection:
    """The collection that holds these very data, or a new one. Quick: nothing is encoded yet."""
    root = (setup.out or own_models()).resolve()
    # The shipped models keep their names, so the user's own take another.
    name = f"my-{dataset.name}" if dataset.name in PUBLIC and not setup.out else dataset.name
    with lock(root):
        for number in count(1):
            folder = root / (name if number == 1 else f"{name}-{number}")
            if not folder.exists():
                break
            existing = read_collection(folder)
            if existing and _holds(existing, dataset, setup):
                photos = dataset.photo_folder
                if photos and dataset_of(existing).photo_folder != photos:  # they were moved
                    save_dataset(dataset, existing.examples)
                return replace(existing, encoder=setup.encoder or existing.encoder)
        return _new_collection(folder, dataset, setup)


def _holds(collection: Collection, dataset: Dataset, setup: Setup) -> bool:
    """Whether it has these data, and the word vectors that were asked for, if any were."""
    if setup.vectors:
        vectors_fit = collection.vectors == setup.vectors.name
    else:
        vectors_fit = collection.vectors is None or collection.words.is_file()
    return vectors_fit and collection.data_digest == dataset.digest


def _new_collection(folder: Path, dataset: Dataset, setup: Setup) -> Collection:
    task = TASKS[dataset.task]
    is_public_set = dataset.name in PUBLIC
    usual = next(iter(task.variants_of(dataset.name).values())).memory
    folds = folds_for(dataset)
    collection = Collection(
        folder,
        task,
        dataset.name if is_public_set else OWN,
        setup.encoder or usual.encoder or task.default_encoder,
        dataset.digest,
        dataset.terms,
        setup.vectors.name if setup.vectors else None,
        open_vocabulary=usual.open_vocabulary,
        things=usual.things,
        folds=folds,
        cross_validated=bool(folds) and not dataset.own_test,
    )
    shipped = read_collection(SHIPPED_MODELS / dataset.name) if is_public_set else None
    with atomic(folder) as draft:
        drafted = replace(collection, folder=draft)
        if shipped and shipped.data_digest == dataset.digest and not setup.vectors:
            shutil.copytree(shipped.shared, drafted.shared, copy_function=shutil.copyfile)
        if not is_public_set:
            save_dataset(dataset, drafted.examples)
        drafted.save()
    return collection

"""From a dataset's name or path to its collection: split, with words and a memory."""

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
from retaug.retrieval.vocabulary import Vocabulary, open_vocabulary
from retaug.store.checkpoints import load_vocabulary, save_memory, save_vocabulary
from retaug.store.collections import OWN, Collection, own_models, read_collection, save_probe, slug
from retaug.store.datasets import as_trained, dataset_of, save_dataset
from retaug.tasks import TASKS
from retaug.tasks.splits import training_memory
from retaug.tasks.variants import Variant
from retaug.training import loop
from retaug.training.sentences import sentence_memory


@dataclass(frozen=True, kw_only=True)
class Setup:
    out: Path | None = None  # a models root; None is the workspace's
    encoder: str | None = None
    vectors: Path | None = None


def open_dataset(source: TableLike, options: TableOptions, out: Path | None = None) -> Dataset:
    """`source` is a public dataset, one that was prepared before, a file or folder, or rows."""
    source = as_place(source)
    if is_public(source):
        return PUBLIC[str(source)].read()
    path = Path(source)
    # A path comes first: its files may have changed since a dataset was named after it.
    if collection := read_collection(path if path.exists() else (out or own_models()) / source):
        return dataset_of(collection)
    report_reading(parsed := parse_dataset(path, options))
    dataset = TASKS[parsed.task].split(parsed, own_name(path.resolve().stem))
    console.print(TASKS[dataset.task].summary(dataset))
    return dataset


def report_reading(parsed: ParsedDataset) -> None:
    for note in (*parsed.notes, *(one.note for one in parsed.skipped)):
        console.print(one_line(note))


def own_name(title: str) -> str:
    name = slug(title)
    return f"{name}-data" if name in PUBLIC or (SHIPPED_MODELS / name).exists() else name


def shipped_relative(dataset: Dataset) -> Collection | None:
    """The shipped collection of the same task, which a small dataset starts from."""
    task = TASKS[dataset.task]
    small = dataset.name not in PUBLIC and len(dataset.train) < task.small_below
    return read_collection(SHIPPED_MODELS / task.dataset) if small else None


def prepare(dataset: Dataset, setup: Setup, variant: Variant | None = None) -> Collection:
    """With the memory that `variant` needs. What is on disk is skipped, so this also resumes."""
    known = set((setup.out or own_models()).resolve().glob("*"))
    collection = claim(dataset, setup)
    try:
        return _prepared(dataset, setup, collection, variant)
    except RetaugError:
        if collection.folder not in known:  # else a mistyped encoder or file would stick to it
            shutil.rmtree(collection.folder, ignore_errors=True)
        raise


def _prepared(
    dataset: Dataset, setup: Setup, collection: Collection, variant: Variant | None
) -> Collection:
    if variant:
        memory = variant.memory
        encoder = setup.encoder or memory.encoder or collection.encoder
        tuned = memory.tuned and not collection.folds  # such keys would know the held-out labels
        collection = replace(
            collection,
            encoder=encoder,
            tuned=tuned,
            open_vocabulary=memory.open_vocabulary,
            things=memory.things,
        )
    dataset = as_trained(dataset, collection)
    with loop.main_first(), lock(collection.shared):
        if collection.open_vocabulary and not collection.words.is_file():
            words = specialized(copyable_words, collection.source)(dataset, collection.encoder)
            save_vocabulary(words, collection.words)
        if not collection.words.is_file():
            console.print("Learning word vectors")
            relative = shipped_relative(dataset)
            donor = setup.vectors or (load_vocabulary(relative.words) if relative else None)
            save_vocabulary(collection.task.learn_vocabulary(dataset, donor), collection.words)
        if not (path := collection.per_encoder("memory")).is_file():
            console.print("Building the memory")
            words = load_vocabulary(collection.words)
            build = specialized(training_memory, collection.source)
            save_memory(build(dataset, collection.encoder, words, collection.tuned), path)
            save_probe(collection)
        if variant and variant.memory.sentences:
            collection = replace(collection, sentences=True)
            if not (path := collection.per_encoder("memory")).is_file():
                save_memory(sentence_memory(dataset, collection), path)
                save_probe(collection)
    return collection


def copyable_words(dataset: Dataset, encoder: str) -> Vocabulary:
    """The open vocabulary of a model that copies."""
    texts = [text for example in dataset.train for text in example.targets]
    return open_vocabulary(texts, TASKS[dataset.task].style)


def claim(dataset: Dataset, setup: Setup) -> Collection:
    """The folder that holds these very data, or a new one. Quick: nothing is encoded yet."""
    root, public = (setup.out or own_models()).resolve(), dataset.name in PUBLIC
    task = TASKS[dataset.task]
    usual = next(iter(task.variants_of(dataset.name).values())).memory
    encoder = setup.encoder or usual.encoder or task.default_encoder
    # The shipped models keep their names, so the user's own take another.
    name = f"my-{dataset.name}" if public and not setup.out else dataset.name
    vectors = setup.vectors.name if setup.vectors else None
    with lock(root):
        for number in count(1):
            folder = root / (name if number == 1 else f"{name}-{number}")
            found = read_collection(folder)
            fits = found and (found.vectors == vectors or (not vectors and found.words.is_file()))
            if found and fits and found.data_digest == dataset.digest:
                if dataset.photo_folder and dataset_of(found).photo_folder != dataset.photo_folder:
                    save_dataset(dataset, found.examples)  # the photos were moved
                return replace(found, encoder=setup.encoder or found.encoder)
            if not folder.exists():
                break
        source = dataset.name if public else OWN
        new = Collection(folder, task, source, encoder, dataset.digest, dataset.terms, vectors)
        new = replace(new, open_vocabulary=usual.open_vocabulary, things=usual.things)
        new = replace(new, folds=folds_for(dataset))
        new = replace(new, cross_validated=bool(new.folds) and not dataset.own_test)
        shipped = read_collection(SHIPPED_MODELS / dataset.name) if public else None
        with atomic(folder) as draft:
            drafted = replace(new, folder=draft)
            if shipped and shipped.data_digest == dataset.digest and not setup.vectors:
                shutil.copytree(shipped.shared, drafted.shared, copy_function=shutil.copyfile)
            if not public:
                save_dataset(dataset, drafted.examples)
            drafted.save()
    return new

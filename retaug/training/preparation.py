"""From a dataset's name or path to its collection: split, with words and a memory."""

import shutil
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from retaug.data import own
from retaug.data.dataset import Dataset
from retaug.data.formats.layouts import take_in
from retaug.data.formats.tables import TableOptions
from retaug.data.sets.public import PUBLIC
from retaug.errors import RetaugError
from retaug.files import atomic, lock
from retaug.folders import SHIPPED_MODELS
from retaug.memory.encoders import default_encoder
from retaug.memory.memory import build_memory
from retaug.memory.word_learning import learn_words
from retaug.memory.words import Words
from retaug.progress import console, one_line
from retaug.store.collections import OWN, Collection, own_models, read_collection, slug
from retaug.tasks.variants import Variant
from retaug.training import team

# With fewer training examples than this, a dataset starts from that one's models.
_RELATIVES = {
    "caption": (5_000, "flickr8k"),
    "label": (20_000, "imdb"),
    "comment": (4_000, "habeas"),
}


@dataclass(frozen=True, kw_only=True)
class Setup:
    out: Path | None = None  # a models root; None is the workspace's
    encoder: str | None = None
    vectors: Path | None = None


def open_dataset(source: str | Path, options: TableOptions, out: Path | None = None) -> Dataset:
    """`source` is a public dataset, one that was prepared before, or a file or folder."""
    if isinstance(source, str) and source in PUBLIC:
        return PUBLIC[source].read()
    for folder in (Path(source), (out or own_models()) / source):
        if collection := read_collection(folder):
            return dataset_of(collection)
    path = Path(source)
    intake = take_in(path, options)
    for note in intake.notes:
        console.print(one_line(note))
    for where, reason in intake.skipped:
        console.print(one_line(f"Skipped {where}: {reason}"))
    dataset = own.to_dataset(intake, own_name(path.resolve().stem))
    console.print(dataset.summary)
    return dataset


def own_name(title: str) -> str:
    name = slug(title)
    return f"{name}-data" if name in PUBLIC or (SHIPPED_MODELS / name).exists() else name


def dataset_of(collection: Collection) -> Dataset:
    if collection.source == OWN:
        return own.load_dataset(collection.examples, collection.name)
    return PUBLIC[collection.source].read()


def shipped_relative(dataset: Dataset) -> Collection | None:
    """The shipped collection of the same task, which a small dataset starts from."""
    size, name = _RELATIVES.get(dataset.task, (0, ""))
    small = dataset.name not in PUBLIC and len(dataset.train) < size
    return read_collection(SHIPPED_MODELS / name) if small else None


def prepare(dataset: Dataset, setup: Setup, variant: Variant | None = None) -> Collection:
    """With the memory that `variant` needs. What is on disk is skipped, so this also resumes."""
    collection = claim(dataset, setup)
    if variant:
        encoder = setup.encoder or variant.encoder or collection.encoder
        collection = replace(collection, encoder=encoder, tuned=variant.tuned_keys)
    with team.leader_first(), lock(collection.shared):
        if not collection.words.is_file():
            if collection.vectors and not setup.vectors:
                raise RetaugError(
                    f"{collection.name} needs {collection.vectors}; give it with --vectors."
                )
            console.print("Learning word vectors")
            relative = shipped_relative(dataset)
            donor = setup.vectors or (Words.load(relative.words) if relative else None)
            learn_words(dataset, donor).save(collection.words)
        if not (path := collection.per_encoder("memory")).is_file():
            console.print("Building the memory")
            words = Words.load(collection.words)
            build_memory(dataset, collection.encoder, words, collection.tuned).save(path)
    return collection


def claim(dataset: Dataset, setup: Setup) -> Collection:
    """The folder that holds these very data, or a new one. Quick: nothing is encoded yet."""
    root, public = (setup.out or own_models()).resolve(), dataset.name in PUBLIC
    encoder = setup.encoder or default_encoder(dataset.task)
    # The shipped models keep their names, so the user's own take another.
    name = f"my-{dataset.name}" if public and not setup.out else dataset.name
    vectors = setup.vectors.name if setup.vectors else None
    with lock(root):
        for number in count(1):
            folder = root / (name if number == 1 else f"{name}-{number}")
            found = read_collection(folder)
            if found and found.data_digest == dataset.digest and vectors in (None, found.vectors):
                if dataset.photo_folder and dataset_of(found).photo_folder != dataset.photo_folder:
                    own.save_dataset(dataset, found.examples)  # the photos were moved
                return replace(found, encoder=setup.encoder or found.encoder)
            if not folder.exists():
                break
        source = dataset.name if public else OWN
        new = Collection(
            folder, dataset.task, source, encoder, dataset.digest, dataset.terms, vectors
        )
        shipped = read_collection(SHIPPED_MODELS / dataset.name) if public else None
        with atomic(folder) as draft:
            drafted = replace(new, folder=draft)
            if shipped and shipped.data_digest == dataset.digest and not setup.vectors:
                shutil.copytree(shipped.shared, drafted.shared, copy_function=shutil.copyfile)
            if not public:
                own.save_dataset(dataset, drafted.examples)
            drafted.save()
    return new

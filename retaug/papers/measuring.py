"""Measures the stored tables for which nothing is trained.

Each model's row is written when it is finished, so a stopped run goes on with the next.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from retaug.common.files import data_folder, lock, write_json
from retaug.common.hub import PREFIX
from retaug.common.progress import console
from retaug.data.dataset import Dataset
from retaug.data.formats.layouts import parse_dataset
from retaug.data.formats.tables import TableOptions
from retaug.data.sets import imdb
from retaug.evaluation.attention import agreement, share_against_effect
from retaug.evaluation.evaluator import answers_under
from retaug.evaluation.experiment import sampled
from retaug.everyday import things
from retaug.model import Model
from retaug.papers import attention
from retaug.pretrained import models, results
from retaug.store.arrays import FORMAT
from retaug.store.cards import Card, find_card
from retaug.store.datasets import dataset_of
from retaug.tasks import PHOTOS

Row = dict[str, Any]


def measure_attention(folder: Path) -> Iterator[tuple[str, Row]]:
    """Attention against the measured sources for each model, and then the shift of attention."""
    path = folder / attention.FILE
    datasets: dict[str, Dataset] = {}  # only the last one, since each takes much memory
    for name, count in attention.EXAMPLES.items():
        if name not in attention.stored(path):
            collection = _card(name).data
            if collection.source not in datasets:
                datasets = {collection.source: dataset_of(collection)}
            dataset = datasets[collection.source]
            model = _model(name)
            split = model.look_up(dataset, sampled(dataset.test, count))
            _keep(path, name, agreement(model, split))
        yield name, attention.stored(path)[name]
    yield attention.SHIFT_MODEL, measure_shift(folder)


def measure_shift(folder: Path) -> Row:
    """How the paper's captioner divides its attention as a caption goes on."""
    path = folder / attention.SHIFT_FILE
    if attention.SHIFT_MODEL not in attention.stored(path):
        model = _model(attention.SHIFT_MODEL)
        dataset = dataset_of(model.card.data)
        split = model.look_up(dataset, sampled(dataset.test, attention.SHIFT_EXAMPLES))
        captions = (model.explain(photo) for photo in split.encoded(range(len(split.examples))))
        shares = [caption.attention["shares"][:, 1] for caption in captions]
        _keep(path, attention.SHIFT_MODEL, attention.shift(shares))
    return attention.stored(path)[attention.SHIFT_MODEL]


def measure_pretrained(folder: Path) -> Iterator[tuple[str, Row]]:
    """The scores of the transformers and of our own models, by the number of neighbors."""
    path = folder / results.FILE
    for source, names in results.MODELS.items():
        dataset = imdb.read() if source == "imdb" else _trial_photos()
        if dataset is None:
            continue
        for name in names:
            if name not in results.stored(path):
                _keep(path, name, {"dataset": source} | _by_neighbors(_model(name), dataset))
            yield name, results.stored(path)[name]


def _by_neighbors(model: Model, dataset: Dataset) -> Row:
    model = replace(model, retriever=replace(model.retriever, k=4))
    split = model.look_up(dataset, sampled(dataset.test, results.REVIEWS), 8)
    answers = answers_under(model, split, [0, 1, 4, 8, "random"])
    scores = {str(condition): answered.scores for condition, answered in answers.items()}
    row = {"examples": len(split.examples), "scores": scores}
    return row | share_against_effect([(model, split)])


def _trial_photos() -> Dataset | None:
    path = data_folder() / "coco" / "trial_photos.zip"
    if not path.is_file():
        console.print(f"The captioners are left out, since there is no {path}.")
        return None
    parsed = parse_dataset(path, TableOptions())
    return PHOTOS.own_dataset("", {"test": parsed.examples}, parsed.photos)


def _card(name: str) -> Card | models.ExternalCard:
    return models.pretrained_card(name) if name.startswith(PREFIX) else find_card(name)


def _model(name: str) -> Model:
    card = _card(name)
    if not isinstance(card, models.ExternalCard):
        return Model.of(card)
    model = models.WrappedModel.around(card, models.pretrained_reader(name))
    return model.with_memory(model.memory.subset(lambda entry: not things.is_its(entry)))


def _keep(path: Path, name: str, row: Row) -> None:
    """Adds a model's row to the file. The digest of its weights shows when the row is stale."""
    if not name.startswith(PREFIX):
        row |= {"weights_digest": find_card(name).weights_digest}
    with lock(path):
        write_json(path, {"format": FORMAT, "models": attention.stored(path) | {name: row}})

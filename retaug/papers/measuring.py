"""Measures the two stored tables for which nothing is trained. Each model is kept as it ends."""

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
from retaug.evaluation.controls import Condition, Controls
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
    datasets = dict[str, Dataset]()
    for name, count in attention.EXAMPLES.items():
        if name not in attention.stored(path := folder / attention.FILE):
            model, card = _model(name), _card(name)
            if card.data.source not in datasets:
                datasets = {card.data.source: dataset_of(card.data)}
            dataset = datasets[card.data.source]
            _keep(
                path, name, agreement(model, model.look_up(dataset, sampled(dataset.test, count)))
            )
        yield name, attention.stored(path)[name]


def measure_pretrained(folder: Path) -> Iterator[tuple[str, Row]]:
    for source, names in results.MODELS.items():
        dataset = imdb.read() if source == "imdb" else _trial_photos()
        for name in names if dataset else ():
            if dataset and name not in results.stored(path := folder / results.FILE):
                _keep(path, name, {"dataset": source} | _by_neighbors(_model(name), dataset))
            yield name, results.stored(path)[name]


def _by_neighbors(model: Model, dataset: Dataset) -> Row:
    model = replace(model, retriever=replace(model.retriever, k=4))
    split = model.look_up(dataset, sampled(dataset.test, results.REVIEWS), 8)
    controls = Controls(model, split)
    conditions: dict[str, Condition] = {str(n): controls.nearest(n) for n in (0, 1, 4, 8)}
    found = answers_under(model, split, conditions | {"random": controls.random})
    row = {"examples": len(split.examples), "scores": {n: one.scores for n, one in found.items()}}
    return row | share_against_effect([(model, split)])


def _trial_photos() -> Dataset | None:
    if not (path := data_folder() / "coco" / "trial_photos.zip").is_file():
        console.print(f"The captioners are left out, since there is no {path}.")
        return None
    parsed = parse_dataset(path, TableOptions())
    return PHOTOS.own_dataset("", {"test": parsed.examples}, parsed.photos)


def _card(name: str) -> Card | models.ExternalCard:
    return models.pretrained_card(name) if name.startswith(PREFIX) else find_card(name)


def _model(name: str) -> Model:
    if not isinstance(card := _card(name), models.ExternalCard):
        return Model.of(card)
    model = models.WrappedModel.around(card, models.pretrained_reader(name))
    return model.with_memory(model.memory.subset(lambda entry: not things.is_its(entry)))


def _keep(path: Path, name: str, row: Row) -> None:
    """With the digest of the weights, by which a stale row is noticed."""
    if not name.startswith(PREFIX):
        row |= {"weights_digest": find_card(name).weights_digest}
    with lock(path):
        write_json(path, {"format": FORMAT, "models": attention.stored(path) | {name: row}})

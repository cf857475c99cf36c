"""Scores a model's stored weights, and writes what lets the app work without the dataset."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from retaug.analysis import projections
from retaug.analysis.evaluation import Evaluation, evaluate, look_up_test
from retaug.analysis.results import RESULTS
from retaug.data.dataset import Dataset
from retaug.data.text import tokenize
from retaug.files import lock, write_json
from retaug.models import checkpoints
from retaug.models.captioner import Captioner
from retaug.models.cards import Card
from retaug.models.collections import OWN, Collection
from retaug.progress import console
from retaug.retrieval.memory import Memory
from retaug.retrieval.splits import look_up
from retaug.storage import FORMAT, load_json, save_arrays

_FAR_PERCENTILE = 99


def record(dataset: Dataset, card: Card) -> Card:
    """The card is written last: a card with scores means that everything else is there."""
    console.print(f"Scoring {card.name} on {len(dataset.test):,} test examples")
    model = checkpoints.load(card)
    split = look_up_test(model, dataset)
    result = evaluate(model, dataset, split, full=True)
    save_evaluation(card.folder / RESULTS, result)
    with lock(card.data.shared):
        if not card.data.per_encoder("test").is_file():
            _save_examples(card, dataset, model.memory)
        draw_map(card.data, model.memory)
        if isinstance(model, Captioner) and card.data.source != OWN:
            _describe(model, dataset)
    distances = look_up(dataset, dataset.validation, model.memory).distances
    far = float(np.percentile(distances, _FAR_PERCENTILE))
    card = replace(card, scores=result.scores, far_distance=far)
    card.save(card.folder)
    return card


def save_evaluation(path: Path, result: Evaluation) -> None:
    columns = {name: array for name, array in result.columns.items() if name != "truth"}
    maps = {f"map/{name}": points.astype(np.float16) for name, points in result.maps.items()}
    save_arrays(path, columns | maps, **result.notes)


def draw_map(collection: Collection, memory: Memory) -> None:
    if not collection.per_encoder("map").is_file():
        console.print("Drawing the map of the memory")
        points = projections.umap(memory.keys.stored).astype(np.float16)
        save_arrays(collection.per_encoder("map"), {"points": points})


def _save_examples(card: Card, dataset: Dataset, memory: Memory) -> None:
    split = look_up(dataset, dataset.test, memory)
    columns = {"distance": split.distances.astype(np.float16)}
    if dataset.task == "label":
        lengths = [len(tokenize(example.input, "review")) for example in dataset.test]
        truth = [dataset.labels.index(example.targets[0]) for example in dataset.test]
        columns["truth"] = np.array(truth, np.int16)
        columns["neighbor_label"] = memory.target_rows[split.neighbors].astype(np.int16)
    else:
        lengths = [len(tokenize(example.targets[0], "caption")) for example in dataset.test]
    save_arrays(
        card.data.per_encoder("test"),
        columns | {"length": np.array(lengths, np.int32)},
        ids=[example.id for example in dataset.test],
        labels=dataset.labels,
    )


def _describe(model: Captioner, dataset: Dataset) -> None:
    """The best captioner so far, on validation data, describes the photos that cannot ship."""
    card, path = model.card, model.card.data.descriptions
    score = card.validation_score
    if card.recipe["select_by"] != "cider" or (
        path.is_file() and load_json(path)["cider"] >= score
    ):
        return
    captions = model.captions(look_up(dataset, dataset.train, model.memory))
    described = dict(zip((example.id for example in dataset.train), captions, strict=True))
    write_json(path, {"format": FORMAT, "model": card.name, "cider": score, "photos": described})

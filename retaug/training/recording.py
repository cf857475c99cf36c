"""Scores a model's stored weights, and writes what lets the app work without the dataset."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from retaug.analysis import projections
from retaug.common.files import lock, write_json
from retaug.common.hub import SHARED_ENCODER
from retaug.common.progress import console
from retaug.common.specialties import specialized
from retaug.data.dataset import Dataset
from retaug.data.text import tokenize
from retaug.evaluation import behavior, metrics
from retaug.evaluation.evaluator import Evaluation, answers, look_up_test
from retaug.exposure.measuring import assess, exposure_path, save_exposure
from retaug.model import Model
from retaug.retrieval.memory import Memory
from retaug.retrieval.retriever import Retriever
from retaug.store.arrays import FORMAT, Arrays, load_arrays, load_json, save_arrays
from retaug.store.cards import RESULTS, Card
from retaug.store.collections import OWN, Collection, save_samples
from retaug.tasks import PHOTOS
from retaug.tasks.splits import look_up


def record(dataset: Dataset, card: Card) -> Card:
    """The card is written last: a card with scores means that everything else is there."""
    model = Model.of(card)
    if card.data.cross_validated:  # the folds' models have answered
        truth = {"truth": np.array([model.reader.label_id(e.targets[0]) for e in dataset.test])}
        scores = metrics.scores(load_arrays(card.folder / RESULTS)[0] | truth)
    else:
        console.print(f"Scoring {card.name} on {len(dataset.test):,} test examples")
        result = assess(model, look_up_test(card, model, dataset), full=True)
        save_evaluation(card.folder / RESULTS, result)
        if result.runs:
            save_exposure(exposure_path(card), result.exposure(card))
        scores = result.scores
    is_public = card.data.source != OWN
    if is_public and behavior.suits(model):
        behavior.save_behavior(card, behavior.measure_behavior(model))
    with lock(card.data.shared):
        if not card.data.per_encoder("test").is_file():
            _save_examples(card, dataset, model.memory)
        if card.data.encoder == SHARED_ENCODER:
            save_samples(card.data)
        if len(model.memory):
            draw_map(card.data, model.memory)
        if is_public and model.task is PHOTOS:
            specialized(describe, card.data.source)(card, model, dataset)
    card = replace(card, scores=scores, far_distance=far_distance(model, dataset))
    card.save(card.folder)
    return card


def far_distance(model: Model, dataset: Dataset) -> float | None:
    if not len(model.memory):
        return None
    examples = dataset.validation
    distances = look_up(dataset, examples, Retriever(model.memory)).distances.tolist()
    remoteness = map(model.reader.remoteness, distances, (example.input for example in examples))
    return float(np.percentile(list(remoteness), model.reader.far_percentile))


def save_evaluation(path: Path, result: Evaluation) -> None:
    columns = {name: array for name, array in result.columns.items() if name != "truth"}
    save_arrays(path, columns, **result.notes)


def draw_map(collection: Collection, memory: Memory) -> None:
    if not collection.per_encoder("map").is_file():
        console.print("Drawing the map of the memory")
        points = projections.umap(memory.keys.stored).astype(np.float16)
        save_arrays(collection.per_encoder("map"), {"points": points})


def _save_examples(card: Card, dataset: Dataset, memory: Memory) -> None:
    split = look_up(dataset, dataset.test, Retriever(memory))
    columns: Arrays = {"distance": split.distances.astype(np.float16)} if len(memory) else {}
    if dataset.labels:
        truth = [dataset.labels.index(example.targets[0]) for example in dataset.test]
        columns["truth"] = np.array(truth, np.int16)
    else:
        lengths = [len(tokenize(example.targets[0], "caption")) for example in dataset.test]
        columns["length"] = np.array(lengths, np.int32)
    if dataset.labels and len(memory):
        lengths = [len(tokenize(example.input, "review")) for example in dataset.test]
        columns["length"] = np.array(lengths, np.int32)
        columns["neighbor_label"] = memory.target_rows[split.neighbors[:, 0]].astype(np.int16)
    if card.data.task.repeats_targets:
        columns["unseen"] = dataset.unseen
    save_arrays(
        card.data.per_encoder("test"),
        columns,
        ids=[example.id for example in dataset.test],
        labels=dataset.labels,
    )


def describe(card: Card, model: Model, dataset: Dataset) -> None:
    """The best captioner so far, on validation data, describes the photos that cannot ship."""
    path = card.data.descriptions
    score = card.validation_score
    if card.recipe.select_by != "cider" or (path.is_file() and load_json(path)["cider"] >= score):
        return
    captions = answers(model, model.look_up(dataset, dataset.train)).outputs
    described = dict(zip((example.id for example in dataset.train), captions, strict=True))
    write_json(path, {"format": FORMAT, "model": card.name, "cider": score, "photos": described})

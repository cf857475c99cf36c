"""All that shows one decoder's exposure bias on the test split, kept beside its weights."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from retaug.analysis import discrepancy, projections, recovery
from retaug.analysis.discrepancy import States
from retaug.analysis.intervals import Interval, bootstrap, mean_interval
from retaug.data.dataset import Dataset
from retaug.evaluation.evaluator import answers
from retaug.evaluation.held_out import look_up_test
from retaug.evaluation.metrics import score
from retaug.pipeline import Pipeline
from retaug.readers.lstm_generator import generator_of
from retaug.store import checkpoints
from retaug.store.arrays import save_arrays
from retaug.store.cards import Card
from retaug.store.datasets import dataset_of
from retaug.studies.results import read_cached

MAPPED = 300  # test examples


@dataclass(frozen=True)
class Gap:
    """Between the end states under teacher forcing and running free."""

    d_mc: Interval
    d_pw: Interval
    d_pw_strangers: Interval
    d_pw_ratio: Interval
    points: list[tuple[float, float]]  # of the first examples: all forced ones, then all free


@dataclass(frozen=True)
class Exposure:
    title: str
    metric: str
    quality: Interval
    gap: Gap
    published_gap: Gap
    gap_by_step: list[Interval]
    recovery: recovery.Recovery
    outputs: list[str]  # of the mapped examples


_SCHEMA = TypeAdapter(Exposure)


def exposure_of(card: Card) -> Exposure:
    """Stored, or else measured now."""
    return read_exposure(card) if exposure_path(card).is_file() else measured_exposure(card)


def exposure_path(card: Card, rung: float | None = None) -> Path:
    return card.folder / f"exposure{f'-{rung:g}' if rung else ''}.safetensors"


def read_exposure(card: Card, rung: float | None = None) -> Exposure:
    return _SCHEMA.validate_python(read_cached(exposure_path(card, rung))[1])


def save_exposure(dataset: Dataset, card: Card, beside: Card | None = None) -> None:
    """With `beside`, `card` is a rung of that model's ladder."""
    path = exposure_path(beside, card.variant.strength("arnet")) if beside else exposure_path(card)
    if not path.is_file():
        save_arrays(path, {}, **_SCHEMA.dump_python(measured_exposure(card, dataset=dataset)))


def measured_exposure(
    card: Card, model: Pipeline[Any] | None = None, dataset: Dataset | None = None
) -> Exposure:
    """`model` is the card's with another memory."""
    model, metric = model or checkpoints.load(card), card.data.task.metric
    reader = generator_of(model.reader)
    split = look_up_test(card, model, dataset or dataset_of(card.data))
    reader, found = reader.knowing_inputs(split.examples), answers(model, split)
    paths = discrepancy.split_paths(reader, split, found.outputs)
    u, v = discrepancy.end_states(paths)
    strength = card.variant.strength("arnet")
    return Exposure(
        card.variant.title
        + f", λ = {strength:g}" * bool(strength)
        + f", seed {card.seed}" * bool(card.seed),
        metric,
        found.interval(metric),
        _gap(u, v),
        _gap(discrepancy.forced_as_published(reader, split), v),
        discrepancy.gap_by_step(paths),
        recovery.summary(recovery.split_mistakes(reader, split)),
        list(found.outputs[:MAPPED]),
    )


def _gap(u: States, v: States) -> Gap:
    columns = discrepancy.pair_columns(u, v)
    mapped = projections.pca(discrepancy.unit(np.concatenate([u, v])))
    return Gap(
        discrepancy.mean_centroid(u, v),
        mean_interval(columns["d_pw"]),
        mean_interval(columns["d_pw_strangers"]),
        bootstrap(lambda rows: score("d_pw_ratio", columns, rows), len(u)),
        _first_points(mapped),
    )


def with_map(exposure: Exposure, points: projections.Points) -> Exposure:
    """With another map of the same end states."""
    return replace(exposure, gap=replace(exposure.gap, points=_first_points(points)))


def _first_points(points: projections.Points) -> list[tuple[float, float]]:
    first = np.concatenate([half[:MAPPED] for half in np.split(points.astype(float), 2)])
    return [(x, y) for x, y in (first - first.mean(0)).round(3).tolist()]

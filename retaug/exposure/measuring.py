"""All that shows one decoder's exposure bias on the test split, kept beside its weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from retaug.analysis import projections
from retaug.evaluation.evaluator import Answers, answers
from retaug.evaluation.held_out import look_up_test
from retaug.evaluation.intervals import Interval, bootstrap, mean_interval
from retaug.evaluation.metrics import score
from retaug.exposure import discrepancy, recovery
from retaug.exposure.discrepancy import States
from retaug.model import Model
from retaug.readers.lstm_generator import generator_of
from retaug.store.arrays import load_arrays, save_arrays
from retaug.store.cards import RESULTS, Card
from retaug.store.datasets import dataset_of
from retaug.tasks.splits import Split

SHOWN = 300  # the first test examples: those on a map, and those that the classifier gets
Map = list[tuple[float, float]]  # all teacher-forced states, then all free ones


@dataclass(frozen=True)
class Gap:
    """Between the end states under teacher forcing and running free."""

    d_mc: Interval
    d_pw: Interval
    d_pw_strangers: Interval  # the unpaired distance: from one input's u to the others' v
    d_pw_ratio: Interval
    points: Map  # by PCA


@dataclass(frozen=True)
class Exposure:
    title: str
    metric: str
    quality: Interval
    gap: Gap
    published_gap: Gap
    gap_by_step: list[Interval]
    recovery: recovery.Recovery
    outputs: list[str]  # of the shown examples
    # Older files lack the rest, and a small test split has no maps and no classifier.
    distances: list[float] = field(default_factory=list)  # each example's, whose mean is d_pw
    maps: dict[str, Map] = field(default_factory=dict)  # "tsne" and "umap"
    classifier_accuracy: Interval | None = None

    @property
    def scores(self) -> dict[str, Interval]:
        """By the names of the metrics."""
        gaps = {name: found for name, found in vars(self.gap).items() if name != "points"}
        scores = gaps | {self.metric: self.quality, "mistake_cost": self.recovery.cost}
        accuracy = self.classifier_accuracy
        return scores | ({"classifier_accuracy": accuracy} if accuracy else {})


_SCHEMA = TypeAdapter(Exposure)


def exposure_of(card: Card) -> Exposure:
    """Stored, or else measured now."""
    return read_exposure(card) if exposure_path(card).is_file() else measured_exposure(card)


def exposure_path(card: Card, strength: float | None = None) -> Path:
    """With `strength`, for another lambda of this model's sweep."""
    return card.folder / f"exposure{f'-{strength:g}' if strength else ''}.safetensors"


def read_exposure(card: Card, strength: float | None = None) -> Exposure:
    path = exposure_path(card, strength)
    stored = _read(path, path.stat().st_mtime_ns if path.exists() else 0)
    return replace(stored, title=title_of(card, strength))


def save_exposure(path: Path, exposure: Exposure) -> None:
    save_arrays(path, {}, **_SCHEMA.dump_python(exposure))


def title_of(card: Card, strength: float | None = None) -> str:
    strength = strength or card.variant.strength("arnet")
    seed = f", seed {card.seed}" if card.seed else ""
    return f"{card.title}, λ = {strength:g}{seed}" if strength else f"{card.title}{seed}"


def measured_exposure(card: Card, model: Model | None = None) -> Exposure:
    """`model` is the card's with another memory."""
    model = model or Model.of(card)
    split = look_up_test(card, model, dataset_of(card.data))
    return measure_exposure(card, model, split, answers(model, split).outputs)


def measure_exposure(card: Card, model: Model, split: Split, outputs: Sequence[str]) -> Exposure:
    """`outputs` are what the model writes for the split."""
    reader, metric = generator_of(model.reader).knowing_inputs(split.examples), model.task.metric
    paths = discrepancy.split_paths(reader, split, outputs)
    u, v = discrepancy.end_states(paths)
    found = Exposure(
        title_of(card),
        metric,
        Answers.stated(reader, split.examples, outputs).interval(metric),
        _gap(u, v),
        _gap(discrepancy.forced_as_published(reader, split), v),
        discrepancy.gap_by_step(paths),
        recovery.summary(recovery.split_mistakes(reader, split)),
        list(outputs[:SHOWN]),
        _rounded(discrepancy.cosine_distance(u, v)),
    )
    if 2 * len(u) < projections.FEWEST_POINTS:
        return found
    maps = {
        "tsne": _shown(projections.tsne(_together(u[:SHOWN], v[:SHOWN]))),  # the slowest
        "umap": _shown(projections.umap(_together(u, v))),
    }
    accuracy = discrepancy.classifier_accuracy(u[:SHOWN], v[:SHOWN])
    return replace(found, maps=maps, classifier_accuracy=accuracy)


@lru_cache(maxsize=64)
def _read(path: Path, _changed: int) -> Exposure:
    stored, results = _SCHEMA.validate_python(load_arrays(path)[1]), path.with_name(RESULTS)
    if stored.distances or path.stem != "exposure" or not results.is_file():
        return stored
    arrays = load_arrays(results)[0]  # where earlier releases kept these two
    mapped = "map/umap" in arrays and len(arrays["map/umap"]) >= projections.FEWEST_POINTS
    maps = {"umap": _shown(arrays["map/umap"])} if mapped else {}
    return replace(stored, distances=_rounded(arrays["d_pw"]), maps=maps)


def _gap(u: States, v: States) -> Gap:
    columns = discrepancy.pair_columns(u, v)
    return Gap(
        discrepancy.mean_centroid(u, v),
        mean_interval(columns["d_pw"]),
        mean_interval(columns["d_pw_strangers"]),
        bootstrap(lambda rows: score("d_pw_ratio", columns, rows), len(u)),
        _shown(projections.pca(_together(u, v))),
    )


def _together(u: States, v: States) -> States:
    return discrepancy.unit(np.concatenate([u, v]))


def _shown(points: projections.Points) -> Map:
    first = np.concatenate([half[:SHOWN] for half in np.split(points.astype(float), 2)])
    return [(x, y) for x, y in (first - first.mean(0)).round(3).tolist()]


def _rounded(distances: States) -> list[float]:
    return list(distances.astype(float).round(4).tolist())

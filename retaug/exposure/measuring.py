"""Measures a decoder's exposure bias on a split, and keeps it beside the weights.

`assess` scores a model and runs it both ways, once. Its scores and its `Exposure` both come from
those runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from retaug.analysis import projections
from retaug.common.errors import RetaugError
from retaug.evaluation import metrics
from retaug.evaluation.evaluator import Evaluation, evaluate, look_up_test, unseen_rows
from retaug.evaluation.intervals import Interval, mean_interval, score_interval
from retaug.exposure import discrepancy, recovery
from retaug.exposure.discrepancy import States
from retaug.model import Model
from retaug.readers.lstm_generator import LstmGenerator, generator_of
from retaug.store.arrays import load_arrays, save_arrays
from retaug.store.cards import RESULTS, Card
from retaug.store.datasets import dataset_of
from retaug.tasks.splits import Split

SHOWN = 300  # the first test examples: those on a map, and those that the classifier gets
Map = list[tuple[float, float]]  # all teacher-forced states, then all free ones


@dataclass(frozen=True)
class Gap:
    """The distance between the end states under teacher forcing (u) and running free (v)."""

    d_mc: Interval
    d_pw: Interval
    d_pw_strangers: Interval  # the unpaired distance: from one input's u to the others' v
    d_pw_ratio: Interval
    points: Map  # by PCA


@dataclass(frozen=True)
class Exposure:
    """All that shows one decoder's exposure bias."""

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
    published_maps: dict[str, Map] = field(default_factory=dict)  # of `published_gap`'s states

    def maps_of(self, published: bool = False) -> dict[str, Map]:
        """Every map that was kept of the end states, by its projection."""
        if published:
            return {"pca": self.published_gap.points, **self.published_maps}
        return {"pca": self.gap.points, **self.maps}

    @property
    def scores(self) -> dict[str, Interval]:
        """Its measures, by the names of the metrics."""
        gaps = {name: value for name, value in vars(self.gap).items() if name != "points"}
        scores = gaps | {self.metric: self.quality, "mistake_cost": self.recovery.cost}
        accuracy = self.classifier_accuracy
        return scores | ({"classifier_accuracy": accuracy} if accuracy else {})


_SCHEMA = TypeAdapter(Exposure)


@dataclass(frozen=True, eq=False)
class Runs:
    """A decoder's runs over a split: teacher-forced, free, and with one wrong word."""

    reader: LstmGenerator
    split: Split
    outputs: Sequence[str]  # what it wrote, running free
    paths: list[discrepancy.Paths]
    mistakes: list[recovery.Mistake]

    @classmethod
    def of(cls, model: Model, split: Split, outputs: Sequence[str]) -> "Runs":
        reader = generator_of(model.reader).with_input_words(split.examples)
        paths = discrepancy.split_paths(reader, split, outputs)
        return cls(reader, split, outputs, paths, recovery.split_mistakes(reader, split))

    def exposure(self, title: str, columns: metrics.Columns) -> Exposure:
        """The summaries and the maps. `columns` are the scores of the outputs."""
        metric = self.reader.task.metric
        u, v = discrepancy.end_states(self.paths)
        published_u = discrepancy.forced_as_published(self.reader, self.split)
        exposure = Exposure(
            title=title,
            metric=metric,
            quality=score_interval(metric, columns),
            gap=_gap(u, v),
            published_gap=_gap(published_u, v),
            gap_by_step=discrepancy.gap_by_step(self.paths),
            recovery=recovery.summary(self.mistakes),
            outputs=list(self.outputs[:SHOWN]),
            distances=_rounded(discrepancy.cosine_distance(u, v)),
        )
        if 2 * len(u) < projections.FEWEST_POINTS:
            return exposure
        maps, published_maps = neighbor_maps([u, published_u], v)
        accuracy = discrepancy.classifier_accuracy(u[:SHOWN], v[:SHOWN])
        return replace(
            exposure, maps=maps, published_maps=published_maps, classifier_accuracy=accuracy
        )


@dataclass
class Assessment(Evaluation):
    """An evaluation, with the measures of exposure bias if the model is a decoder."""

    runs: Runs | None = None

    def exposure(self, card: Card) -> Exposure:
        if self.runs is None:
            raise RetaugError(f"{card.name} writes no words, so it has no exposure bias.")
        return self.runs.exposure(title_of(card), self.columns)


def assess(model: Model, split: Split, *, full: bool = False, java: bool = True) -> Assessment:
    """Scores one of our own models, with the options of `evaluate`."""
    result = Assessment(**vars(evaluate(model, split, full=full, java=java)))
    if "outputs" not in result.notes:  # a classifier is never fed its own output
        return result
    result.runs = Runs.of(model, split, result.notes["outputs"])
    u, v = discrepancy.end_states(result.runs.paths)
    columns = discrepancy.pair_columns(u, v)
    columns["mistake_cost"] = recovery.costs(result.runs.mistakes)
    result.columns |= columns
    result.scores |= metrics.scores(columns)
    result.scores["d_mc"] = discrepancy.mean_centroid(u, v).value
    unseen = unseen_rows(model, split)
    if len(unseen):
        result.scores |= metrics.unseen_scores(columns, unseen)
        result.scores["d_mc" + metrics.UNSEEN] = discrepancy.mean_centroid(
            u[unseen], v[unseen]
        ).value
    return result


def measured_exposure(card: Card, model: Model | None = None) -> Exposure:
    """The exposure on the test split, measured now. `model` is the card's with another memory."""
    model = model or Model.of(card)
    split = look_up_test(card, model, dataset_of(card.data))
    return assess(model, split, java=False).exposure(card)


def exposure_of(card: Card) -> Exposure:
    """A model's stored exposure, or else one that is measured now."""
    return read_exposure(card) if exposure_path(card).is_file() else measured_exposure(card)


def exposure_path(card: Card, strength: float | None = None) -> Path:
    """Where a model's exposure is kept; with `strength`, that of another lambda of its sweep."""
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


@lru_cache(maxsize=64)
def _read(path: Path, _changed: int) -> Exposure:
    stored = _SCHEMA.validate_python(load_arrays(path)[1])
    results = path.with_name(RESULTS)
    if stored.distances or path.stem != "exposure" or not results.is_file():
        return stored
    arrays = load_arrays(results)[0]  # where earlier releases kept these two
    mapped = "map/umap" in arrays and len(arrays["map/umap"]) >= projections.FEWEST_POINTS
    maps = {"umap": _shown(arrays["map/umap"])} if mapped else {}
    return replace(stored, distances=_rounded(arrays["d_pw"]), maps=maps)


def neighbor_maps(forced: Sequence[States], v: States) -> list[dict[str, Map]]:
    """For each set of teacher-forced states, its t-SNE and its UMAP together with the free ones."""
    umaps = projections.umaps([_together(u, v) for u in forced])
    # t-SNE is slow, and so gets only the examples that are shown.
    tsnes = [projections.tsne(_together(u[:SHOWN], v[:SHOWN])) for u in forced]
    return [
        {"tsne": _shown(tsne), "umap": _shown(umap)}
        for tsne, umap in zip(tsnes, umaps, strict=True)
    ]


def _gap(u: States, v: States) -> Gap:
    columns = discrepancy.pair_columns(u, v)
    return Gap(
        discrepancy.mean_centroid(u, v),
        mean_interval(columns["d_pw"]),
        mean_interval(columns["d_pw_strangers"]),
        score_interval("d_pw_ratio", columns),
        _shown(projections.pca(_together(u, v))),
    )


def _together(u: States, v: States) -> States:
    return discrepancy.unit(np.concatenate([u, v]))


def _shown(points: projections.Points) -> Map:
    """The shown examples' part of a map, centered."""
    first = np.concatenate([half[:SHOWN] for half in np.split(points.astype(float), 2)])
    return [(x, y) for x, y in (first - first.mean(0)).round(3).tolist()]


def _rounded(distances: States) -> list[float]:
    return list(distances.astype(float).round(4).tolist())

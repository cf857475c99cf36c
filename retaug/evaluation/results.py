"""A model's stored test results. Reading them needs neither the dataset nor a network."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.evaluation import metrics
from retaug.store.arrays import Arrays, load_arrays
from retaug.store.cards import RESULTS, Card
from retaug.store.collections import Collection

BASELINES = {"copy": "Copy the neighbor, no network", "tfidf": "TF-IDF linear model"}


@dataclass(frozen=True, eq=False)
class Results:
    """The test results of one model, or of a simple baseline."""

    name: str
    title: str
    data: Collection
    card: Card | None  # None for a baseline
    scores: dict[str, float]
    ids: list[str]
    labels: list[str]
    # A row for each test example: the model's scores, and the example's length, its neighbor's
    # distance and, for labels, the truth and the neighbor's label.
    columns: Arrays
    seeds: list[Arrays]  # the columns of every seed, these first
    notes: dict[str, Any]

    @property
    def short_name(self) -> str:
        """The name without its dataset."""
        return self.name.rpartition("/")[2]

    @property
    def metric(self) -> str:
        """The metric to judge by."""
        return metrics.label_metric(self.columns["truth"]) if self.labels else self.data.task.metric

    @cached_property
    def digest(self) -> str:
        """A digest of every example's scores, with every seed."""
        columns = (seed[name].tobytes() for seed in self.seeds for name in sorted(seed))
        return digest(self.name, self.data.data_digest, *columns)

    @property
    def outputs(self) -> list[str]:
        if self.labels:
            return [self.labels[answer] for answer in self.columns["answer"]]
        return list(self.notes.get("outputs", []))


def seed_path(card: Card, seed: int) -> Path:
    """Another seed's per-example scores, kept without its weights."""
    return card.folder / f"seed-{seed}.safetensors"


def result_paths(card: Card) -> list[Path]:
    """The model's own results, then its other seeds'."""
    return [card.folder / RESULTS, *sorted(card.folder.glob("seed-*.safetensors"))]


def baseline_path(collection: Collection, baseline: str) -> Path:
    return collection.per_encoder(f"rival-{baseline}")  # as the stored format names it


def load_results(card: Card) -> Results:
    if not card.scores:
        raise RetaugError(f"{card.name} was not scored yet; run its training command again.")
    return _results(card.name, card.variant.title, card.data, card, result_paths(card))


def load_baselines(collection: Collection) -> list[Results]:
    return [
        _results(f"{collection.name}/{baseline}", title, collection, None, [path])
        for baseline, title in BASELINES.items()
        if (path := baseline_path(collection, baseline)).is_file()
        and not (collection.folder / baseline).is_dir()
    ]


def _results(
    name: str, title: str, data: Collection, card: Card | None, paths: list[Path]
) -> Results:
    examples, about = read_cached(data.per_encoder("test"))
    seeds = [examples | read_cached(path)[0] for path in paths]
    # Earlier releases kept their maps here too, and those have no row for each example.
    seeds[0] = {key: column for key, column in seeds[0].items() if not key.startswith("map/")}
    columns = seeds[0]
    scores = metrics.scores(columns)
    if card:
        if not all(math.isclose(card.scores.get(m, -1), scores[m], abs_tol=1e-4) for m in scores):
            raise RetaugError(
                f"The scores of {name} differ from its stored results; restore {card.folder}."
            )
        scores = card.scores
    elif "unseen" in examples and examples["unseen"].any():
        scores |= metrics.unseen_scores(columns, examples["unseen"])
    _, notes = read_cached(paths[0])
    return Results(
        name, title, data, card, scores, about["ids"], about["labels"], columns, seeds, notes
    )


def read_cached(path: Path) -> tuple[Arrays, dict[str, Any]]:
    return _read(path, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=64)
def _read(path: Path, _changed: int) -> tuple[Arrays, dict[str, Any]]:
    return load_arrays(path)

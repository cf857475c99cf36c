"""The search for ARNet's lambda: a second stage for each value, and a paired control.

The rule reads validation data only. Of the values whose score is below the mean of the control's
seeds by no more than their spread (highest minus lowest), it takes the one with the smallest d_pw.
A classifier has no such gap, and gets the value with the highest score; so does a sweep in which
every value costs more. `training/sweep.py` trains the trials.
"""

from collections.abc import Sequence
from statistics import mean
from typing import NamedTuple

from retaug.common.files import write_json
from retaug.exposure.measuring import Exposure, read_exposure
from retaug.store.arrays import FORMAT, load_json
from retaug.store.cards import Card

SEEDS = 3
# For each ARNet variant, the one that got the same batches without it.
CONTROLS = {"arnet": "arnet-control", "encdec-arnet": "encdec-control"}
STRENGTHS = {
    "everyday": (0.03, 0.1, 0.3, 1.0),
    "flickr8k": (0.03, 0.1, 0.3, 1.0),
    "habeas": (0.03, 0.1, 0.3, 1.0),
    "pmnist": (1e-5, 1e-4, 1e-3, 1e-2),
}
_FILE = "ladder.json"


class Trial(NamedTuple):
    """One second stage, and its scores."""

    strength: float  # lambda; 0 is the control
    seed: int
    validation: dict[str, float]
    test: dict[str, float]


def chosen(trials: Sequence[Trial], metric: str) -> float:
    """The lambda that the rule takes."""
    control = [trial.validation[metric] for trial in trials if not trial.strength]
    lowest = mean(control) - (max(control) - min(control))
    tried = {
        trial.strength: trial.validation for trial in trials if trial.strength and not trial.seed
    }
    harmless = [s for s, scores in tried.items() if "d_pw" in scores and scores[metric] >= lowest]
    if harmless:
        return min(harmless, key=lambda strength: tried[strength]["d_pw"])
    return max(tried, key=lambda strength: tried[strength][metric])


def save_sweep(card: Card, trials: Sequence[Trial]) -> None:
    stored = [trial._asdict() for trial in trials]
    write_json(card.folder / _FILE, {"format": FORMAT, "rungs": stored})


def read_sweep(card: Card) -> list[Trial]:
    """A model's trials; none if its lambda was not searched."""
    path = card.folder / _FILE
    return [Trial(**trial) for trial in load_json(path)["rungs"]] if path.is_file() else []


def sweep_exposures(card: Card) -> dict[float, Exposure]:
    """The exposure for each lambda of a model's sweep, without the control."""
    shipped = card.variant.strength("arnet")
    strengths = sorted({trial.strength for trial in read_sweep(card) if trial.strength})
    return {
        strength: read_exposure(card, None if strength == shipped else strength)
        for strength in strengths
    }


def alternatives(card: Card, cards: Sequence[Card]) -> list[Card]:
    """The other ways in which the same network was trained on the same data."""

    def kind(model: Card) -> tuple[object, ...]:
        return model.data.folder, model.variant.network, model.variant.retrieval

    return [other for other in cards if other != card and kind(other) == kind(card)]

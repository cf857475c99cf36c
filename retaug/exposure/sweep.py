"""The search for ARNet's lambda: a second stage for each value, and a paired control.

The rule reads validation data only. Of the values whose score is below the mean of the control's
seeds by no more than their spread (highest minus lowest), it takes the one with the smallest d_pw.
A classifier has no such gap, and gets the value with the highest score; so does a sweep in which
every value costs more.
"""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from statistics import mean
from typing import NamedTuple

from retaug.common.files import write_json
from retaug.data.dataset import Dataset
from retaug.evaluation.held_out import evaluate, look_up_test
from retaug.evaluation.results import seed_path
from retaug.exposure import measuring
from retaug.model import Model
from retaug.store.arrays import FORMAT, load_json
from retaug.store.cards import Card
from retaug.training.loop import processes
from retaug.training.recording import save_evaluation
from retaug.training.runs import Run, trained_weights

SEEDS = 3
CONTROLS = {"arnet": "arnet-control", "encdec-arnet": "encdec-control"}
STRENGTHS = {
    "everyday": (0.03, 0.1, 0.3, 1.0),
    "flickr8k": (0.03, 0.1, 0.3, 1.0),
    "habeas": (0.03, 0.1, 0.3, 1.0),
    "pmnist": (1e-5, 1e-4, 1e-3, 1e-2),
}
_FILE = "ladder.json"


class Trial(NamedTuple):
    strength: float  # lambda; 0 is the control
    seed: int
    validation: dict[str, float]
    test: dict[str, float]


def chosen(trials: Sequence[Trial], metric: str) -> float:
    control = [trial.validation[metric] for trial in trials if not trial.strength]
    lowest = mean(control) - (max(control) - min(control))
    tried = {
        trial.strength: trial.validation for trial in trials if trial.strength and not trial.seed
    }
    free = [s for s, scores in tried.items() if "d_pw" in scores and scores[metric] >= lowest]
    if free:
        return min(free, key=lambda strength: tried[strength]["d_pw"])
    return max(tried, key=lambda strength: tried[strength][metric])


def read_sweep(card: Card) -> list[Trial]:
    """Empty for a model whose lambda was not searched."""
    path = card.folder / _FILE
    return [Trial(**trial) for trial in load_json(path)["rungs"]] if path.is_file() else []


def sweep_exposures(card: Card) -> dict[float, measuring.Exposure]:
    """By lambda, without the control."""
    own, trials = card.variant.strength("arnet"), read_sweep(card)
    return {
        strength: measuring.read_exposure(card, None if strength == own else strength)
        for strength in sorted({trial.strength for trial in trials if trial.strength})
    }


def alternatives(card: Card, cards: Sequence[Card]) -> list[Card]:
    """The other ways in which the same network was trained on the same data."""

    def kind(one: Card) -> tuple[object, ...]:
        return one.data.folder, one.variant.network, one.variant.retrieval

    return [one for one in cards if one != card and kind(one) == kind(card)]


def sweep(dataset: Dataset, card: Card, control: Card) -> None:
    """Trains what the sweep of `card` still lacks. All seeds continue seed 0's first stage."""
    own, trials = card.variant.strength("arnet"), read_sweep(card)
    steps = [(strength, 0) for strength in (0.0, own, *STRENGTHS[card.data.source])]
    if card.data.task.writes:
        # The rule needs the control's seeds, and a verdict both sides'.
        repeated = (0.0, own) if card.variant_name in card.data.task.arms else (0.0,)
        steps += [(strength, seed) for seed in range(1, SEEDS) for strength in repeated]
    processes.wait()  # until all have read the sweep
    for strength, seed in dict.fromkeys(steps):
        if any((trial.strength, trial.seed) == (strength, seed) for trial in trials):
            continue
        trained = shipped = card if strength else control
        if seed or strength not in (0, own):
            name = f"{shipped.variant_name}-{strength:g}-seed{seed}"
            run = Run(shipped.variant_name, seed, name=name, hidden=True, first_seed=0)
            run = replace(run, reconstruction=strength or None)
            trained = trained_weights(dataset, card.data, run)
        processes.wait()
        if processes.is_main():
            trials.append(_scored(dataset, trained, shipped))
            stored = [trial._asdict() for trial in trials]
            write_json(card.folder / _FILE, {"format": FORMAT, "rungs": stored})
            if trained is not shipped:
                shutil.rmtree(trained.folder)


def _scored(dataset: Dataset, trained: Card, shipped: Card) -> Trial:
    """Leaves beside the shipped model what the pages need of weights that are not kept."""
    model, strength = Model.of(trained), trained.variant.strength("arnet")
    examples = dataset.validation[: trained.recipe.most_validation]
    held_out = model.look_up(replace(dataset, test=examples), examples)
    validation = evaluate(model, held_out, full=False, java=False)
    test = evaluate(model, split := look_up_test(trained, model, dataset), full=False, java=False)
    if trained.seed:
        test.notes |= {"scores": test.scores, "history": trained.history}
        save_evaluation(seed_path(shipped, trained.seed), test)
    elif trained is not shipped and model.task.writes:
        found = measuring.measure_exposure(trained, model, split, test.notes["outputs"])
        measuring.save_exposure(measuring.exposure_path(shipped, strength), found)
    return Trial(strength, trained.seed, validation.scores, test.scores)

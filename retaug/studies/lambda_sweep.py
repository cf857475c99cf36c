"""The search for ARNet's lambda: one second stage for each rung, and a paired control.

The rule reads validation data only. Of the rungs whose score is below the mean of the control's
seeds by no more than their spread (highest minus lowest), it takes the one with the smallest d_pw.
A classifier has no such gap, and gets the rung with the highest score; so does a ladder on which
every rung costs more.
"""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from statistics import mean
from typing import NamedTuple

from retaug.data.dataset import Dataset
from retaug.evaluation.held_out import evaluate, look_up_test
from retaug.files import write_json
from retaug.store import checkpoints
from retaug.store.arrays import FORMAT, load_json
from retaug.store.cards import Card
from retaug.studies.exposure import Exposure, exposure_of, read_exposure, save_exposure
from retaug.studies.results import seed_path
from retaug.training import processes
from retaug.training.recording import save_evaluation
from retaug.training.runs import Run, trained_weights

SEEDS = 3
CONTROLS = {"arnet": "arnet-control", "encdec-arnet": "encdec-control"}
STRENGTHS = {
    "flickr8k": (0.03, 0.1, 0.3, 1.0),
    "habeas": (0.03, 0.1, 0.3, 1.0),
    "pmnist": (1e-5, 1e-4, 1e-3, 1e-2),
}
_FILE = "ladder.json"


class Rung(NamedTuple):
    strength: float  # lambda; 0 is the control
    seed: int
    validation: dict[str, float]
    test: dict[str, float]


def chosen(rungs: Sequence[Rung], metric: str) -> float:
    control = [rung.validation[metric] for rung in rungs if not rung.strength]
    lowest = mean(control) - (max(control) - min(control))
    tried = {rung.strength: rung.validation for rung in rungs if rung.strength and not rung.seed}
    free = [s for s, scores in tried.items() if "d_pw" in scores and scores[metric] >= lowest]
    if free:
        return min(free, key=lambda strength: tried[strength]["d_pw"])
    return max(tried, key=lambda strength: tried[strength][metric])


def read_ladder(card: Card) -> list[Rung]:
    """Empty for a model whose lambda was not searched."""
    path = card.folder / _FILE
    return [Rung(**rung) for rung in load_json(path)["rungs"]] if path.is_file() else []


def rung_exposures(card: Card) -> dict[float, Exposure]:
    """By lambda, without the control."""
    own, rungs = card.variant.strength("arnet"), read_ladder(card)
    return {
        strength: exposure_of(card) if strength == own else read_exposure(card, strength)
        for strength in sorted({rung.strength for rung in rungs if rung.strength})
    }


def rivals(card: Card, cards: Sequence[Card]) -> list[Card]:
    """The other ways in which the same network was trained on the same data."""

    def kind(one: Card) -> tuple[object, ...]:
        return one.data.folder, one.variant.network, one.variant.retrieval

    return [one for one in cards if one != card and kind(one) == kind(card)]


def climb(dataset: Dataset, card: Card, control: Card) -> None:
    """Trains what the ladder of `card` still lacks. All seeds continue seed 0's first stage."""
    own, rungs = card.variant.strength("arnet"), read_ladder(card)
    steps = [(strength, 0) for strength in (0.0, own, *STRENGTHS[card.data.source])]
    if card.data.task.writes:  # the rule needs the control's seeds, and a verdict both sides'
        repeated = (0.0, own) if card.variant_name in card.data.task.arms else (0.0,)
        steps += [(strength, seed) for seed in range(1, SEEDS) for strength in repeated]
    processes.wait()  # until all have read the ladder
    for strength, seed in dict.fromkeys(steps):
        if any((rung.strength, rung.seed) == (strength, seed) for rung in rungs):
            continue
        trained = shipped = card if strength else control
        if seed or strength not in (0, own):
            name = f"{shipped.variant_name}-{strength:g}-seed{seed}"
            run = Run(shipped.variant_name, seed, name=name, hidden=True, first_seed=0)
            run = replace(run, reconstruction=strength or None)
            trained = trained_weights(dataset, card.data, run)
        processes.wait()
        if processes.is_main():
            rungs.append(_scored(dataset, trained, shipped))
            stored = [rung._asdict() for rung in rungs]
            write_json(card.folder / _FILE, {"format": FORMAT, "rungs": stored})
            if trained is not shipped:
                shutil.rmtree(trained.folder)


def _scored(dataset: Dataset, trained: Card, shipped: Card) -> Rung:
    """Leaves beside the shipped model what the pages need of weights that are not kept."""
    model, strength = checkpoints.load(trained), trained.variant.strength("arnet")
    held_out = model.look_up(replace(dataset, test=dataset.validation), dataset.validation)
    validation = evaluate(model, held_out, full=False, java=False)
    test = evaluate(model, look_up_test(trained, model, dataset), full=False, java=False)
    if trained.seed:
        test.notes |= {"scores": test.scores, "history": trained.history}
        save_evaluation(seed_path(shipped, trained.seed), test)
    elif trained is not shipped and model.task.writes:
        save_exposure(dataset, trained, shipped)
    return Rung(strength, trained.seed, validation.scores, test.scores)

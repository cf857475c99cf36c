"""Trains the trials from which `exposure/sweep.py` chooses ARNet's lambda."""

import shutil
from dataclasses import replace

from retaug.data.dataset import Dataset
from retaug.evaluation.evaluator import look_up_test
from retaug.evaluation.results import seed_path
from retaug.exposure import sweep
from retaug.exposure.measuring import assess, exposure_path, save_exposure
from retaug.model import Model
from retaug.store.cards import Card
from retaug.training.loop import processes
from retaug.training.recording import save_evaluation
from retaug.training.runs import Run, trained_weights


def train_sweep(dataset: Dataset, card: Card, control: Card) -> None:
    """Trains what the sweep of `card` still lacks. All seeds continue seed 0's first stage."""
    trials = sweep.read_sweep(card)
    done = {(trial.strength, trial.seed) for trial in trials}
    processes.wait()  # until all processes have read the sweep
    for strength, seed in _planned(dataset, card):
        if (strength, seed) in done:
            continue
        shipped = card if strength else control
        trained = shipped
        if seed or strength not in (0, card.variant.strength("arnet")):
            run = Run(
                shipped.variant_name,
                seed,
                name=f"{shipped.variant_name}-{strength:g}-seed{seed}",
                hidden=True,
                first_seed=0,
                reconstruction=strength or None,
            )
            trained = trained_weights(dataset, card.data, run)
        processes.wait()
        if processes.is_main():
            trials.append(_scored(dataset, trained, shipped))
            sweep.save_sweep(card, trials)
            if trained is not shipped:
                shutil.rmtree(trained.folder)


def _planned(dataset: Dataset, card: Card) -> list[tuple[float, int]]:
    """Each trial's lambda and seed."""
    shipped = card.variant.strength("arnet")
    steps = [(strength, 0) for strength in (0.0, shipped, *sweep.STRENGTHS[card.data.source])]
    if not dataset.has_labels:
        # For a decoder, the rule needs the control's seeds, and a verdict needs both sides'.
        repeated = (0.0, shipped) if card.variant_name in card.data.task.arms else (0.0,)
        steps += [(strength, seed) for seed in range(1, sweep.SEEDS) for strength in repeated]
    return list(dict.fromkeys(steps))


def _scored(dataset: Dataset, trained: Card, shipped: Card) -> sweep.Trial:
    """Scores a trial. What the pages need of weights that are not kept goes beside `shipped`."""
    model = Model.of(trained)
    strength = trained.variant.strength("arnet")
    examples = dataset.validation
    validation = assess(model, model.look_up(replace(dataset, test=examples), examples), java=False)
    test = assess(model, look_up_test(trained, model, dataset), java=False)
    if trained.seed:
        test.notes |= {"scores": test.scores, "history": trained.history}
        save_evaluation(seed_path(shipped, trained.seed), test)
    elif trained is not shipped and test.runs:
        save_exposure(exposure_path(shipped, strength), test.exposure(trained))
    return sweep.Trial(strength, trained.seed, validation.scores, test.scores)

"""From a collection and a variant to a scored model. What is already on disk is not done again."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from retaug.data.dataset import Dataset
from retaug.errors import RetaugError
from retaug.files import lock
from retaug.folders import SHIPPED_MODELS
from retaug.store.cards import CARD, Card, read_card
from retaug.store.collections import Collection, checked_name
from retaug.store.datasets import as_trained
from retaug.store.shared import load_shared
from retaug.tasks.task import Task
from retaug.tasks.variants import Variant
from retaug.training import processes
from retaug.training.fitting import fit_card, settings_of
from retaug.training.recording import record


@dataclass(frozen=True)
class Run:
    variant: str
    seed: int = 0
    recipe: str = "default"
    epochs: int | None = None
    name: str | None = None
    hidden: bool = False  # trained for its scores alone, and then deleted
    reconstruction: float | None = None
    warm_up: int | None = None
    first_seed: int | None = None  # of the stage that it continues, if not its own

    def settings(self, task: Task, dataset: str = "") -> Variant:
        variant = task.variant(self.variant, dataset)
        if self.reconstruction is None and self.warm_up is None:
            return variant
        if self._adds_arnet(task, dataset):
            variant = variant.continued(f"{variant.title}, with ARNet", self.variant, arnet=1.0)
        if not (arnet := variant.regularizer) or arnet.kind != "arnet":
            raise RetaugError(f"{self.variant} has no ARNet to tune; use a variant such as arnet.")
        weight = arnet.strength if self.reconstruction is None else self.reconstruction
        epochs = arnet.warm_up_epochs if self.warm_up is None else self.warm_up
        if not 0 < weight < math.inf or epochs < 0:
            raise RetaugError("ARNet needs a lambda above 0, and a warm-up of 0 epochs or more.")
        return replace(variant, regularizer=replace(arnet, strength=weight, warm_up_epochs=epochs))

    def folder(self, collection: Collection) -> Path:
        recipe = "" if self.recipe == "default" else f"-{self.recipe}"
        adds_arnet = self._adds_arnet(collection.task, collection.source)
        variant = f"{self.variant}-with-arnet" if adds_arnet else self.variant
        name = self.name or f"{variant}{recipe}{f'-seed{self.seed}' if self.seed else ''}"
        return collection.folder / f"{'.' if self.hidden else ''}{checked_name(name)}"

    def _adds_arnet(self, task: Task, dataset: str) -> bool:
        """A lambda gives any plain decoder a second stage."""
        if self.reconstruction is None or not task.writes:
            return False
        variant = task.variant(self.variant, dataset)
        return variant.recipe == "default" and not variant.regularizer


def plan_card(dataset: Dataset, collection: Collection, run: Run) -> Card:
    if not isinstance(run.seed, int) or not 0 <= run.seed < 2**63:
        raise RetaugError(f"The seed is {run.seed!r}; use a whole number from 0 to 2**63 - 1.")
    task = collection.task
    variant, recipe = task.plan(
        run.recipe, run.settings(task, collection.source), run.epochs, len(dataset.train)
    )
    if collection.folds:  # held-out examples are for the score, so none may steer training
        schedule = "cosine" if recipe.schedule == "plateau" else recipe.schedule
        variant, recipe = task.folded(variant), replace(recipe, schedule=schedule, calibrated=False)
    return Card(run.folder(collection), collection, run.variant, variant, run.seed, recipe)


def train(dataset: Dataset, collection: Collection, run: Run) -> Card:
    card = trained_weights(dataset, collection, run)
    with processes.main_first(), lock(card.folder):
        card = read_card(card.folder)
        return card if card.scores else record(as_trained(dataset, collection), card)


def trained_weights(dataset: Dataset, collection: Collection, run: Run) -> Card:
    card = plan_card(dataset, collection, run)
    with lock(card.folder) if processes.is_main() else nullcontext():
        processes.wait()
        if not (card.folder / CARD).is_file():
            return fit_card(as_trained(dataset, collection), card, _first_stage(dataset, card, run))
    found = read_card(card.folder)
    if settings_of(found) != settings_of(card):
        raise RetaugError(
            f"{card.folder} holds a model with other settings; delete it, or use another name."
        )
    return found


def _first_stage(dataset: Dataset, card: Card, run: Run) -> Card | None:
    """The stage-1 model: one that exists, here or shipped, or a new one."""
    if not card.variant.continues:
        return None
    seed = run.seed if run.first_seed is None else run.first_seed
    first = Run(card.variant.continues, seed, run.recipe, hidden=run.hidden and seed > 0)
    wanted = plan_card(dataset, card.data, first)
    shared_digest = load_shared(card.data)[2]
    for folder in (wanted.folder, SHIPPED_MODELS / card.data.source / first.variant):
        if (folder / CARD).is_file():
            found = read_card(folder)
            fits = folder == wanted.folder or settings_of(found) == settings_of(wanted)
            if fits and found.shared_digest == shared_digest:
                return found
    return (trained_weights if first.hidden else train)(dataset, card.data, first)

"""From a collection and a variant to a scored model. What is already on disk is not done again."""

import json
import math
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from retaug.data.dataset import Dataset
from retaug.errors import RetaugError
from retaug.files import atomic, digest, lock
from retaug.folders import SHIPPED_MODELS
from retaug.memory.encoders import device
from retaug.progress import console
from retaug.store import checkpoints
from retaug.store.cards import CARD, Card, read_card
from retaug.store.collections import Collection, checked_name
from retaug.store.shared import load_shared
from retaug.tasks.predictor import Predictor
from retaug.tasks.task import Task
from retaug.tasks.variants import Variant
from retaug.training import processes
from retaug.training.copying import objective_for
from retaug.training.loop import fit
from retaug.training.preparation import shipped_relative
from retaug.training.recording import record
from retaug.training.snapshots import Snapshot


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
        variant = self.variant + "-with-arnet" * self._adds_arnet(
            collection.task, collection.source
        )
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
    return Card(run.folder(collection), collection, run.variant, variant, run.seed, recipe)


def train(dataset: Dataset, collection: Collection, run: Run) -> Card:
    card = trained_weights(dataset, collection, run)
    with processes.main_first(), lock(card.folder):
        card = read_card(card.folder)
        return card if card.scores else record(dataset, card)


def trained_weights(dataset: Dataset, collection: Collection, run: Run) -> Card:
    card = plan_card(dataset, collection, run)
    with lock(card.folder) if processes.is_main() else nullcontext():
        processes.wait()
        if not (card.folder / CARD).is_file():
            return fit_card(dataset, card, _first_stage(dataset, card, run))
    found = read_card(card.folder)
    if _settings(found) != _settings(card):
        raise RetaugError(
            f"{card.folder} holds a model with other settings; delete it, or choose another --name."
        )
    return found


def fit_card(dataset: Dataset, card: Card, first_stage: Card | None) -> Card:
    """Training sees the words and the memory as they are stored, at 8 bits."""
    together = f", in {processes.size} processes" if processes.size > 1 else ""
    console.print(f"Training {card.data.name}/{card.variant_name}, seed {card.seed}{together}")
    words, memory, shared_digest = load_shared(card.data)
    torch.manual_seed(card.seed)
    model = checkpoints.untrained(card, words, memory)
    if first_stage:
        checkpoints.restore_weights(model, first_stage)
        started_from: str | None = first_stage.name.replace("/.", "/")  # if hidden
    else:
        started_from = _borrow_weights(model, card, dataset)
        if model.augmentation and (kind := model.target_kind) and kind != "words":
            model.augmentation.measure(torch.from_numpy(memory.target(kind, slice(None))))
    model.network.to(device())
    with processes.main_first():
        splits = [model.look_up(dataset, split) for split in (dataset.train, dataset.validation)]
    snapshot = Snapshot(card.folder, digest(_settings(card), shared_digest))
    history = fit(objective_for(model, dataset, splits[0], splits[1], card.recipe), card, snapshot)
    card = replace(card, started_from=started_from, shared_digest=shared_digest, history=history)
    with processes.main_first():
        if processes.is_main():
            with atomic(card.folder) as draft:
                replace(card, weights_digest=checkpoints.save_weights(model, draft)).save(draft)
            snapshot.path.unlink()
        return read_card(card.folder)


def _settings(card: Card) -> str:
    variant = asdict(card.variant) | {"title": None, "idea": None}
    return json.dumps([variant, card.seed, asdict(card.recipe), card.data.encoder], sort_keys=True)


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
            fits = folder == wanted.folder or _settings(found) == _settings(wanted)
            if fits and found.shared_digest == shared_digest:
                return found
    return (trained_weights if first.hidden else train)(dataset, card.data, first)


def _borrow_weights(model: Predictor, card: Card, dataset: Dataset) -> str | None:
    """Starts a small dataset's model from a shipped one that has the same words and shapes."""
    if (relative := shipped_relative(dataset)) is None:
        return None
    words, memory, _ = load_shared(relative)
    held_out = (model.task.example_id(dataset, e) for e in (*dataset.validation, *dataset.test))
    if not set(memory.contents).isdisjoint(held_out):  # the shipped weights have learned those
        return None
    vocabulary = list(words.vocabulary)
    names = (card.variant_name, "baseline")
    folder = next(filter(Path.is_dir, (relative.folder / name for name in names)), None)
    if folder is None or list(model.words.vocabulary[: len(vocabulary)]) != vocabulary:
        return None
    donor = read_card(folder)
    if (
        len(
            {
                (c.variant.network.kind, c.variant.network.width, c.data.encoder)
                for c in (donor, card)
            }
        )
        > 1
    ):
        return None
    own = model.network.state_dict()
    for name, weight in checkpoints.load_weights(donor).items():
        if name.startswith("emit.") and model.task.writes:
            own[name][: len(weight)] = weight  # new words come after the old
        elif not name.startswith("emit.") and name in own and own[name].shape == weight.shape:
            own[name].copy_(weight)
    return donor.name

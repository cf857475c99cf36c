"""From a collection and a variant to a scored model. What is already on disk is not done again."""

import json
import math
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from retaug.data.dataset import WRITING, Dataset, Task
from retaug.errors import RetaugError
from retaug.files import atomic, digest, lock
from retaug.folders import SHIPPED_MODELS
from retaug.memory.encoders import device
from retaug.progress import console
from retaug.storage import load_arrays
from retaug.store import checkpoints
from retaug.store.cards import CARD, Card, read_card
from retaug.store.collections import Collection, checked_name
from retaug.tasks.variants import Variant, find_variant
from retaug.tasks.writer import Captioner
from retaug.training import team
from retaug.training.loop import fit
from retaug.training.objectives import Captioning, Labeling
from retaug.training.preparation import shipped_relative
from retaug.training.recipes import Recipe, plan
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

    def settings(self, task: Task) -> Variant:
        variant = find_variant(task, self.variant)
        if self.reconstruction is None and self.warm_up is None:
            return variant
        if not variant.reconstruction:
            raise RetaugError(f"{self.variant} has no ARNet to tune; use a variant such as arnet.")
        weight = variant.reconstruction if self.reconstruction is None else self.reconstruction
        epochs = variant.warm_up_epochs if self.warm_up is None else self.warm_up
        if not 0 < weight < math.inf or epochs < 0:
            raise RetaugError("ARNet needs a lambda above 0, and a warm-up of 0 epochs or more.")
        return replace(variant, reconstruction=weight, warm_up_epochs=epochs)

    def folder(self, collection: Collection) -> Path:
        recipe = "" if self.recipe == "default" else f"-{self.recipe}"
        name = self.name or f"{self.variant}{recipe}{f'-seed{self.seed}' if self.seed else ''}"
        return collection.folder / f"{'.' if self.hidden else ''}{checked_name(name)}"


def plan_card(dataset: Dataset, collection: Collection, run: Run) -> Card:
    if run.seed < 0:
        raise RetaugError(f"The seed is {run.seed}; use 0 or more.")
    variant = run.settings(dataset.task)
    variant, recipe = plan(dataset.task, run.recipe, variant, run.epochs, len(dataset.train))
    return Card(run.folder(collection), collection, run.variant, variant, run.seed, asdict(recipe))


def train(dataset: Dataset, collection: Collection, run: Run) -> Card:
    card = trained_weights(dataset, collection, run)
    with team.leader_first(), lock(card.folder):
        card = read_card(card.folder)
        return card if card.scores else record(dataset, card)


def trained_weights(dataset: Dataset, collection: Collection, run: Run) -> Card:
    card = plan_card(dataset, collection, run)
    with lock(card.folder) if team.leads() else nullcontext():
        team.wait()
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
    together = f", in {team.size} processes" if team.size > 1 else ""
    console.print(f"Training {card.data.name}/{card.variant_name}, seed {card.seed}{together}")
    words, memory, shared_digest = checkpoints.load_shared(card.data)
    torch.manual_seed(card.seed)
    model = checkpoints.untrained(card, words, memory)
    if first_stage:
        checkpoints.restore_weights(model, first_stage)
        started_from: str | None = first_stage.name.replace("/.", "/")  # if hidden
    else:
        started_from = _borrow_weights(model, dataset)
        if card.variant.target and card.variant.target != "words":  # those are standardized
            targets = memory.target(card.variant.target, slice(None))
            model.network.augmentation.measure(torch.from_numpy(targets))
    model.network.to(device())
    with team.leader_first():
        training, validation = (
            model.look_up(dataset, examples) for examples in (dataset.train, dataset.validation)
        )
    recipe = Recipe(**card.recipe)
    objective: Captioning | Labeling
    if isinstance(model, Captioner):
        objective = Captioning(model, training, validation, recipe)
    else:
        objective = Labeling(model, training, validation, recipe)
    snapshot = Snapshot(card.folder, digest(_settings(card), shared_digest))
    history = fit(objective, recipe, card.seed, snapshot)
    card = replace(card, started_from=started_from, shared_digest=shared_digest, history=history)
    with team.leader_first():
        if team.leads():
            with atomic(card.folder) as draft:
                replace(card, weights_digest=checkpoints.save_weights(model, draft)).save(draft)
            snapshot.path.unlink()
        return read_card(card.folder)


def _settings(card: Card) -> str:
    variant = asdict(card.variant) | {"title": None}
    recipe = asdict(Recipe(**card.recipe))  # with the defaults of what an older card lacks
    return json.dumps([variant, card.seed, recipe, card.data.encoder], sort_keys=True)


def _first_stage(dataset: Dataset, card: Card, run: Run) -> Card | None:
    """The stage-1 model with the same seed: one that exists, here or shipped, or a new one."""
    if not card.variant.continues:
        return None
    first = Run(card.variant.continues, run.seed, run.recipe, hidden=run.hidden)
    wanted = plan_card(dataset, card.data, first)
    shared_digest = checkpoints.load_shared(card.data)[2]
    for folder in (wanted.folder, SHIPPED_MODELS / card.data.source / first.variant):
        if (folder / CARD).is_file():
            found = read_card(folder)
            fits = folder == wanted.folder or _settings(found) == _settings(wanted)
            if fits and found.shared_digest == shared_digest:
                return found
    return (trained_weights if run.hidden else train)(dataset, card.data, first)


def _borrow_weights(model: checkpoints.AnyPredictor, dataset: Dataset) -> str | None:
    """Starts a small dataset's model from a shipped one that has the same words and shapes."""
    relative, card = shipped_relative(dataset), model.card
    if relative is None:
        return None
    words, memory, _ = checkpoints.load_shared(relative)
    held_out = map(dataset.content_id, (*dataset.validation, *dataset.test))
    if not set(memory.contents).isdisjoint(held_out):  # the shipped weights have learned those
        return None
    vocabulary = list(words.vocabulary)
    names = (card.variant_name, "baseline")
    folder = next(filter(Path.is_dir, (relative.folder / name for name in names)), None)
    if folder is None or list(model.words.vocabulary[: len(vocabulary)]) != vocabulary:
        return None
    donor = read_card(folder)
    if (donor.variant.width, donor.data.encoder) != (card.variant.width, card.data.encoder):
        return None
    own = model.network.state_dict()
    for name, array in load_arrays(folder / checkpoints.WEIGHTS)[0].items():
        if name.startswith("emit.") and dataset.task in WRITING:
            own[name][: len(array)] = torch.from_numpy(array)  # new words come after the old
        elif not name.startswith("emit.") and name in own and own[name].shape == array.shape:
            own[name].copy_(torch.from_numpy(array))
    return f"{relative.name}/{folder.name}"

"""From a collection and a variant to a scored model. What is already on disk is not done again.

Gives a planned card its weights: from where they start, to the folder that holds them.
"""

import json
import math
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from retaug.common.errors import RetaugError
from retaug.common.files import SHIPPED_MODELS, atomic, digest, lock
from retaug.common.progress import console
from retaug.common.specialties import specialized
from retaug.data.dataset import Dataset
from retaug.model import Model
from retaug.readers.lstm import LstmReader
from retaug.readers.lstm_classifier import LstmClassifier, classifier_of
from retaug.retrieval.encoders import device
from retaug.retrieval.memory import Memory
from retaug.store import checkpoints
from retaug.store.cards import CARD, RESULTS, Card, read_card
from retaug.store.checkpoints import load_shared
from retaug.store.collections import Collection, checked_name
from retaug.store.datasets import as_trained
from retaug.tasks.reviews import with_sentences
from retaug.tasks.task import Task
from retaug.tasks.variants import Variant
from retaug.training import folds, loop
from retaug.training.copying import objective_for
from retaug.training.loop import History, Snapshot, fit
from retaug.training.preparation import shipped_relative
from retaug.training.recording import record, save_evaluation
from retaug.training.sentences import fit_sentences


def fit_card(dataset: Dataset, card: Card, first_stage: Card | None) -> Card:
    """Training sees the words and the memory as they are stored, at 8 bits."""
    together = f", in {loop.size} processes" if loop.size > 1 else ""
    console.print(f"Training {card.data.name}/{card.variant_name}, seed {card.seed}{together}")
    _, memory, shared_digest = load_shared(card.data)
    card = replace(card, shared_digest=shared_digest)
    settings, held_out = digest(settings_of(card), shared_digest), None
    model: Model[LstmReader]
    if card.data.folds or card.variant.parts:
        model, history, held_out = _fit_folds(dataset, card, settings)
        snapshots = folds.snapshots(card)
    elif card.data.sentences:
        snapshots = [Snapshot(card.folder / stage, settings) for stage in ("reviews", "sentences")]
        plain = replace(card.data, sentences=False)
        first = replace(card, data=plain, variant=with_sentences(card.variant, short=0))
        of_reviews, history = _fit(dataset, first, None, snapshots[0])
        model = _fresh(dataset, card, memory, None)
        model.reader.network.load_state_dict(of_reviews.reader.network.state_dict(), strict=False)
        both = Model(model.card, model.retriever, classifier_of(model.reader))
        card = replace(card, sentence_history=fit_sentences(both, dataset, card, snapshots[1]))
    else:
        snapshots = [Snapshot(card.folder, settings)]
        model, history = _fit(dataset, card, first_stage, snapshots[0])
    donor = first_stage or _donor(dataset, card)
    started_from = donor.name.replace("/.", "/") if donor else None  # the dot is a hidden one's
    card = replace(card, variant=model.reader.variant, started_from=started_from, history=history)
    with loop.main_first():
        if loop.is_main():
            with atomic(card.folder) as draft:
                replace(card, weights_digest=checkpoints.save_weights(model.reader, draft)).save(
                    draft
                )
                if held_out and card.data.cross_validated:
                    save_evaluation(draft / RESULTS, held_out)
            for snapshot in snapshots:
                snapshot.path.unlink(missing_ok=True)
        return read_card(card.folder)


def cross_validate(dataset: Dataset, card: Card) -> dict[str, float]:
    """Trains the folds' models again, since only the one of all examples is kept."""
    dataset = as_trained(dataset, card.data)
    planned = card.data.task.cheap.get(card.variant_name, card.variant)  # before k was tuned
    again = replace(card, folder=card.folder / "again", variant=planned)
    scores = _fit_folds(dataset, again, digest(settings_of(card))).held_out.scores
    for snapshot in folds.snapshots(again):
        snapshot.path.unlink(missing_ok=True)
    return scores


def _fit(
    dataset: Dataset, card: Card, first_stage: Card | None, snapshot: Snapshot
) -> tuple[Model[LstmReader], History]:
    model = _fresh(dataset, card, load_shared(card.data).memory, first_stage)
    with loop.main_first():
        objective = specialized(objective_for, card.data.source)(model, dataset, card.recipe)
    return model, fit(objective, card, snapshot)


def _fit_folds(dataset: Dataset, card: Card, settings: str) -> folds.Folded:
    def fresh(memory: Memory) -> Model[LstmClassifier]:
        model = _fresh(dataset, card, memory, None)
        return Model(model.card, model.retriever, classifier_of(model.reader))

    return folds.fit_folds(dataset, card, load_shared(card.data).memory, fresh, settings)


def _fresh(
    dataset: Dataset, card: Card, memory: Memory, first_stage: Card | None
) -> Model[LstmReader]:
    torch.manual_seed(card.seed)
    model = Model(card, *checkpoints.untrained(card, load_shared(card.data).vocabulary, memory))
    reader = model.reader
    if first_stage:  # a second stage may add weights
        reader.network.load_state_dict(checkpoints.load_weights(first_stage), strict=False)
    else:
        if donor := _donor(dataset, card):
            _borrow_weights(reader, donor)
        if reader.augmentation and (kind := reader.target_kind) and kind != "words":
            reader.augmentation.measure(torch.from_numpy(memory.target(kind, slice(None))))
    reader.network.to(device())
    return model


def settings_of(card: Card) -> str:
    variant = asdict(card.variant) | {"title": None, "idea": None}
    if card.variant.network.kind == "vote":  # training chooses its number of voters
        variant["retrieval"] = None
    return json.dumps([variant, card.seed, asdict(card.recipe), card.data.encoder], sort_keys=True)


def _donor(dataset: Dataset, card: Card) -> Card | None:
    """A shipped model with the same words and shapes, which a small dataset's starts from."""
    if (relative := shipped_relative(dataset)) is None:
        return None
    words, memory, _ = load_shared(relative)
    task, vocabulary = card.data.task, list(words.words)
    held_out = (task.example_id(dataset, e) for e in (*dataset.validation, *dataset.test))
    if not set(memory.contents).isdisjoint(held_out):  # the shipped weights have learned those
        return None
    names = (card.variant_name, "baseline")
    folder = next(filter(Path.is_dir, (relative.folder / name for name in names)), None)
    own = load_shared(card.data).vocabulary.words
    if folder is None or list(own[: len(vocabulary)]) != vocabulary:
        return None
    both = (donor := read_card(folder)), card
    shapes = {(c.variant.network.kind, c.variant.network.width, c.data.encoder) for c in both}
    return donor if len(shapes) == 1 else None


def _borrow_weights(reader: LstmReader, donor: Card) -> None:
    own = reader.network.state_dict()
    for name, weight in checkpoints.load_weights(donor).items():
        if name.startswith("emit.") and reader.task.writes:
            own[name][: len(weight)] = weight  # new words come after the old
        elif not name.startswith("emit.") and name in own and own[name].shape == weight.shape:
            own[name].copy_(weight)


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
    with loop.main_first(), lock(card.folder):
        card = read_card(card.folder)
        return card if card.scores else record(as_trained(dataset, collection), card)


def trained_weights(dataset: Dataset, collection: Collection, run: Run) -> Card:
    card = plan_card(dataset, collection, run)
    with lock(card.folder) if loop.is_main() else nullcontext():
        loop.wait()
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

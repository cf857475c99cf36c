"""From a collection and a variant to a scored model. What is already on disk is not done again.

A run is planned as a card. The card gets its weights, from where they start to the folder that
holds them. `recording.py` then scores the weights as they were stored.
"""

import json
import math
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch

from retaug.common.errors import RetaugError
from retaug.common.files import SHIPPED_MODELS, atomic, digest, lock
from retaug.common.progress import console
from retaug.common.specialties import specialized
from retaug.data.dataset import Dataset
from retaug.evaluation.evaluator import Evaluation
from retaug.model import Model
from retaug.readers.lstm import LstmReader
from retaug.readers.lstm_classifier import LstmClassifier, classifier_of
from retaug.readers.lstm_generator import LstmGenerator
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
from retaug.training.copying import objective_for
from retaug.training.folds import fit_folds, fold_snapshots
from retaug.training.loop import Snapshot, fit, processes
from retaug.training.preparation import shipped_relative
from retaug.training.recording import record, save_evaluation
from retaug.training.sentences import fit_sentences


@dataclass(frozen=True)
class Run:
    """What a user asks to be trained. `retaug.train` documents the options."""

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
        """The task's variant, with this run's lambda and warm-up for ARNet."""
        variant = task.variant(self.variant, dataset)
        if self.reconstruction is None and self.warm_up is None:
            return variant
        if self._adds_arnet(task, dataset):
            variant = variant.continued(f"{variant.title}, with ARNet", self.variant, arnet=1.0)
        arnet = variant.regularizer
        if not arnet or arnet.kind != "arnet":
            raise RetaugError(f"{self.variant} has no ARNet to tune; use a variant such as arnet.")
        weight = arnet.strength if self.reconstruction is None else self.reconstruction
        epochs = arnet.warm_up_epochs if self.warm_up is None else self.warm_up
        if not 0 < weight < math.inf or epochs < 0:
            raise RetaugError("ARNet needs a lambda above 0, and a warm-up of 0 epochs or more.")
        return replace(variant, regularizer=replace(arnet, strength=weight, warm_up_epochs=epochs))

    def folder(self, collection: Collection) -> Path:
        """A hidden run's begins with a dot, so that it is not listed."""
        name = checked_name(self.name or self._usual_name(collection))
        return collection.folder / (f".{name}" if self.hidden else name)

    def _usual_name(self, collection: Collection) -> str:
        parts = [self.variant]
        if self._adds_arnet(collection.task, collection.source):
            parts.append("with-arnet")
        if self.recipe != "default":
            parts.append(self.recipe)
        if self.seed:
            parts.append(f"seed{self.seed}")
        return "-".join(parts)

    def _adds_arnet(self, task: Task, dataset: str) -> bool:
        """A lambda gives any plain decoder a second stage."""
        if self.reconstruction is None:
            return False
        variant = task.variant(self.variant, dataset)
        is_plain = variant.recipe == "default" and not variant.regularizer
        return is_plain and variant.network.kind not in ("classifier", "vote")


def train(dataset: Dataset, collection: Collection, run: Run) -> Card:
    """The run's model, trained and scored."""
    card = trained_weights(dataset, collection, run)
    with processes.main_first(), lock(card.folder):
        card = read_card(card.folder)
        return card if card.scores else record(as_trained(dataset, collection), card)


def trained_weights(dataset: Dataset, collection: Collection, run: Run) -> Card:
    """The run's model, trained but perhaps not yet scored."""
    card = plan_card(dataset, collection, run)
    with lock(card.folder) if processes.is_main() else nullcontext():
        processes.wait()
        if not (card.folder / CARD).is_file():
            first_stage = _first_stage(dataset, card, run)
            return _fit_and_store(as_trained(dataset, collection), card, first_stage)
    stored = read_card(card.folder)
    if _settings_of(stored) != _settings_of(card):
        raise RetaugError(
            f"{card.folder} holds a model with other settings; delete it, or use another name."
        )
    return stored


def plan_card(dataset: Dataset, collection: Collection, run: Run) -> Card:
    """All of a run's settings, checked. Nothing is written."""
    if not isinstance(run.seed, int) or not 0 <= run.seed < 2**63:
        raise RetaugError(f"The seed is {run.seed!r}; use a whole number from 0 to 2**63 - 1.")
    task = collection.task
    asked_for = run.settings(task, collection.source)
    variant, recipe = task.plan(run.recipe, asked_for, run.epochs, len(dataset.train))
    if collection.folds:  # held-out examples are for the score, so none may steer training
        variant = task.folded(variant)
        schedule = "cosine" if recipe.schedule == "plateau" else recipe.schedule
        recipe = replace(recipe, schedule=schedule, calibrated=False)
    return Card(run.folder(collection), collection, run.variant, variant, run.seed, recipe)


def cross_validate(dataset: Dataset, card: Card) -> dict[str, float]:
    """Trains the folds' models again, since only the one of all examples is kept."""
    planned = card.data.task.cheap.get(card.variant_name, card.variant)  # before k was tuned
    again = replace(card, folder=card.folder / "again", variant=planned)
    fitted = _fit_in_folds(as_trained(dataset, card.data), again, digest(_settings_of(card)))
    _delete(fitted.snapshots)
    assert fitted.held_out
    return fitted.held_out.scores


def _first_stage(dataset: Dataset, card: Card, run: Run) -> Card | None:
    """The model that this one continues: one that exists, here or shipped, or a new one."""
    if not card.variant.continues:
        return None
    seed = run.seed if run.first_seed is None else run.first_seed
    first = Run(card.variant.continues, seed, run.recipe, hidden=run.hidden and seed > 0)
    wanted = plan_card(dataset, card.data, first)
    _, _, shared_digest = load_shared(card.data)
    for folder in (wanted.folder, SHIPPED_MODELS / card.data.source / first.variant):
        if (folder / CARD).is_file():
            stored = read_card(folder)
            fits = folder == wanted.folder or _settings_of(stored) == _settings_of(wanted)
            if fits and stored.shared_digest == shared_digest:
                return stored
    if first.hidden:
        return trained_weights(dataset, card.data, first)
    return train(dataset, card.data, first)


class _Fitted(NamedTuple):
    reader: LstmReader
    card: Card  # with its history
    snapshots: list[Snapshot]  # not needed once the weights are stored
    held_out: Evaluation | None = None  # if it was trained in folds


def _fit_and_store(dataset: Dataset, card: Card, first_stage: Card | None) -> Card:
    """Trains and stores a model, which sees the words and the memory as stored, at 8 bits."""
    together = f", in {processes.count} processes" if processes.count > 1 else ""
    console.print(f"Training {card.data.name}/{card.variant_name}, seed {card.seed}{together}")
    _, _, shared_digest = load_shared(card.data)
    card = replace(card, shared_digest=shared_digest)
    settings = digest(_settings_of(card), shared_digest)
    if card.data.folds or card.variant.parts:
        fitted = _fit_in_folds(dataset, card, settings)
    elif card.data.sentences:
        fitted = _fit_reviews_then_sentences(dataset, card, settings)
    else:
        fitted = _fit_once(dataset, card, first_stage, Snapshot(card.folder, settings))
    donor = first_stage or _donor(dataset, card)
    started_from = donor.name.replace("/.", "/") if donor else None  # the dot is a hidden one's
    card = replace(fitted.card, variant=fitted.reader.variant, started_from=started_from)
    with processes.main_first():
        if processes.is_main():
            with atomic(card.folder) as draft:
                weights_digest = checkpoints.save_weights(fitted.reader, draft)
                replace(card, weights_digest=weights_digest).save(draft)
                if fitted.held_out and card.data.cross_validated:
                    save_evaluation(draft / RESULTS, fitted.held_out)
            _delete(fitted.snapshots)
        return read_card(card.folder)


def _fit_once(
    dataset: Dataset, card: Card, first_stage: Card | None, snapshot: Snapshot
) -> _Fitted:
    model = _at_start(dataset, card, load_shared(card.data).memory, first_stage)
    with processes.main_first():
        objective = specialized(objective_for, card.data.source)(model, dataset, card.recipe)
    history = fit(objective, card, snapshot)
    return _Fitted(model.reader, replace(card, history=history), [snapshot])


def _fit_in_folds(dataset: Dataset, card: Card, settings: str) -> _Fitted:
    def untrained(memory: Memory) -> Model[LstmClassifier]:
        model = _at_start(dataset, card, memory, None)
        return Model(model.card, model.retriever, classifier_of(model.reader))

    folded = fit_folds(dataset, card, load_shared(card.data).memory, untrained, settings)
    card = replace(card, history=folded.history)
    return _Fitted(folded.model.reader, card, fold_snapshots(card), folded.held_out)


def _fit_reviews_then_sentences(dataset: Dataset, card: Card, settings: str) -> _Fitted:
    """The two stages of a model that has a second LSTM for short texts."""
    snapshots = [Snapshot(card.folder / stage, settings) for stage in ("reviews", "sentences")]
    reviews_alone = replace(
        card,
        data=replace(card.data, sentences=False),
        variant=with_sentences(card.variant, short=0),
    )
    first = _fit_once(dataset, reviews_alone, None, snapshots[0])
    model = _at_start(dataset, card, load_shared(card.data).memory, None)
    model.reader.network.load_state_dict(first.reader.network.state_dict(), strict=False)
    classifier = Model(model.card, model.retriever, classifier_of(model.reader))
    sentence_history = fit_sentences(classifier, dataset, card, snapshots[1])
    card = replace(card, history=first.card.history, sentence_history=sentence_history)
    return _Fitted(model.reader, card, snapshots)


def _at_start(
    dataset: Dataset, card: Card, memory: Memory, first_stage: Card | None
) -> Model[LstmReader]:
    """The model before its first step, with its first stage's weights, borrowed or random ones."""
    torch.manual_seed(card.seed)
    model = Model(card, *checkpoints.untrained(card, load_shared(card.data).vocabulary, memory))
    reader = model.reader
    if first_stage:  # a second stage may add weights
        reader.network.load_state_dict(checkpoints.load_weights(first_stage), strict=False)
    else:
        donor = _donor(dataset, card)
        if donor:
            _borrow_weights(reader, donor)
        kind = reader.target_kind
        if reader.augmentation and kind and kind != "words":
            reader.augmentation.measure(torch.from_numpy(memory.target(kind, slice(None))))
    reader.network.to(device())
    return model


def _donor(dataset: Dataset, card: Card) -> Card | None:
    """A shipped model with the same words and shapes, which a small dataset's starts from."""
    relative = shipped_relative(dataset)
    if relative is None:
        return None
    shipped = load_shared(relative)
    held_out = (*dataset.validation, *dataset.test)
    content_ids = (card.data.task.example_id(dataset, example) for example in held_out)
    if not set(shipped.memory.contents).isdisjoint(content_ids):  # its weights have learned those
        return None
    shipped_words = list(shipped.vocabulary.words)
    words = list(load_shared(card.data).vocabulary.words)
    folders = [relative.folder / name for name in (card.variant_name, "baseline")]
    folder = next(filter(Path.is_dir, folders), None)
    if folder is None or words[: len(shipped_words)] != shipped_words:
        return None
    donor = read_card(folder)
    return donor if _shape_of(donor) == _shape_of(card) else None


def _shape_of(card: Card) -> tuple[str, int, str]:
    return card.variant.network.kind, card.variant.network.width, card.data.encoder


def _borrow_weights(reader: LstmReader, donor: Card) -> None:
    """Copies all weights that fit.

    Of the output layer, a decoder takes the old words, and a classifier none.
    """
    weights = reader.network.state_dict()
    for name, borrowed in checkpoints.load_weights(donor).items():
        if name.startswith("emit."):
            if isinstance(reader, LstmGenerator):
                weights[name][: len(borrowed)] = borrowed  # new words come after the old
        elif name in weights and weights[name].shape == borrowed.shape:
            weights[name].copy_(borrowed)


def _settings_of(card: Card) -> str:
    """A text that is equal for two cards that were asked for alike."""
    variant = asdict(card.variant) | {"title": None, "idea": None}
    if card.variant.network.kind == "vote":  # training chooses its number of voters
        variant["retrieval"] = None
    return json.dumps([variant, card.seed, asdict(card.recipe), card.data.encoder], sort_keys=True)


def _delete(snapshots: list[Snapshot]) -> None:
    for snapshot in snapshots:
        snapshot.path.unlink(missing_ok=True)

"""Gives a planned card its weights: from where they start, to the folder that holds them."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import torch

from retaug.data.dataset import Dataset
from retaug.files import atomic, digest
from retaug.pipeline import Pipeline
from retaug.progress import console
from retaug.readers.lstm import LstmReader
from retaug.readers.lstm_classifier import LstmClassifier, classifier_of
from retaug.retrieval.encoders import device
from retaug.retrieval.memory import Memory
from retaug.specialties import specialized
from retaug.store import checkpoints
from retaug.store.cards import RESULTS, Card, read_card
from retaug.store.datasets import as_trained
from retaug.store.shared import load_shared
from retaug.tasks.reviews import with_sentences
from retaug.training import folds, processes
from retaug.training.copying import objective_for
from retaug.training.loop import fit
from retaug.training.preparation import shipped_relative
from retaug.training.recording import save_evaluation
from retaug.training.sentences import fit_sentences
from retaug.training.snapshots import History, Snapshot


def fit_card(dataset: Dataset, card: Card, first_stage: Card | None) -> Card:
    """Training sees the words and the memory as they are stored, at 8 bits."""
    together = f", in {processes.size} processes" if processes.size > 1 else ""
    console.print(f"Training {card.data.name}/{card.variant_name}, seed {card.seed}{together}")
    _, memory, shared_digest = load_shared(card.data)
    card = replace(card, shared_digest=shared_digest)
    settings, held_out = digest(settings_of(card), shared_digest), None
    model: Pipeline[LstmReader]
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
        both = Pipeline(model.retriever, classifier_of(model.reader))
        card = replace(card, sentence_history=fit_sentences(both, dataset, card, snapshots[1]))
    else:
        snapshots = [Snapshot(card.folder, settings)]
        model, history = _fit(dataset, card, first_stage, snapshots[0])
    donor = first_stage or _donor(dataset, card)
    started_from = donor.name.replace("/.", "/") if donor else None  # the dot is a hidden one's
    card = replace(card, variant=model.reader.variant, started_from=started_from, history=history)
    with processes.main_first():
        if processes.is_main():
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
) -> tuple[Pipeline[LstmReader], History]:
    model = _fresh(dataset, card, load_shared(card.data).memory, first_stage)
    with processes.main_first():
        objective = specialized(objective_for, card.data.source)(model, dataset, card.recipe)
    return model, fit(objective, card, snapshot)


def _fit_folds(dataset: Dataset, card: Card, settings: str) -> folds.Folded:
    def fresh(memory: Memory) -> Pipeline[LstmClassifier]:
        model = _fresh(dataset, card, memory, None)
        return Pipeline(model.retriever, classifier_of(model.reader))

    return folds.fit_folds(dataset, card, load_shared(card.data).memory, fresh, settings)


def _fresh(
    dataset: Dataset, card: Card, memory: Memory, first_stage: Card | None
) -> Pipeline[LstmReader]:
    torch.manual_seed(card.seed)
    model = checkpoints.untrained(card, load_shared(card.data).vocabulary, memory)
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

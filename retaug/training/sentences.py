"""The second stage of a review model: an LSTM for short texts, taught by a sentence classifier.

The teacher labels sentences of the reviews once. Those of the training reviews join the memory.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from retaug.common.hub import SENTENCE_TEACHER, from_hub
from retaug.common.progress import console, tracked
from retaug.data.dataset import Dataset, Example
from retaug.data.sets import imdb, sentences
from retaug.data.sets.sentences import Sentence, denied
from retaug.data.text import text_id
from retaug.model import Model
from retaug.readers.lstm_classifier import LstmClassifier
from retaug.retrieval.memory import Memory
from retaug.retrieval.packed import Vectors
from retaug.retrieval.retriever import Query
from retaug.retrieval.tuning import Tuning, placed, tune_on_labels
from retaug.retrieval.vocabulary import UNKNOWN
from retaug.store.arrays import load_arrays, save_arrays
from retaug.store.cards import Card
from retaug.store.checkpoints import load_shared
from retaug.store.collections import Collection
from retaug.tasks.reviews import SECOND_STAGE, SHORT_TOKENS
from retaug.tasks.splits import Split, features_of
from retaug.tasks.variants import Recipe
from retaug.training.loop import History, Snapshot, fit, processes
from retaug.training.objectives import Labeling

_BATCH = 64
_LONGEST_REVIEW = 80  # tokens, of those that are mixed in
_UNFINISHED = 0.3  # the share of texts that lose their last full stop, as typed ones often do


class Lessons(NamedTuple):
    """The sentences that the teacher has labelled, and their keys."""

    train: list[Sentence]  # as they stand in the reviews, and then those denied by rule
    genuine: int  # how many are the former
    validation: list[Sentence]
    tuning: Tuning
    keys: Vectors  # of `train`, each by a fit that left its review out


def sentence_memory(dataset: Dataset, collection: Collection) -> Memory:
    """The sentences of those reviews that are always installed, so that each can be shown."""
    lessons = lessons_of(dataset, collection)
    reviews = _reviews(collection)
    installed = imdb.training_examples()
    rows = [
        row
        for row, sentence in enumerate(lessons.train[: lessons.genuine])
        if sentence.review.id in reviews.rows
        and (shown := installed.get(sentence.id))
        and shown.input == sentence.text
    ]
    kept = [lessons.train[row] for row in rows]
    memory = Memory.of(
        reviews.encoder,
        [sentence.id for sentence in kept],
        lessons.keys[rows],
        contents=[text_id(sentence.text) for sentence in kept],
        families=reviews.families[[reviews.rows[sentence.review.id] for sentence in kept]],
        labels=reviews.labels,
        tuning=lessons.tuning,
    )
    classes = np.array([sentence.positive > 0.5 for sentence in kept], np.int32)
    return replace(memory, target_rows=classes)


def fit_sentences(
    model: Model[LstmClassifier], dataset: Dataset, card: Card, snapshot: Snapshot
) -> History:
    """The short texts' network starts as a copy of the one that has learned from reviews."""
    whole = model.reader.network
    memory = model.memory
    whole.short.load_state_dict(whole.state_dict(), strict=False)
    model = replace(model, reader=replace(model.reader, network=whole.short))
    with processes.main_first():
        lessons = lessons_of(dataset, card.data)
        validation = model.look_up(dataset, [sentence.example() for sentence in lessons.validation])
    reviews = [e for e in dataset.train if len(model.reader.token_ids(e.input)) <= _LONGEST_REVIEW]
    examples = [*(sentence.example() for sentence in lessons.train), *reviews]
    keys = [*placed(lessons.keys, short=True), *memory.keys[[memory.rows[e.id] for e in reviews]]]
    names = [example.id for example in examples]
    nearest = model.retriever.nearest(list(map(Query, keys, names)), model.retriever.k)
    train = replace(validation, examples=examples, names=names, neighbors=nearest.rows)
    card = replace(card, recipe=replace(card.recipe, **SECOND_STAGE))
    objective = Distillation(model, train, validation, card.recipe, lessons.train)
    return fit(objective, card, snapshot)


class Distillation(Labeling):
    """Learns the teacher's probabilities, from any number of neighbors and at times no text."""

    def __init__(
        self,
        model: Model[LstmClassifier],
        train: Split,
        validation: Split,
        recipe: Recipe,
        taught: Sequence[Sentence],
    ) -> None:
        super().__init__(model, train, validation, recipe)
        positive = self.labels.float()
        positive[: len(taught)] = torch.tensor([sentence.positive for sentence in taught])
        self.labels = torch.stack([1 - positive, positive], dim=1)
        self.stops = set(self.reader.vocabulary.encode(".!"))

    def loss(self, rows: Sequence[int], progress: float) -> Tensor:
        neighbors = self.train.neighbors.shape[1]
        shuffled = torch.randperm(neighbors)
        drawn = shuffled[: round(neighbors ** float(torch.rand(1)))].numpy()  # log-uniform
        words = self.reader.padded([self._disturbed(self.texts[row]) for row in rows])
        reading = self.reader.network(words, self.retrieved(rows, drawn), self.recipe.word_dropout)
        return cross_entropy(reading.scores, self.labels[list(rows)])

    def _disturbed(self, text: Sequence[int]) -> Sequence[int]:
        chance = float(torch.rand(1))
        if chance < self.recipe.input_dropout:
            return [UNKNOWN]
        ends_in_stop = len(text) > 1 and text[-1] in self.stops
        return text[:-1] if ends_in_stop and chance > 1 - _UNFINISHED else text


def lessons_of(dataset: Dataset, collection: Collection) -> Lessons:
    reviews = _reviews(collection)
    words = sentences.opinions(dataset.train)
    of_reviews = reviews.tuning
    assert isinstance(of_reviews, Tuning)
    taught = _taught(sentences.chosen(dataset, words), collection)
    sources = list({sentence.review.id: sentence.review for sentence in taught}.values())
    taught = sentences.trusted(taught, _are_positive(sources, of_reviews))
    held_out = {example.id for example in dataset.validation}
    genuine = [sentence for sentence in taught if sentence.review.id not in held_out]
    train = [*genuine, *denied(genuine, words)]
    console.print(f"Tuning the keys of {len(train):,} sentences")
    films = [sentence.review.group or sentence.review.id for sentence in train]
    tuning, keys = tune_on_labels(
        features_of(dataset, [sentence.example() for sentence in train], reviews.encoder).keys(),
        [sentence.text for sentence in train],
        np.array([sentence.positive > 0.5 for sentence in train], np.int32),
        np.unique(films, return_inverse=True)[1],
        like=of_reviews,
    )
    validation = [sentence for sentence in taught if sentence.review.id in held_out]
    validation += denied(validation, words)
    return Lessons(train, len(genuine), validation, replace(tuning, longest=SHORT_TOKENS), keys)


def _are_positive(reviews: Sequence[Example], tuning: Tuning) -> dict[str, bool]:
    """Whether each review is positive: by its label, or else by the n-gram classifier."""
    positive = {e.id: e.targets == ("positive",) for e in reviews if e.targets}
    unlabelled = [e for e in reviews if not e.targets]
    for start in range(0, len(unlabelled), 1024):
        part = unlabelled[start : start + 1024]
        scores = tuning.predictor.scores([e.input for e in part], np.empty((len(part), 0), "f"))
        positive |= {e.id: bool(score > 0) for e, score in zip(part, scores[:, 0], strict=True)}
    return positive


def _taught(chosen: Sequence[Sentence], collection: Collection) -> list[Sentence]:
    """These sentences with the teacher's probabilities, which are kept on disk by id."""
    path = collection.sentence_labels
    ids = [sentence.id for sentence in chosen]
    if not path.is_file() or load_arrays(path)[1]["ids"] != ids:
        positive = teacher([sentence.text for sentence in chosen]).astype(np.float16)
        save_arrays(path, {"positive": positive}, ids=ids, teacher=SENTENCE_TEACHER)
    stored = load_arrays(path)[0]["positive"].tolist()
    return [sentence._replace(positive=p) for sentence, p in zip(chosen, stored, strict=True)]


@torch.no_grad()
def teacher(texts: Sequence[str]) -> Vectors:
    """The probability that each text is positive."""
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = from_hub(SENTENCE_TEACHER, AutoTokenizer.from_pretrained)
    network = from_hub(SENTENCE_TEACHER, AutoModelForSequenceClassification.from_pretrained)
    order = np.argsort([len(ids) for ids in tokenizer(list(texts))["input_ids"]])
    positive = np.empty(len(texts), np.float32)
    for start in tracked(range(0, len(texts), _BATCH), f"Labelling {len(texts):,} sentences"):
        rows = order[start : start + _BATCH]
        batch = tokenizer([texts[row] for row in rows], padding=True, return_tensors="pt")
        positive[rows] = network(**batch).logits.softmax(-1)[:, network.config.label2id["POSITIVE"]]
    return positive


def _reviews(collection: Collection) -> Memory:
    """The memory of the reviews alone."""
    return load_shared(replace(collection, sentences=False)).memory

"""The losses: what the loop needs from a task.

`Writing` is teacher forcing for a decoder, and `Labeling` is cross-entropy for a classifier. Either
adds ARNet's reconstruction error, times its lambda, where the variant has one.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from retaug.evaluation.evaluator import answers
from retaug.model import Model
from retaug.networks.arnet import ARNet
from retaug.networks.attention import Retrieved, drop_channels
from retaug.networks.classifier import log_votes
from retaug.networks.decoder import unrolled
from retaug.readers.lstm_classifier import LstmClassifier
from retaug.readers.lstm_generator import LstmGenerator
from retaug.retrieval.encoders import device
from retaug.retrieval.vocabulary import PAD
from retaug.tasks.splits import Split
from retaug.tasks.variants import Recipe

R = TypeVar("R", LstmGenerator, LstmClassifier)
_ASKED_EVERY = 16  # steps between the states that are also asked for the label


class Objective(ABC, Generic[R]):
    """A model with its examples, as the loop sees them. A row is a training example's number."""

    lengths: Sequence[int]  # of each row, so that batches need little padding

    def __init__(self, model: Model[R], train: Split, validation: Split, recipe: Recipe) -> None:
        self.model: Model[R] = model
        self.reader: R = model.reader
        self.train = train
        self.validation = validation
        self.recipe = recipe
        self.modules = nn.ModuleDict({"network": self.reader.network})  # all that is trained
        if self.reader.variant.strength("arnet"):
            self.modules["arnet"] = ARNet(self.reader.variant.network.width)
        self.modules.to(device())

    @abstractmethod
    def loss(self, rows: Sequence[int], progress: float) -> Tensor:
        """The mean loss of these rows. `progress` runs from 0 to 1 over training."""

    def terms(self, rows: Sequence[int]) -> int:
        """How many terms the loss of these rows averages."""
        return len(rows)

    @abstractmethod
    def validate(self) -> float:
        """The score that the best epoch is chosen by; higher is better."""

    def finish(self) -> None:
        """Called once the best epoch's weights are back."""

    def retrieved(self, rows: Sequence[int], places: Any = None) -> Retrieved | None:
        """What these rows read. `places` picks among their neighbors, in place of the nearest."""
        places = slice(self.recipe.most_neighbors) if places is None else places
        targets = self.reader.targets(self.train.memory, self.train.neighbors[rows][:, places])
        if targets is not None and self.recipe.neighbor_dropout:
            dropped = torch.rand(len(rows)) < self.recipe.neighbor_dropout
            targets[dropped.numpy()] = self.reader.absent_target()
        return self.reader.retrieved(targets)


class Writing(Objective[LstmGenerator]):
    def __init__(
        self, model: Model[LstmGenerator], train: Split, validation: Split, recipe: Recipe
    ) -> None:
        super().__init__(model, train, validation, recipe)
        self.captions = [self.reader.references(example.targets) for example in train.examples]
        self.lengths = [captions.shape[1] for captions in self.captions]
        self.word_counts = [int((captions != PAD).sum()) for captions in self.captions]
        if self.reader.detector:
            batches = (
                (batch.source, self.words(batch.rows)) for batch in self.reader.batches(train)
            )
            self.reader.detector.fit(batches, self.reader.function_words)

    def batch(self, rows: Sequence[int]) -> tuple[Tensor, Retrieved | None, Tensor]:
        source = drop_channels(self.reader.sources(self.train, rows), self.recipe.region_dropout)
        return source, self.retrieved(rows), self.words(rows)

    def loss(self, rows: Sequence[int], progress: float) -> Tensor:
        network = self.reader.network
        variant = self.reader.variant
        source, retrieved, words = self.batch(rows)
        is_word = words != PAD
        sampling = variant.strength("sampling", progress)
        if sampling:  # scheduled sampling: at times it is fed its own last word
            trace = unrolled(network, source, retrieved, words, sampling)
        else:
            trace = network(source, retrieved, words)
        smoothed = trace.log_probabilities.lerp(trace.mean_log_probabilities, self.recipe.smoothing)
        loss: Tensor = (trace.penalty - smoothed.sum()) / is_word.sum()
        weight = variant.strength("arnet", progress)
        if weight:
            error = self.modules["arnet"](trace.hidden.flatten(0, 1), is_word.flatten(0, 1))
            loss = loss + weight * error
        return loss

    def terms(self, rows: Sequence[int]) -> int:
        return sum(self.word_counts[row] for row in rows)

    def validate(self) -> float:
        return answers(self.model, self.validation).scores[self.recipe.select_by]

    def words(self, rows: Sequence[int]) -> Tensor:
        """These rows' captions, padded to (photos, captions, steps)."""
        photos = [self.captions[row] for row in rows]
        most, longest = np.max([captions.shape for captions in photos], axis=0)
        words = photos[0].new_full((len(photos), most, longest), PAD)
        for slot, captions in zip(words, photos, strict=True):
            slot[: captions.shape[0], : captions.shape[1]] = captions
        return words


class Labeling(Objective[LstmClassifier]):
    def __init__(
        self, model: Model[LstmClassifier], train: Split, validation: Split, recipe: Recipe
    ) -> None:
        super().__init__(model, train, validation, recipe)
        if self.reader.network.votes:
            # Borrowed weights bring a vote's weight, which `finish` would count twice.
            self.reader.network.vote_weight.zero_()
        self.texts = [self.reader.token_ids(example.input) for example in train.examples]
        self.labels = self.reader.tensor(self.reader.label_ids(train.examples))
        self.lengths = [len(text) for text in self.texts]

    def loss(self, rows: Sequence[int], progress: float) -> Tensor:
        network = self.reader.network
        labels = self.labels[list(rows)]
        words = self.reader.padded([self.texts[row] for row in rows])
        reading = network(words, self.retrieved(rows), self.recipe.word_dropout)
        loss = cross_entropy(reading.scores, labels)
        if self.recipe.every_step:
            along = network.emit(reading.hidden[:, _ASKED_EVERY - 1 :: _ASKED_EVERY]).mT
            asked = labels[:, None].expand(-1, along.shape[2])
            loss = loss + self.recipe.every_step * cross_entropy(along, asked)
        weight = self.reader.variant.strength("arnet", progress)
        if weight:
            is_word = words != PAD
            error = self.modules["arnet"](reading.hidden, is_word)
            loss = loss + weight * error * is_word.sum() / len(rows)  # a sum over a text's steps
        return loss

    def validate(self) -> float:
        probabilities, truth = self._validated()
        return float((probabilities.argmax(1) == truth).double().mean())

    def finish(self) -> None:
        """Weighs the network's scores and the vote, within bounds: small data may hold no error."""
        if not self.recipe.calibrated:
            return
        probabilities, truth = self._validated()
        network = self.reader.network
        scores = probabilities.clamp(min=1e-30).log()
        votes = torch.zeros_like(scores)
        vote_weights = [0.0]
        if network.votes:
            targets = self.reader.targets(self.validation.memory, self.validation.neighbors)
            votes = log_votes(self.reader.tensor(np.asarray(targets)), network.targets).cpu()
            vote_weights = np.linspace(0, 1.5, 31).tolist()
        factors = np.geomspace(0.35, 2, 41).tolist()
        factor, vote_weight = min(
            product(factors, vote_weights),
            key=lambda pair: float(cross_entropy(pair[0] * scores + pair[1] * votes, truth)),
        )
        for parameter in network.emit.parameters():
            parameter.data *= factor
        if network.votes:
            network.vote_weight.fill_(vote_weight)

    def _validated(self) -> tuple[Tensor, Tensor]:
        """Each validation example's probabilities, and its true class."""
        answered = answers(self.model, self.validation)
        return torch.from_numpy(answered.probabilities), torch.from_numpy(answered.truth)

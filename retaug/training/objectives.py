"""What the loop needs from a task: example lengths, a loss, and a validation score."""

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

M = TypeVar("M", LstmGenerator, LstmClassifier)
_ASKED_EVERY = 16  # steps


class Objective(ABC, Generic[M]):
    lengths: Sequence[int]

    def __init__(self, model: Model[M], train: Split, validation: Split, recipe: Recipe) -> None:
        self.model: Model[M] = model
        self.reader: M = model.reader
        self.train, self.validation, self.recipe = train, validation, recipe
        self.modules = nn.ModuleDict({"network": self.reader.network})  # all that is trained
        if self.reader.variant.strength("arnet"):
            self.modules["arnet"] = ARNet(self.reader.variant.network.width)
        self.modules.to(device())

    @abstractmethod
    def loss(self, rows: Sequence[int], progress: float) -> Tensor:
        """`progress` runs from 0 to 1 over training."""

    def terms(self, rows: Sequence[int]) -> int:
        """How many terms the loss of these rows averages."""
        return len(rows)

    @abstractmethod
    def validate(self) -> float: ...

    def finish(self) -> None:
        """Called once the best epoch's weights are back."""

    def retrieved(self, rows: Sequence[int], places: Any = None) -> Retrieved | None:
        """`places` picks among each example's neighbors, in place of the nearest."""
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
            batches = ((one.source, self.words(one.rows)) for one in self.reader.batches(train))
            self.reader.detector.fit(batches, self.reader.function_words)

    def batch(self, rows: Sequence[int]) -> tuple[Tensor, Retrieved | None, Tensor]:
        source = drop_channels(self.reader.sources(self.train, rows), self.recipe.region_dropout)
        return source, self.retrieved(rows), self.words(rows)

    def loss(self, rows: Sequence[int], progress: float) -> Tensor:
        network, variant = self.reader.network, self.reader.variant
        source, retrieved, words = self.batch(rows)
        if sampling := variant.strength("sampling", progress):
            trace = unrolled(network, source, retrieved, words, sampling)
        else:
            trace = network(source, retrieved, words)
        smoothed = trace.log_probabilities.lerp(trace.mean_log_probabilities, self.recipe.smoothing)
        loss: Tensor = (trace.penalty - smoothed.sum()) / (words != PAD).sum()
        if weight := variant.strength("arnet", progress):
            hidden, real = trace.hidden.flatten(0, 1), (words != PAD).flatten(0, 1)
            loss = loss + weight * self.modules["arnet"](hidden, real)
        return loss

    def terms(self, rows: Sequence[int]) -> int:
        return sum(self.word_counts[row] for row in rows)

    def validate(self) -> float:
        return answers(self.model, self.validation).scores[self.recipe.select_by]

    def words(self, rows: Sequence[int]) -> Tensor:
        """(photos, captions, steps); photos may differ in their number of captions."""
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
        if (
            self.reader.network.votes
        ):  # borrowed weights bring one, which `finish` would count twice
            self.reader.network.vote_weight.zero_()
        self.texts = [self.reader.token_ids(example.input) for example in train.examples]
        self.labels = self.reader.tensor(self.reader.label_ids(train.examples))
        self.lengths = [len(text) for text in self.texts]

    def loss(self, rows: Sequence[int], progress: float) -> Tensor:
        network, labels = self.reader.network, self.labels[list(rows)]
        words = self.reader.padded([self.texts[row] for row in rows])
        reading = network(words, self.retrieved(rows), self.recipe.word_dropout)
        loss = cross_entropy(reading.scores, labels)
        if self.recipe.every_step:
            along = network.emit(reading.hidden[:, _ASKED_EVERY - 1 :: _ASKED_EVERY]).mT
            asked = labels[:, None].expand(-1, along.shape[2])
            loss = loss + self.recipe.every_step * cross_entropy(along, asked)
        if weight := self.reader.variant.strength("arnet", progress):
            real = words != PAD  # one label, but a sum over all steps
            error = self.modules["arnet"](reading.hidden, real)
            loss = loss + weight * error * real.sum() / len(rows)
        return loss

    def validate(self) -> float:
        probabilities, truth = self._validated()
        return float((probabilities.argmax(1) == truth).double().mean())

    def finish(self) -> None:
        """Weighs the network's scores and the vote, within bounds: small data may hold no error."""
        if not self.recipe.calibrated:
            return
        probabilities, truth = self._validated()
        network, scores = self.reader.network, probabilities.clamp(min=1e-30).log()
        votes, weights = torch.zeros_like(scores), [0.0]
        if network.votes:
            targets = self.reader.tensor(
                np.asarray(self.reader.targets(self.validation.memory, self.validation.neighbors))
            )
            votes, weights = (
                log_votes(targets, network.targets).cpu(),
                np.linspace(0, 1.5, 31).tolist(),
            )
        factor, weight = min(
            product(np.geomspace(0.35, 2, 41).tolist(), weights),
            key=lambda pair: float(cross_entropy(pair[0] * scores + pair[1] * votes, truth)),
        )
        for part in network.emit.parameters():
            part.data *= factor
        if network.votes:
            network.vote_weight.fill_(weight)

    def _validated(self) -> tuple[Tensor, Tensor]:
        found = answers(self.model, self.validation)
        return torch.from_numpy(found.probabilities), torch.from_numpy(found.truth)

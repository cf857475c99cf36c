"""What the loop needs from a task: example lengths, a loss, and a validation score."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from retaug.analysis.metrics import caption_scores
from retaug.models.arnet import ARNet
from retaug.models.captioner import Captioner
from retaug.models.labeler import Labeler
from retaug.retrieval.splits import Split
from retaug.retrieval.words import PAD
from retaug.training.recipes import Recipe


class Objective(ABC):
    modules: nn.ModuleDict  # all that is trained
    lengths: Sequence[int]
    warm_up_epochs = 0

    @abstractmethod
    def loss(self, rows: Sequence[int], progress: float) -> Tensor:
        """`progress` runs from 0 to 1 over training, and is negative during warm-up."""

    def terms(self, rows: Sequence[int]) -> int:
        """How many terms the loss of these rows averages."""
        return len(rows)

    @abstractmethod
    def validate(self) -> float: ...


class Captioning(Objective):
    def __init__(self, model: Captioner, train: Split, validation: Split, recipe: Recipe) -> None:
        self.model, self.train, self.validation, self.recipe = model, train, validation, recipe
        variant = model.card.variant
        self.modules = nn.ModuleDict({"network": model.network})
        if variant.reconstruction:
            self.modules["arnet"] = ARNet(variant.width).to(model.network.word_vectors.device)
            self.warm_up_epochs = variant.warm_up_epochs
        self.captions = [model.padded(example.targets) for example in train.examples]
        self.lengths = [captions.shape[1] for captions in self.captions]
        self.word_counts = [int((captions != PAD).sum()) for captions in self.captions]

    def loss(self, rows: Sequence[int], progress: float) -> Tensor:
        model, variant = self.model, self.model.card.variant
        words = self._words(rows)
        real = words != PAD
        features = model.tensor(self.train.features.take(rows)).float()
        retrieved = model.retrieved(model.targets(self.train.neighbors[rows]))
        warming_up = progress < 0
        with torch.set_grad_enabled(not warming_up):
            trace = model.network(features, retrieved, words, variant.sampling * max(progress, 0))
            loss = cross_entropy(model.network.emit(trace.hidden[real]), words[real])
        if variant.reconstruction:
            by_caption = (part.flatten(0, 1) for part in (trace.initial, trace.hidden, real))
            loss = loss + variant.reconstruction * self.modules["arnet"](*by_caption)
        return loss

    def terms(self, rows: Sequence[int]) -> int:
        return sum(self.word_counts[row] for row in rows)

    def validate(self) -> float:
        references = [example.targets for example in self.validation.examples]
        scores = caption_scores(self.model.captions(self.validation), references)
        return scores[self.recipe.select_by]

    def _words(self, rows: Sequence[int]) -> Tensor:
        """(photos, captions, steps); photos may differ in their number of captions."""
        photos = [self.captions[row] for row in rows]
        most, longest = np.max([captions.shape for captions in photos], axis=0)
        words = photos[0].new_full((len(photos), most, longest), PAD)
        for slot, captions in zip(words, photos, strict=True):
            slot[: captions.shape[0], : captions.shape[1]] = captions
        return words


class Labeling(Objective):
    def __init__(self, model: Labeler, train: Split, validation: Split, recipe: Recipe) -> None:
        self.model, self.train, self.validation, self.recipe = model, train, validation, recipe
        self.modules = nn.ModuleDict({"network": model.network})
        self.texts = [model.numbered(example.input) for example in train.examples]
        self.labels = model.tensor(model.label_numbers(train.examples))
        self.lengths = [len(text) for text in self.texts]

    def loss(self, rows: Sequence[int], progress: float) -> Tensor:
        model = self.model
        words = model.padded([self.texts[row] for row in rows])
        retrieved = model.retrieved(model.targets(self.train.neighbors[rows]))
        reading = model.network(words, retrieved, self.recipe.word_dropout)
        return cross_entropy(reading.scores, self.labels[list(rows)])

    def validate(self) -> float:
        model, examples = self.model, self.validation.examples
        texts = [model.numbered(example.input) for example in examples]
        answers = model.answers(texts, model.targets(self.validation.neighbors))
        return float(np.mean(answers.probabilities.argmax(1) == model.label_numbers(examples)))

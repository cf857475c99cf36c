"""The classifier applied to texts or digits: one explained label, or labels for many."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from retaug.data.dataset import Example
from retaug.errors import RetaugError
from retaug.memory.linear import Linear
from retaug.memory.memory import Memory
from retaug.memory.packed import Vectors
from retaug.memory.words import UNKNOWN, TargetKind
from retaug.networks.attention import Retrieved
from retaug.networks.classifier import Reading
from retaug.tasks.explanation import Conditions, Explanation, Token, conditions_of
from retaug.tasks.inputs import Encoded
from retaug.tasks.predictor import Predictor, Request
from retaug.tasks.splits import Split

_BATCH = 64


class Answers(NamedTuple):
    probabilities: NDArray[np.float32]  # (texts, classes)
    shares: NDArray[np.float32]  # (texts,), retrieved; zero without level 2


@dataclass(frozen=True)
class Labels:
    """Many texts' targets, made a batch at a time: all at once they could take gigabytes."""

    table: Vectors  # (classes, dimensions)
    numbers: NDArray[np.integer]  # (texts, neighbors)

    def __getitem__(self, rows: NDArray[np.integer]) -> Vectors:
        return np.asarray(self.table[self.numbers[rows]])


class Text(NamedTuple):
    numbers: Sequence[int]  # of the words that the network reads
    prior: Vectors  # (classes,): the linear model's scores


@dataclass(frozen=True, eq=False)
class Labeler(Predictor):
    """Its network is a `Classifier` or a `Vote`."""

    linear: Linear | None = None

    @property
    def has_lstm(self) -> bool:
        return self.variant.network.kind != "vote"

    def texts(self, split: Split) -> list[Text]:
        contents = [example.input for example in split.examples]
        return self.as_texts(contents, split.features.keys)

    def as_texts(self, contents: Sequence[Any], keys: Callable[[], Vectors]) -> list[Text]:
        priors = np.zeros((len(contents), len(self.memory.labels)), np.float32)
        if self.linear:
            priors = self.linear.scores(contents, keys())
        return list(map(Text, map(self.numbered, contents), priors))

    def typed_targets(self, kind: TargetKind, texts: Sequence[str]) -> Vectors:
        return np.asarray(self.memory.targets[kind][[self.label_number(text) for text in texts]])

    def with_targets(self, keyed: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        classes = np.array([self.label_number(labels[0]) for labels in targets], np.int32)
        own = self.memory
        return replace(keyed, labels=own.labels, target_rows=classes, targets=own.targets)

    def label_number(self, label: str) -> int:
        labels = list(self.memory.labels)
        alike = [n for n, name in enumerate(labels) if name.lower() == label.strip().lower()]
        if label not in labels and len(alike) != 1:
            raise RetaugError(f"There is no label {label!r}; use one of {', '.join(labels)}.")
        return labels.index(label) if label in labels else alike[0]

    def label_numbers(self, examples: Sequence[Example]) -> NDArray[np.int64]:
        return np.array([self.label_number(example.targets[0]) for example in examples])

    def of_labels(self, numbers: NDArray[np.integer]) -> Labels | None:
        kind = self.target_kind
        return Labels(self.memory.targets[kind][:], numbers) if kind else None

    def of_rows(self, rows: NDArray[np.int64]) -> Labels | None:
        return self.of_labels(self.memory.target_rows[rows])

    def numbered(self, content: object) -> Sequence[int]:
        numbers = self.task.numbered(content, self.words) or [UNKNOWN]
        if not self.has_lstm or len(numbers) <= self.network.first_words + self.network.last_words:
            return numbers
        return [numbers[position] for position in self.network.window(len(numbers))]

    def remoteness(self, distance: float, content: str) -> float:
        """Stretched by the share of unknown words: an encoder puts any language somewhere."""
        return distance * (1 + float(np.mean(np.equal(self.numbered(content), UNKNOWN))))

    def check(self, request: Request) -> None:
        if request.beam not in (None, 1) or request.prefix or request.attributes:
            raise RetaugError(f"{self.name} writes no words; leave out the options for captions.")
        super().check(request)

    @torch.no_grad()
    def explain(self, encoded: Encoded, request: Request) -> Explanation:
        lookup, spans = self.retrieve(encoded, request), self.task.spans(encoded.content)
        reading = self._read(self._text(encoded), self.retrieved(lookup.targets, request.share))
        weights, beliefs = {}, None
        if reading.weights is not None:
            window = self.network.window(len(spans))
            weights = dict(zip(window, reading.weights[0].tolist(), strict=True))
        elif self.has_lstm:  # without attention, any state could give an answer
            beliefs = self.network.emit(reading.hidden[0]).softmax(-1).cpu().numpy()
        probabilities = reading.scores[0].softmax(-1)
        order = probabilities.argsort(descending=True, stable=True).tolist()
        return self.explanation(
            Conditions(encoded, self.words, lookup.targets, request.share, len(self.edits)),
            lookup.with_shares(reading.neighbor_attention),
            output=self.memory.labels[order[0]],
            tokens=tuple(
                Token(word, attention=weights.get(position), span=(start, end))
                for position, (word, start, end) in enumerate(spans)
            ),
            probabilities={self.memory.labels[n]: float(probabilities[n]) for n in order},
            retrieved_share=None if reading.shares is None else float(reading.shares[0, 1]),
            hidden=reading.hidden[0].cpu().numpy(),
            regions=None,
            beliefs=beliefs,
        )

    def answer_under(self, seen: Explanation, retrieved: Retrieved) -> tuple[list[str], Tensor]:
        """The answer's words, and their probabilities (batch, words) with each of `retrieved`."""
        texts = self._text(conditions_of(seen).encoded) * len(retrieved.for_attention)
        probabilities = self._read(texts, retrieved).scores.softmax(-1)
        return [seen.output], probabilities[:, [self.label_number(seen.output)]]

    @torch.no_grad()
    def answers(
        self,
        texts: Sequence[Text],
        targets: Vectors | Labels | None,
        share: float | None = None,
    ) -> Answers:
        probabilities = np.empty((len(texts), len(self.memory.labels)), np.float32)
        shares = np.zeros(len(texts), np.float32)
        by_length = np.argsort([len(text.numbers) for text in texts], kind="stable")
        for start in range(0, len(texts), _BATCH):
            rows = by_length[start : start + _BATCH]
            retrieved = self.retrieved(None if targets is None else targets[rows], share)
            reading = self._read([texts[row] for row in rows], retrieved)
            probabilities[rows] = reading.scores.softmax(-1).cpu().numpy()
            if reading.shares is not None:
                shares[rows] = reading.shares[:, 1].cpu().numpy()
        return Answers(probabilities, shares)

    def _text(self, encoded: Encoded) -> list[Text]:
        return self.as_texts([encoded.content], lambda: encoded.key[None])

    def _read(self, texts: Sequence[Text], retrieved: Retrieved | None) -> Reading:
        reading: Reading = self.network(self.padded([text.numbers for text in texts]), retrieved)
        priors = self.tensor(np.stack([text.prior for text in texts]))
        return reading._replace(scores=reading.scores + priors)

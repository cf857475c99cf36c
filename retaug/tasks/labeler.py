"""The classifier applied to texts or digits: one explained label, or labels for many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from retaug.data.dataset import Example
from retaug.errors import RetaugError
from retaug.memory.memory import Memory
from retaug.memory.packed import Vectors
from retaug.memory.words import UNKNOWN, TargetKind
from retaug.networks.attention import Retrieved
from retaug.tasks.explanation import Conditions, Explanation, Token
from retaug.tasks.inputs import Encoded
from retaug.tasks.predictor import Predictor, Request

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


class Labeler(Predictor):
    """Its network is a `Classifier`."""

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
        if len(numbers) <= self.network.first_words + self.network.last_words:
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
        words = self.padded([self.numbered(encoded.content)])
        reading = self.network(words, self.retrieved(lookup.targets, request.share))
        weights, beliefs = {}, None
        if reading.weights is None:  # without attention, any state could give an answer
            beliefs = self.network.emit(reading.hidden[0]).softmax(-1).cpu().numpy()
        else:
            window = self.network.window(len(spans))
            weights = dict(zip(window, reading.weights[0].tolist(), strict=True))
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
        words = self.padded([self.numbered(seen.input)] * len(retrieved.for_attention))
        probabilities = self.network(words, retrieved).scores.softmax(-1)
        return [seen.output], probabilities[:, [self.label_number(seen.output)]]

    @torch.no_grad()
    def answers(
        self,
        texts: Sequence[Sequence[int]],
        targets: Vectors | Labels | None,
        share: float | None = None,
    ) -> Answers:
        probabilities = np.empty((len(texts), len(self.memory.labels)), np.float32)
        shares = np.zeros(len(texts), np.float32)
        by_length = np.argsort([len(text) for text in texts], kind="stable")
        for start in range(0, len(texts), _BATCH):
            rows = by_length[start : start + _BATCH]
            retrieved = self.retrieved(None if targets is None else targets[rows], share)
            reading = self.network(self.padded([texts[row] for row in rows]), retrieved)
            probabilities[rows] = reading.scores.softmax(-1).cpu().numpy()
            if reading.shares is not None:
                shares[rows] = reading.shares[:, 1].cpu().numpy()
        return Answers(probabilities, shares)

"""The classifier applied to texts: one explained label, or labels for many texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from retaug.data.dataset import Example
from retaug.data.text import spans
from retaug.errors import RetaugError
from retaug.memory.inputs import Encoded
from retaug.memory.targets import Vectors
from retaug.memory.words import PAD, UNKNOWN, TargetKind
from retaug.networks.classifier import Classifier
from retaug.tasks.explanation import Explanation, Token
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


class Labeler(Predictor[Classifier]):
    def typed_target(self, kind: TargetKind, text: str) -> Vectors:
        return np.asarray(self.memory.targets[kind][self.label_number(text)])

    def label_number(self, label: str) -> int:
        labels = list(self.memory.labels)
        alike = [n for n, name in enumerate(labels) if name.lower() == label.strip().lower()]
        if label not in labels and len(alike) != 1:
            raise RetaugError(f"There is no label {label!r}; use one of {', '.join(labels)}.")
        return labels.index(label) if label in labels else alike[0]

    def label_numbers(self, examples: Sequence[Example]) -> NDArray[np.int64]:
        return np.array([self.label_number(example.targets[0]) for example in examples])

    def of_labels(self, numbers: NDArray[np.integer]) -> Labels | None:
        kind = self.card.variant.target
        return Labels(self.memory.targets[kind][:], numbers) if kind else None

    def of_rows(self, rows: NDArray[np.int64]) -> Labels | None:
        return self.of_labels(self.memory.target_rows[rows])

    def window(self, length: int) -> list[int]:
        """The positions that the network reads."""
        first, last = self.card.variant.first_words, self.card.variant.last_words
        return [*range(min(first, length)), *range(max(first, length - last), length)]

    def numbered(self, text: str) -> Sequence[int]:
        numbers = self.words.encode_text(text) or [UNKNOWN]
        return [numbers[position] for position in self.window(len(numbers))]

    def padded(self, texts: Sequence[Sequence[int]]) -> Tensor:
        return pad_sequence([self.tensor(np.array(text, np.int64)) for text in texts], True, PAD)

    def remoteness(self, distance: float, content: str) -> float:
        """Stretched by the share of unknown words: an encoder puts any language somewhere."""
        return distance * (1 + float(np.mean(np.equal(self.numbered(content), UNKNOWN))))

    def check(self, request: Request) -> None:
        if request.beam not in (None, 1) or request.prefix:
            raise RetaugError(f"{self.card.name} writes no words; leave out the beam and prefix.")
        super().check(request)

    def ranked(self, scores: Tensor) -> dict[str, float]:
        """Each label's probability, likeliest first."""
        probabilities = scores.softmax(-1)
        order = probabilities.argsort(descending=True, stable=True).tolist()
        return {self.memory.labels[n]: float(probabilities[n]) for n in order}

    @torch.no_grad()
    def explain(self, encoded: Encoded, request: Request) -> Explanation:
        consulted = self.consult(encoded, request)
        tokens = spans(str(encoded.content), self.words.style)
        window = self.window(len(tokens))
        words = self.padded([self.words.encode(tokens[position].word for position in window)])
        reading = self.network(words, self.retrieved(consulted.targets, request.share))
        neighbors, given, targets = consulted.weighed(reading.drawn)
        assert reading.weights is not None  # every variant for texts has attention
        weights = dict(zip(window, reading.weights[0].tolist(), strict=True))
        probabilities = self.ranked(reading.scores[0])
        return Explanation(
            model=self.card.name,
            output=next(iter(probabilities)),
            tokens=tuple(
                Token(word, attention=weights.get(position), span=(start, end))
                for position, (word, start, end) in enumerate(tokens)
            ),
            probabilities=probabilities,
            neighbors=neighbors,
            given=given,
            far_from_memory=self.is_far(encoded, neighbors),
            retrieved_share=None if reading.shares is None else float(reading.shares[0, 1]),
            hidden=reading.hidden[0].cpu().numpy(),
            regions=None,
            _encoded=encoded,
            _target=targets,
            _forced_share=request.share,
        )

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

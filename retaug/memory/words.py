"""A dataset's vocabulary and its frozen word vectors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from retaug.data.text import Style, tokenize

SPECIAL = ("<pad>", "<unknown>", "<start>", "<end>")
PAD, UNKNOWN, START, END = range(len(SPECIAL))
DIMENSIONS = 300

TargetKind = Literal["signs", "avg", "weighted", "contextual", "words"]  # ways to f(y)


@dataclass(frozen=True, eq=False)
class Words:
    vocabulary: Sequence[str]
    vectors: NDArray[np.float32]  # (vocabulary, dimensions)
    style: Style

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary)}

    @cached_property
    def standardized(self) -> NDArray[np.float32]:
        """What the networks read. Their first layer could absorb this, but learns faster so."""
        centered = self.vectors - self.vectors[UNKNOWN]  # which holds the mean
        return np.asarray(centered / centered.std(), np.float32)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self.numbers.get(word, UNKNOWN) for word in words]

    def encode_text(self, text: str) -> list[int]:
        return self.encode(tokenize(text, self.style))

    def sentence(self, numbers: Iterable[int]) -> str:
        return " ".join(self.vocabulary[n] for n in numbers if n not in (PAD, START, END))

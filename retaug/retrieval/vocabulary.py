"""A dataset's vocabulary and its frozen word vectors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.data.text import Style, tokenize
from retaug.hub import TEXT_ENCODER

SPECIAL = ("<pad>", "<unknown>", "<start>", "<end>")
PAD, UNKNOWN, START, END = range(len(SPECIAL))
DIMENSIONS = 300

TargetKind = Literal["signs", "avg", "weighted", "contextual", "words"]  # ways to f(y)


class Visual(NamedTuple):
    """Some words' vectors in the space of a photo's regions, less their mean."""

    token_ids: NDArray[np.int64]  # ascending
    vectors: NDArray[np.float32]

    def direction(self, token_ids: Iterable[int]) -> NDArray[np.float32]:
        """What these words look like together, at length 1; zeros if none of them has a vector."""
        total = self.vectors[np.isin(self.token_ids, [*token_ids])].sum(0)
        return np.asarray(total / max(np.linalg.norm(total), 1e-9), np.float32)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    words: Sequence[str]
    vectors: NDArray[np.float32]  # (vocabulary, dimensions)
    style: Style
    # An open vocabulary's vectors come from a sentence encoder, which has one for any word. Only
    # its first `written` words can be written; the others, and new ones, can be copied.
    written: int | None = None
    new_vectors: NDArray[np.float32] | None = None  # of the words past `vectors`, standardized
    visual: Visual | None = None

    @cached_property
    def token_ids(self) -> dict[str, int]:
        return {word: n for n, word in enumerate(self.words)}

    @cached_property
    def standardized(self) -> NDArray[np.float32]:
        """What the networks read. Their first layer could absorb this, but learns faster so."""
        centered = self.vectors - self.vectors[UNKNOWN]  # which holds the mean
        scale = centered.shape[1] ** -0.5 if self.written else centered.std()
        return np.asarray(centered / scale, np.float32)

    def with_new(self, words: Iterable[str]) -> "Vocabulary":
        """An open vocabulary takes them in. Another stays as it is."""
        if not self.written or not (new := sorted(set(words) - self.token_ids.keys())):
            return self
        vectors = (any_word_vectors(new) - self.vectors[UNKNOWN]) * self.vectors.shape[1] ** 0.5
        if self.new_vectors is not None:
            vectors = np.concatenate([self.new_vectors, vectors])
        return replace(self, words=[*self.words, *new], new_vectors=vectors)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self.token_ids.get(word, UNKNOWN) for word in words]

    def encode_text(self, text: str) -> list[int]:
        return self.encode(tokenize(text, self.style))

    def sentence(self, token_ids: Iterable[int]) -> str:
        return " ".join(self.words[n] for n in token_ids if n not in (PAD, START, END))


def any_word_vectors(words: Sequence[str]) -> NDArray[np.float32]:
    from retaug.retrieval.encoders import TextEncoder

    return TextEncoder(TEXT_ENCODER).encode(words).astype(np.float32)

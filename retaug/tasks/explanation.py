"""All that one prediction yields. Plain data: it holds no network and computes nothing new."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from retaug.errors import RetaugError
from retaug.memory.words import Words
from retaug.protocol import Example
from retaug.tasks.inputs import Encoded
from retaug.tasks.task import Task


@dataclass(frozen=True)
class Neighbor:
    """A training example, and how far its key is from the input's."""

    id: str
    distance: float
    label: str | None = None
    used: bool = False
    share: float | None = None  # its part of the retrieved share; for a caption, the mean


@dataclass(frozen=True)
class Given:
    """What a retrieval model received. `target` is a label, or a caption that the user typed."""

    kind: Literal["nearest", "chosen", "random", "typed", "none"]
    neighbor: Neighbor | None = None
    target: str | None = None
    neighbors: tuple[Neighbor, ...] = ()  # all that it read, nearest first; `neighbor` is the first


@dataclass(frozen=True, eq=False)
class WordMap:
    """How each written word's retrieved share divides among the words that were retrieved."""

    words: tuple[str, ...]  # most drawn on first
    weights: NDArray[np.float32]  # (written words, these words); rows sum to 1


@dataclass(frozen=True)
class Token:
    """A word that a model wrote, or one of a text or of code that it was shown."""

    text: str
    probability: float | None = None
    retrieved_share: float | None = None
    runners_up: dict[str, float] | None = None
    attention: float | None = None  # None for a word that the classifier did not read
    span: tuple[int, int] | None = None  # in Explanation.input
    copied: float | None = None  # the part of its probability that came by copying
    copied_from: str | None = None  # mostly: a neighbor's id, "typed" or "input"


@dataclass(frozen=True, eq=False)
class Conditions:
    """What the network was given, for the analyses that run it again. No part of the public API."""

    encoded: Encoded
    words: Words  # with any that were new to the model
    targets: NDArray[np.float32] | None  # f(y) of each neighbor that it read
    forced_share: float | None
    edits: int  # to the memory
    forced_prefix: str = ""
    examples: tuple[Example, ...] | None = None  # that a guest read, in place of `targets`
    prompt: str | None = None  # in place of its own
    layers: int = 0  # of its attention


@dataclass(frozen=True, eq=False)
class Explanation:
    """One prediction. Fields that do not apply to the model are None."""

    model: str
    output: str
    tokens: tuple[Token, ...] = field(repr=False)
    probabilities: dict[str, float]  # of every label, or of each beam's caption; the output first
    neighbors: tuple[Neighbor, ...]  # the k nearest; then the one used, if it is not among them
    given: Given | None
    far_from_memory: bool  # more remote than 90% of validation photos, or 99% of texts
    retrieved_share: float | None  # for a caption, the mean over its words
    hidden: NDArray[np.float32] = field(repr=False)  # (words written or read, width)
    regions: NDArray[np.float32] | None = field(repr=False)  # (words, rows, columns or source)
    _conditions: Conditions = field(repr=False)
    word_map: WordMap | None = field(default=None, repr=False)
    source: tuple[Token, ...] = field(default=(), repr=False)  # the code that was read
    beliefs: NDArray[np.float32] | None = field(default=None, repr=False)  # (pixels, labels)
    unknown_words: tuple[str, ...] = ()  # of a typed target, which never reached the network
    attributes: dict[str, float] = field(default_factory=dict)  # the likeliest that were detected
    # All that a decoder weighed, by its own names, with a row for each word.
    attention: dict[str, NDArray[np.float32]] = field(default_factory=dict, repr=False)

    @property
    def input(self) -> Image.Image | str:
        """The upright photo, the digit at 28 x 28, or the text or code with plain line breaks."""
        return self._conditions.encoded.content

    def without(self, positions: Iterable[int]) -> str:
        """The text with the tokens at these positions struck out, ready to be explained."""
        if task_of(self).writes or not isinstance(self.input, str):
            raise RetaugError("Only a text has words to strike; pass a review's explanation.")
        kept, start = [], 0
        for position in sorted(set(positions)):
            if not 0 <= position < len(self.tokens) or not (span := self.tokens[position].span):
                raise RetaugError(f"There is no word {position}; use 0 to {len(self.tokens) - 1}.")
            kept.append(self.input[start : span[0]])
            start = span[1]
        return " ".join([*kept, self.input[start:]])

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON. Leaves out the input, the arrays and every None."""
        guest = self._conditions.examples is not None
        return _present(
            {
                "model": self.model,
                "output": self.output,
                "probabilities": self.probabilities,
                "retrieved_share": self.retrieved_share,
                "far_from_memory": self.far_from_memory,
                "given": self.given and asdict(self.given, dict_factory=_present),
                "forced_share": self._conditions.forced_share,
                "forced_prefix": self._conditions.forced_prefix or None,
                "prompt": self._conditions.prompt,
                "shares": {n: self.attention[n].tolist() for n in self.attention if guest} or None,
                "memory_edits": self._conditions.edits or None,
                "unknown_words": self.unknown_words or None,
                "attributes": self.attributes or None,
                "tokens": [_present(vars(token).items()) for token in self.tokens],
                "neighbors": [_present(vars(neighbor).items()) for neighbor in self.neighbors],
            }.items()
        )


def conditions_of(seen: Explanation) -> Conditions:
    return seen._conditions


def task_of(seen: Explanation) -> Task:
    return conditions_of(seen).encoded.task


def _present(items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in items if value is not None}

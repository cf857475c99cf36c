"""All that one prediction yields. Light: it imports no network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from PIL import Image

from retaug.common.errors import RetaugError
from retaug.common.specialties import VIEWS
from retaug.readers.base import Array, BaseReader, Context, Output, Steering
from retaug.retrieval.retriever import Neighbor
from retaug.tasks.task import Encoded, Task

if TYPE_CHECKING:  # it imports torch
    from retaug.retrieval.memory import Memory


@dataclass(frozen=True)
class Given:
    """What a retrieval model received. `target` is a label, or a caption that the user typed."""

    kind: Literal["nearest", "chosen", "random", "typed", "none"]
    neighbor: Neighbor | None = None
    target: str | None = None
    neighbors: tuple[Neighbor, ...] = ()  # all that it read, nearest first; `neighbor` is the first

    def to_dict(self) -> dict[str, Any]:
        neighbor = self.neighbor and self.neighbor.to_dict()
        neighbors = tuple(read.to_dict() for read in self.neighbors)
        return _present((vars(self) | {"neighbor": neighbor, "neighbors": neighbors}).items())


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation(Output):
    """A reader's output, with the neighbors behind it and all that is needed to ask again."""

    model: str
    neighbors: tuple[Neighbor, ...]  # the k nearest, and then all others that were read
    given: Given | None
    far_from_memory: bool  # more remote than nearly all validation inputs
    unknown_words: tuple[str, ...] = ()  # of a typed target, which never reached the network
    memory_edits: int = field(default=0, repr=False)
    reader: BaseReader = field(repr=False)
    memory: "Memory" = field(repr=False)
    encoded: Encoded = field(repr=False)
    context: Context = field(repr=False)
    steering: Steering = field(repr=False)

    @property
    def input(self) -> Image.Image | str:
        """The upright photo, the digit at 28 x 28, or the text or code with plain line breaks."""
        return self.encoded.content

    @property
    def task(self) -> Task:
        return self.encoded.task

    @property
    def words(self) -> list[str]:
        """The words that were written; or the label, as one word."""
        return [self.output] if self.reader.labels else [token.text for token in self.tokens]

    def under(self, contexts: Sequence[Context], **steering: Any) -> Array:
        """(contexts, words): how probable this very answer is in each of these contexts."""
        forced = replace(self.steering, **steering)
        return np.exp(self.reader.score(self.encoded, contexts, self.words, forced))

    def without(self, positions: Iterable[int]) -> str:
        """The text with the tokens at these positions struck out, ready to be explained."""
        if not (self.reader.labels and isinstance(self.input, str)):
            raise RetaugError("Only a text has words to strike; pass a review's explanation.")
        kept = []
        start = 0
        for position in sorted(set(positions)):
            if not 0 <= position < len(self.tokens) or not (span := self.tokens[position].span):
                raise RetaugError(f"There is no word {position}; use 0 to {len(self.tokens) - 1}.")
            kept.append(self.input[start : span[0]])
            start = span[1]
        return " ".join([*kept, self.input[start:]])

    def _repr_html_(self) -> str:
        """A notebook shows the live view."""
        return str(resolve_name(VIEWS["Explanation"])(self))

    def to_dict(self) -> dict[str, Any]:
        """The explanation for JSON. It leaves out the input, the arrays and every None."""
        shares = {name: weights.tolist() for name, weights in self.attention.items() if self.layers}
        return _present(
            {
                "model": self.model,
                "output": self.output,
                "refusal": self.refusal,
                "probabilities": self.probabilities,
                "retrieved_share": self.retrieved_share,
                "far_from_memory": self.far_from_memory,
                "given": self.given and self.given.to_dict(),
                "forced_share": self.steering.share,
                "forced_prefix": self.steering.prefix or None,
                "prompt": self.steering.prompt,
                "shares": shares or None,
                "memory_edits": self.memory_edits or None,
                "unknown_words": self.unknown_words or None,
                "attributes": self.attributes or None,
                "tokens": [_present(vars(token).items()) for token in self.tokens],
                "neighbors": [neighbor.to_dict() for neighbor in self.neighbors],
            }.items()
        )


def _present(items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in items if value is not None}

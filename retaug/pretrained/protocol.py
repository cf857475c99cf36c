"""All that retaug asks of a model that it did not train. `retaug.wrap` takes any such reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol


class Example(NamedTuple):
    """A retrieved example. One that is a photo has no text."""

    text: str
    target: str  # its label, or its caption


@dataclass(frozen=True)
class Answer:
    """Arrays may be lists, NumPy's or torch's. The last three arrays may have layers first."""

    words: Sequence[str]
    probabilities: Any  # (words,)
    attention: Any = None  # (words, 1 + examples): the shares of the input, and of each example
    sink: Any = None  # (words,): the share of a prompt's first token
    regions: Any = None  # (words, rows, columns): the attention on a photo
    read: Sequence[tuple[int, int]] | None = None  # the (start, end) of all it read of a text


class Reader(Protocol):
    def answer(
        self, source: Any, examples: Sequence[Example], words: Sequence[str] | None
    ) -> Answer:
        """Gives the probability of each of `words`, for a text or a PIL image.

        A classifier always gets the labels. A captioner gets None when it is to write, and else
        a caption's words, each of which follows those before it. `examples` may be empty.
        """

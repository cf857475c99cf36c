"""Someone else's reader, put before one of retaug's memories."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from retaug.data.text import checked
from retaug.errors import RetaugError
from retaug.memory.catalog import Content
from retaug.memory.memory import Memory
from retaug.memory.packed import Vectors
from retaug.memory.words import TargetKind
from retaug.protocol import Answer, Example, Reader
from retaug.tasks.explanation import Conditions, Explanation, Token, conditions_of
from retaug.tasks.inputs import Encoded
from retaug.tasks.labeler import Labeler
from retaug.tasks.predictor import Lookup, Predictor, Request

Ask = Callable[[Encoded, tuple[Example, ...], tuple[str, ...] | None, str | None], Answer]


def remembering(reader: Reader) -> Ask:
    """A page asks the same again at every click, and a large model takes seconds."""

    @lru_cache(maxsize=256)
    def ask(
        encoded: Encoded,
        examples: tuple[Example, ...],
        words: tuple[str, ...] | None,
        prompt: str | None,
    ) -> Answer:
        asked: Any = reader
        if prompt is not None:
            asked = copy(reader)
            asked.prompt = prompt
        with torch.no_grad():
            return _checked(asked.answer(encoded.content, examples, words), len(examples), words)

    return ask


@dataclass(frozen=True, eq=False, kw_only=True)
class Guest(Predictor):
    host: Predictor  # whose memory it is
    ask: Ask
    prompt: str | None = None  # the reader's own, if it has one

    def explain(self, encoded: Encoded, request: Request) -> Explanation:
        lookup, labels = self.retrieve(encoded, request), tuple(self.memory.labels)
        examples = self._examples(encoded, lookup, request)
        found = self.ask(encoded, examples, labels or None, request.prompt)
        chances = dict(zip(found.words, found.probabilities.tolist(), strict=True))
        rows = [int(found.probabilities.argmax())] if labels else slice(None)
        attention, shares = {}, None
        if found.attention is not None:
            weights = self._pooled(found.attention, request.layer)[rows]
            attention = {"input": weights[:, 0], "examples": weights[:, 1:]}
            if found.sink is not None:
                attention["sink"] = self._pooled(found.sink, request.layer)[rows]
            attention["rest"] = (1 - weights.sum(1) - attention.get("sink", 0)).clip(0)
            shares, each = weights[:, 1:].sum(1), weights[:, 1:].sum(0)
            lookup = lookup.with_shares(torch.from_numpy(each / max(each.sum(), 1e-12)))
        if labels:
            spans = self.task.spans(encoded.content)
            tokens = [Token(word, span=(start, end)) for word, start, end in spans]
            chances = dict(sorted(chances.items(), key=lambda item: -item[1]))
        else:
            tokens = [
                Token(word, float(chance), None if shares is None else float(shares[n]))
                for n, (word, chance) in enumerate(
                    zip(found.words, found.probabilities, strict=True)
                )
            ]
            chances = {" ".join(found.words): float(found.probabilities.prod())}
        conditions = Conditions(encoded, self.words, None, None, len(self.edits))
        return self.explanation(
            replace(conditions, examples=examples, prompt=request.prompt, layers=_layers(found)),
            lookup,
            output=next(iter(chances)),
            tokens=tuple(tokens),
            probabilities=chances,
            retrieved_share=None if shares is None else float(shares.mean()),
            hidden=np.empty((0, 0), np.float32),
            regions=None if found.regions is None else self._pooled(found.regions, request.layer),
            attention=attention,
        )

    def chances(self, seen: Explanation, kept: Iterable[int]) -> NDArray[np.float32]:
        """Of the answer's words, with just these of the examples that it read."""
        given, labels = conditions_of(seen), tuple(self.memory.labels)
        examples = tuple((given.examples or ())[n] for n in kept)
        words = labels or tuple(token.text for token in seen.tokens)
        found = self.ask(given.encoded, examples, words, given.prompt).probabilities
        return np.asarray(found[[labels.index(seen.output)]] if labels else found)

    def check(self, request: Request) -> None:
        if request.beam not in (None, 1) or request.prefix or request.attributes:
            raise RetaugError(
                f"{self.name} chooses its words itself; leave out the LSTMs' options."
            )
        if request.prompt is not None and (
            self.prompt is None or not isinstance(request.prompt, str)
        ):
            raise RetaugError(f"{self.name} takes no such prompt; leave it out.")
        super().check(replace(request, prompt=None, layer=None))

    def entries(self, ids: Sequence[str]) -> Iterator[Content]:
        return (replace(e, handed=()) if e.captions else e for e in super().entries(ids))

    def unknown_words(self, texts: Iterable[str]) -> tuple[str, ...]:
        return ()

    def typed_targets(self, kind: TargetKind, texts: Sequence[str]) -> Vectors:
        return np.empty((len([*map(self._typed, texts)]), 0), np.float32)

    def with_targets(self, keyed: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        return replace(self.host, words=self.words).with_targets(keyed, targets)

    def remoteness(self, distance: float, content: str) -> float:
        return self.host.remoteness(distance, content)

    def _typed(self, text: str) -> str:
        if isinstance(self.host, Labeler):
            return self.memory.labels[replace(self.host, memory=self.memory).label_number(text)]
        return checked(text)

    def _examples(self, encoded: Encoded, lookup: Lookup, request: Request) -> tuple[Example, ...]:
        typed = [*map(self._typed, request.targets)]
        if typed and not self.memory.labels:
            return tuple(Example("", caption) for caption in typed)
        if typed:  # a label needs a text, so the nearest ones get the typed labels in turn
            read = max(request.read or self.variant.neighbors, len(typed))
            lookup = self.retrieve(encoded, Request(read=read))
        assert lookup.given is not None
        entries = self.entries([neighbor.id for neighbor in lookup.given.neighbors])
        return tuple(
            Example(
                e.text or "",
                label or e.label or next(iter(e.captions), ", ".join(e.handed) or e.words),
            )
            for e, label in zip(entries, cycle(typed or [""]))
        )

    def _pooled(self, layers: NDArray[np.float32], layer: int | None) -> NDArray[np.float32]:
        if layer is not None and not (isinstance(layer, Integral) and 0 <= layer < len(layers)):
            raise RetaugError(f"{self.name} has no layer {layer}; use 0 to {len(layers) - 1}.")
        return np.asarray(layers.mean(0) if layer is None else layers[layer])


def _layers(found: Answer) -> int:
    return 0 if found.attention is None else len(found.attention)


def _checked(found: Answer, examples: int, words: Sequence[str] | None) -> Answer:
    """As NumPy's arrays, with layers."""
    if (
        not isinstance(found, Answer)
        or not len(found.words)
        or list(words or found.words) != list(found.words)
    ):
        raise RetaugError("A reader returns an Answer, with the words that it was asked about.")
    count, arrays = len(found.words), {}
    shapes = {
        "probabilities": (),
        "attention": (1 + examples,),
        "sink": (),
        "regions": (None, None),
    }
    for name, rest in shapes.items():
        if (value := getattr(found, name)) is None and name != "probabilities":
            continue
        array = np.array(
            value.float().cpu().numpy() if torch.is_tensor(value) else value, np.float32
        )
        if name == "probabilities" or array.ndim == 1 + len(rest):
            array = array[None]
        wanted = zip(array.shape[1:], (count, *rest), strict=False)
        if array.ndim != 2 + len(rest) or any(size not in (own, None) for own, size in wanted):
            raise RetaugError(
                f"The reader's {name} have the shape {np.shape(value)}; see retaug.Answer."
            )
        if not ((array >= 0) & (array <= 1.001)).all():
            raise RetaugError(f"The reader's {name} are not all from 0 to 1; see retaug.Answer.")
        arrays[name] = array[0] if name == "probabilities" else array
    return Answer(tuple(found.words), **arrays)

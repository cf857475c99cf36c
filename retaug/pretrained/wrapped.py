"""A model with an `answer` method as a reader. Its context's targets are `Example`s."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle
from numbers import Integral
from typing import Any

import numpy as np
import torch
from PIL import Image

from retaug.common.errors import RetaugError
from retaug.common.progress import between_steps
from retaug.data.text import checked
from retaug.pretrained.protocol import Answer, Example, Reader
from retaug.readers.base import TYPED, Array, BaseReader, Context, Output, Steering, Token
from retaug.retrieval.catalog import Content
from retaug.retrieval.memory import Memory
from retaug.tasks.task import Encoded

_NO_TEXT = "..."  # a model may fail on a text without any token
Words = tuple[str, ...] | None
Ask = Callable[[Encoded, bool, tuple[Example, ...], Words, str | None], Answer]


def remembering(model: Reader) -> Ask:
    """A page asks the same again at every click, and a large model takes seconds."""

    @lru_cache(maxsize=256)
    def ask(
        source: Encoded,
        withheld: bool,
        examples: tuple[Example, ...],
        words: Words,
        prompt: str | None,
    ) -> Answer:
        between_steps.get()()
        asked: Any = model
        if prompt is not None:
            asked = copy(model)
            asked.prompt = prompt
        content = _blank(source.content) if withheld else source.content
        with torch.no_grad():
            return _checked(asked.answer(content, examples, words), len(examples), words)

    return ask


@dataclass(frozen=True, eq=False)
class WrappedReader(BaseReader):
    model: Reader
    ask: Ask

    def generate(
        self, sources: Sequence[Encoded], contexts: Sequence[Context], steering: Steering
    ) -> list[Output]:
        pairs = zip(sources, contexts, strict=True)
        return [self._output(source, context, steering) for source, context in pairs]

    def score(
        self, source: Encoded, contexts: Sequence[Context], words: Sequence[str], steering: Steering
    ) -> Array:
        asked = self.labels or tuple(words)
        order = sorted(contexts, key=lambda c: c.targets)  # so prompts that begin alike share work
        answers = {
            c: self.ask(source, c.withheld, c.targets, asked, steering.prompt) for c in order
        }
        table = np.stack([answers[context].probabilities for context in contexts])
        table = table[:, [*map(self.label_id, words)]] if self.labels else table
        return np.asarray(np.log(table.clip(1e-30)))

    def context(self, memory: Memory, rows: Sequence[int]) -> Context:
        ids = tuple(memory.ids[row] for row in rows)
        return Context(ids, tuple(map(_example, self.entries(memory, ids))))

    def typed_context(self, memory: Memory, texts: Sequence[str], rows: Sequence[int]) -> Context:
        examples = [Example("", checked(text)) for text in texts]
        if self.labels:  # a label needs a text, so the nearest ones get the typed labels in turn
            labels = cycle([self.labels[self.label_id(text)] for text in texts])
            examples = [Example(e.text, next(labels)) for e in self.context(memory, rows).targets]
        return Context((TYPED,) * len(examples), tuple(examples))

    def with_targets(self, entries: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        """It reads captions as they are, from the catalog."""
        if not self.labels:
            return entries
        classes = np.array([self.label_id(labels[0]) for labels in targets], np.int32)
        return replace(entries, labels=self.labels, target_rows=classes)

    def entries(self, memory: Memory, ids: Sequence[str]) -> Iterator[Content]:
        """It gets keywords only where the captions are not at hand."""
        entries = list(memory.entries(ids))
        bare = super().entries(memory, [entry.id for entry in entries if not entry.captions])
        return (entry if entry.captions else next(bare) for entry in entries)

    def budget(self, source: Encoded) -> int:
        return 32

    @property
    def takes_any_labels(self) -> bool:
        return True

    @property
    def options(self) -> set[str]:
        return {"layer"} if self.prompt is None else {"layer", "prompt"}

    @property
    def prompt(self) -> str | None:
        return getattr(self.model, "prompt", None)

    def _output(self, source: Encoded, context: Context, steering: Steering) -> Output:
        return self._output_of(source, context, steering, self.labels or None)

    def _output_of(
        self, source: Encoded, context: Context, steering: Steering, words: Words
    ) -> Output:
        labels = self.labels
        answer = self.ask(source, context.withheld, context.targets, words, steering.prompt)
        probabilities, fields = answer.probabilities.tolist(), dict[str, Any]()
        rows = [int(answer.probabilities.argmax())] if labels else slice(None)
        shares: list[float | None] = [None] * len(probabilities)
        if answer.attention is not None:
            weights = self._pooled(answer.attention, steering.layer)[rows]
            attention = {"input": weights[:, 0], "examples": weights[:, 1:]}
            if answer.sink is not None:
                attention["sink"] = self._pooled(answer.sink, steering.layer)[rows]
            attention["rest"] = (1 - weights.sum(1) - attention.get("sink", 0)).clip(0)
            retrieved = weights[:, 1:].sum(1)
            shares = retrieved.tolist()
            fields |= {"attention": attention, "layers": len(answer.attention)}
            fields["retrieved_share"] = float(retrieved.mean())
            fields["neighbor_attention"] = weights[:, 1:] / retrieved[:, None].clip(1e-12)
        if answer.regions is not None:
            fields["regions"] = self._pooled(answer.regions, steering.layer)
        if labels:
            found, spans = self.ranked(probabilities), self.task.spans(source.content)
            unread = np.full(len(str(source.content)), answer.read is not None)
            for start, end in answer.read or ():
                unread[start:end] = False
            tokens = tuple(
                Token(word, span=(start, end), unread=bool(unread[start:end].any()) or None)
                for word, start, end in spans
            )
        else:
            found = {" ".join(answer.words): float(answer.probabilities.prod())}
            tokens = tuple(map(Token, answer.words, probabilities, shares))
        return Output(output=next(iter(found)), probabilities=found, tokens=tokens, **fields)

    def _pooled(self, layers: Array, layer: int | None) -> Array:
        if layer is not None and not (isinstance(layer, Integral) and 0 <= layer < len(layers)):
            raise RetaugError(f"{self.name} has no layer {layer}; use 0 to {len(layers) - 1}.")
        return np.asarray(layers.mean(0) if layer is None else layers[layer])


def _example(entry: Content) -> Example:
    caption = next(iter(entry.captions), ", ".join(entry.keywords) or entry.words)
    return Example(entry.text or "", entry.label or caption)


def _blank(content: Image.Image | str) -> Image.Image | str:
    return _NO_TEXT if isinstance(content, str) else Image.new("RGB", content.size, "gray")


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
    return Answer(tuple(found.words), read=found.read, **arrays)

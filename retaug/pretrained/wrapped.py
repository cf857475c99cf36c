"""Makes a reader of any model that has an `answer` method: a transformer, or a user's own.

Such a model reads its neighbors as they are, so a context's targets are `Example`s.
"""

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
from retaug.readers.base import (
    TYPED,
    Array,
    BaseReader,
    Context,
    DatasetReader,
    Output,
    Steering,
    Token,
)
from retaug.retrieval.catalog import Content
from retaug.retrieval.memory import Memory
from retaug.tasks.task import Encoded

_NO_TEXT = "..."  # a model may fail on a text without any token
Words = tuple[str, ...] | None
Ask = Callable[[Encoded, bool, tuple[Example, ...], Words, str | None], Answer]


def remembering(model: Reader) -> Ask:
    """The model's `answer`, checked and cached: a page asks the same again at every click."""
    if not callable(getattr(model, "answer", None)):
        raise RetaugError("A reader needs a method answer(source, examples, words); add one.")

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


@dataclass(frozen=True, eq=False, kw_only=True)
class AskingReader(BaseReader):
    """Asks its model once for each context."""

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
        # In this order, prompts that begin alike follow each other, and share their work.
        answers = {
            context: self.ask(source, context.withheld, context.targets, asked, steering.prompt)
            for context in sorted(contexts, key=lambda context: context.targets)
        }
        table = np.stack([answers[context].probabilities for context in contexts])
        if self.labels:
            table = table[:, [self.label_id(word) for word in words]]
        return np.asarray(np.log(table.clip(1e-30)))

    def budget(self, source: Encoded) -> int:
        return 32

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
        """The model's output for these words, or for its own."""
        answer = self.ask(source, context.withheld, context.targets, words, steering.prompt)
        probabilities = answer.probabilities.tolist()
        fields = self._attention_fields(answer, steering.layer)
        if self.labels:
            ranked = self.ranked(probabilities)
            tokens = self._tokens_read(str(source.content), answer)
        else:
            ranked = {" ".join(answer.words): float(answer.probabilities.prod())}
            shares = [None] * len(probabilities)
            if "attention" in fields:
                shares = fields["attention"]["examples"].sum(1).tolist()
            tokens = tuple(map(Token, answer.words, probabilities, shares))
        return Output(output=next(iter(ranked)), probabilities=ranked, tokens=tokens, **fields)

    def _attention_fields(self, answer: Answer, layer: int | None) -> dict[str, Any]:
        """The fields of `Output` that say where the model looked, as far as it tells."""
        fields: dict[str, Any] = {}
        if answer.regions is not None:
            fields["regions"] = self._pooled(answer.regions, layer)
        if answer.attention is None:
            return fields
        rows = [int(answer.probabilities.argmax())] if self.labels else slice(None)
        weights = self._pooled(answer.attention, layer)[rows]  # (words, 1 + examples)
        attention = {"input": weights[:, 0], "examples": weights[:, 1:]}
        if answer.sink is not None:
            attention["sink"] = self._pooled(answer.sink, layer)[rows]
        attention["rest"] = (1 - weights.sum(1) - attention.get("sink", 0)).clip(0)
        retrieved = attention["examples"].sum(1)
        return fields | {
            "attention": attention,
            "layers": len(answer.attention),
            "retrieved_share": float(retrieved.mean()),
            "neighbor_attention": attention["examples"] / retrieved[:, None].clip(1e-12),
        }

    def _tokens_read(self, text: str, answer: Answer) -> tuple[Token, ...]:
        """The words of a text that was labelled, marked where the model skipped them."""
        unread = np.full(len(text), answer.read is not None)
        for start, end in answer.read or ():
            unread[start:end] = False
        return tuple(
            Token(word, span=(start, end), unread=bool(unread[start:end].any()) or None)
            for word, start, end in self.task.spans(text)
        )

    def _pooled(self, layers: Array, layer: int | None) -> Array:
        if layer is not None and not (isinstance(layer, Integral) and 0 <= layer < len(layers)):
            raise RetaugError(f"{self.name} has no layer {layer}; use 0 to {len(layers) - 1}.")
        return np.asarray(layers.mean(0) if layer is None else layers[layer])


@dataclass(frozen=True, eq=False)
class WrappedReader(AskingReader, DatasetReader):
    """One whose neighbors are a dataset's captioned photos or labelled texts."""

    def context(self, memory: Memory, rows: Sequence[int]) -> Context:
        ids = tuple(memory.ids[row] for row in rows)
        return Context(ids, tuple(map(_example, self.entries(memory, ids))))

    def typed_context(self, memory: Memory, texts: Sequence[str], rows: Sequence[int]) -> Context:
        examples = [Example("", checked(text)) for text in texts]
        if self.labels:  # a label needs a text, so the nearest ones get the typed labels in turn
            labels = cycle([self.labels[self.label_id(text)] for text in texts])
            nearest = self.context(memory, rows).targets
            examples = [Example(example.text, next(labels)) for example in nearest]
        return Context((TYPED,) * len(examples), tuple(examples))

    def with_targets(self, entries: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        """The new entries with their labels.

        Only labels are stored: captions are read as they are, from the catalog.
        """
        if not self.labels:
            return entries
        classes = np.array([self.label_id(labels[0]) for labels in targets], np.int32)
        return replace(entries, labels=self.labels, target_rows=classes)

    def entries(self, memory: Memory, ids: Sequence[str]) -> Iterator[Content]:
        """The entries, with keywords only where the captions are not at hand."""
        entries = list(memory.entries(ids))
        bare = super().entries(memory, [entry.id for entry in entries if not entry.captions])
        return (entry if entry.captions else next(bare) for entry in entries)

    @property
    def takes_any_labels(self) -> bool:
        return True


def _example(entry: Content) -> Example:
    caption = next(iter(entry.captions), ", ".join(entry.keywords) or entry.words)
    return Example(entry.text or "", entry.label or caption)


def _blank(content: Image.Image | str) -> Image.Image | str:
    return _NO_TEXT if isinstance(content, str) else Image.new("RGB", content.size, "gray")


def _checked(answer: Answer, examples: int, words: Sequence[str] | None) -> Answer:
    """A model's answer with NumPy's arrays, in which the attention always has layers."""
    if (
        not isinstance(answer, Answer)
        or not len(answer.words)
        or list(words or answer.words) != list(answer.words)
    ):
        raise RetaugError("A reader returns an Answer, with the words that it was asked about.")
    count = len(answer.words)
    shapes = {"attention": (count, 1 + examples), "sink": (count,), "regions": (count, None, None)}
    arrays = {
        name: _checked_array(name, getattr(answer, name), shape)
        for name, shape in shapes.items()
        if getattr(answer, name) is not None
    }
    (probabilities,) = _checked_array("probabilities", answer.probabilities, (count,))
    return Answer(tuple(answer.words), probabilities, read=answer.read, **arrays)


def _checked_array(name: str, value: Any, shape: tuple[int | None, ...]) -> Array:
    """(layers, *shape), where None stands for any size. Probabilities get a single layer."""
    array = np.array(value.float().cpu().numpy() if torch.is_tensor(value) else value, np.float32)
    if name == "probabilities" or array.ndim == len(shape):
        array = array[None]
    sizes = zip(array.shape[1:], shape, strict=False)
    if array.ndim != 1 + len(shape) or any(wanted not in (size, None) for size, wanted in sizes):
        raise RetaugError(
            f"The reader's {name} have the shape {np.shape(value)}; see retaug.Answer."
        )
    if not ((array >= 0) & (array <= 1.001)).all():
        raise RetaugError(f"The reader's {name} are not all from 0 to 1; see retaug.Answer.")
    return array

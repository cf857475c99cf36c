"""A model that answers questions as a reader. Its neighbors are passages, which have no targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from retaug.data.text import FUNCTION_WORDS, checked, tokenize
from retaug.errors import RetaugError
from retaug.protocol import Example
from retaug.readers.base import TYPED, Array, Context, Output, Steering
from retaug.readers.wrapped import WrappedReader
from retaug.retrieval.catalog import Content
from retaug.retrieval.memory import Memory
from retaug.tasks.inputs import Encoded

LEAST_SUPPORT = 1.6  # nats; chosen for the default reader, by studies.xquad.best_threshold
MAX_ANSWER = 500  # words
MAX_PASSAGES = 100  # that are read for one answer
MAX_READ = 1_000_000  # characters of those passages, the question and the answer together


def check_size(passages: Sequence[str], *others: str) -> None:
    """Refuses too much text before any tokenizer sees it, which would take gigabytes."""
    if len(passages) > MAX_PASSAGES:
        raise RetaugError(
            f"An answer is read with {MAX_PASSAGES} passages at most, and these are "
            f"{len(passages):,}; give the first {MAX_PASSAGES}."
        )
    length = sum(map(len, (*passages, *others)))
    if length > MAX_READ:
        raise RetaugError(
            f"A question with its passages has {MAX_READ:,} characters at most, and this has "
            f"{length:,}; give fewer or shorter passages."
        )


@dataclass(frozen=True, eq=False)
class PassageReader(WrappedReader):
    def context(self, memory: Memory, rows: Sequence[int]) -> Context:
        ids = tuple(memory.ids[row] for row in rows)
        return Context(ids, tuple(Example(entry.text or "", "") for entry in memory.entries(ids)))

    def typed_context(self, memory: Memory, texts: Sequence[str], rows: Sequence[int]) -> Context:
        return Context((TYPED,) * len(texts), tuple(Example(text, "") for text in texts))

    def entries(self, memory: Memory, ids: Sequence[str]) -> Iterator[Content]:
        return memory.entries(ids)

    def budget(self, source: Encoded) -> int:
        """Exact for three passages. For more, two orders cost about one answer a passage."""
        return 8

    @property
    def takes_any_labels(self) -> bool:
        return False

    @property
    def met_withheld(self) -> bool:
        return True  # the question is never withheld

    @property
    def options(self) -> set[str]:
        return {"answer", *super().options}

    def _output(self, source: Encoded, context: Context, steering: Steering) -> Output:
        passages = [example.text for example in context.targets]
        check_size(passages, str(source.content), steering.answer or "")
        given = None if steering.answer is None else tuple(checked(steering.answer).split())
        if len(given or ()) > MAX_ANSWER:
            raise RetaugError(f"An answer has {MAX_ANSWER} words at most; give a part of it.")
        output = self._output_of(source, context, steering, given)
        words = [token.text for token in output.tokens]
        read = np.log([max(token.probability or 0, 1e-30) for token in output.tokens])
        alone = self.score(source, [Context()], words, steering)[0] if len(context) else read
        tokens = (
            replace(token, support=own, doubtful=None if own is None else own < LEAST_SUPPORT)
            for token, own in zip(
                output.tokens, supports(words, str(source.content), read, alone), strict=True
            )
        )
        return replace(output, tokens=tuple(tokens))


def supports(words: Sequence[str], question: str, read: Array, alone: Array) -> list[float | None]:
    """How far the passages raise each word's log-probability, from `alone` to `read`.

    A word that tells nothing new is not judged. One that simply follows from the words before it,
    as a surname may, is as well supported as they are.
    """
    known = FUNCTION_WORDS | {*tokenize(question, "caption")}
    telling = [not known.issuperset(tokenize(word, "caption")) for word in words]
    found, before = list[float | None](), -np.inf
    for n, word in enumerate(words):
        if judged := telling[n] or not any(telling):
            before = max(read[n] - alone[n], before if read[n] >= np.log(0.5) else -np.inf)
        found.append(float(before) if judged else None)
        before = -np.inf if word.endswith((".", "!", "?")) and len(word) > 3 else before
    return found

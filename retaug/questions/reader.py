"""The reader of questions. Its neighbors are passages, which have no targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from retaug.common.errors import RetaugError
from retaug.data.text import FUNCTION_WORDS, checked, tokenize
from retaug.pretrained.protocol import Example
from retaug.pretrained.wrapped import AskingReader
from retaug.readers.base import TYPED, Array, Context, Output, Steering
from retaug.retrieval.memory import Memory
from retaug.tasks.task import Encoded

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


@dataclass(frozen=True)
class AnswerSteering(Steering):
    answer: str | None = None  # one made elsewhere, which is scored in place of writing one

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.answer, str | None):
            raise RetaugError("An answer is given as text; pass a string.")


def given_answer(steering: Steering) -> str | None:
    return steering.answer if isinstance(steering, AnswerSteering) else None


@dataclass(frozen=True, eq=False)
class PassageReader(AskingReader):
    def context(self, memory: Memory, rows: Sequence[int]) -> Context:
        ids = tuple(memory.ids[row] for row in rows)
        return Context(ids, tuple(Example(entry.text or "", "") for entry in memory.entries(ids)))

    def typed_context(self, memory: Memory, texts: Sequence[str], rows: Sequence[int]) -> Context:
        return Context((TYPED,) * len(texts), tuple(Example(text, "") for text in texts))

    def with_targets(self, entries: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        return entries

    def budget(self, source: Encoded) -> int:
        """Exact for three passages. For more, two orders cost about one answer a passage."""
        return 8

    @property
    def met_withheld(self) -> bool:
        return True  # the question is never withheld

    @property
    def options(self) -> set[str]:
        return {"answer", *super().options}

    def _output(self, source: Encoded, context: Context, steering: Steering) -> Output:
        passages = [example.text for example in context.targets]
        answer = given_answer(steering)
        check_size(passages, str(source.content), answer or "")
        given = None if answer is None else tuple(checked(answer).split())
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

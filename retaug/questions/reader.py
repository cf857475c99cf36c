"""The reader of questions. Its neighbors are passages, which have no targets.

It wraps any model with an `answer` method, and asks it three things: to write or score an answer,
to score it again without the passages, and yes or no.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from retaug.common.errors import RetaugError
from retaug.data.text import FUNCTION_WORDS, checked, tokenize
from retaug.pretrained.protocol import Example
from retaug.pretrained.wrapped import AskingReader
from retaug.questions.claims import judged_sentences
from retaug.questions.task import LEAST_GAIN, QUESTIONS, given_answer
from retaug.readers.base import TYPED, UNSTEERED, Array, Context, Output, Steering
from retaug.retrieval.memory import Memory
from retaug.tasks.task import Encoded

MAX_ANSWER = 1000  # words
MAX_PASSAGES = 100  # that are read for one answer
MAX_READ = 1_000_000  # characters of those passages, the question and the answer together


@dataclass(frozen=True, eq=False)
class PassageReader(AskingReader):
    def context(self, memory: Memory, rows: Sequence[int]) -> Context:
        ids = tuple(memory.ids[row] for row in rows)
        return Context(ids, tuple(Example(entry.text or "", "") for entry in memory.entries(ids)))

    def typed_context(self, memory: Memory, texts: Sequence[str], rows: Sequence[int]) -> Context:
        return _context_of(texts)

    def with_targets(self, entries: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        return entries

    def budget(self, source: Encoded) -> int:
        """Exact for the default four passages. For more, an order costs half an answer each."""
        return 16

    @property
    def trained_without_input(self) -> bool:
        return True  # the question is never withheld

    @property
    def options(self) -> set[str]:
        return {"answer", *super().options}

    def yes_or_no(self, text: str, question: str) -> float:
        """The log-odds of Yes against No, as the answer to a question about a text."""
        source = _unkeyed(question)
        contexts = [_context_of([text])]
        yes, no = (self.score(source, contexts, [word], UNSTEERED) for word in ("Yes", "No"))
        return float((yes - no).item())

    def _output(self, source: Encoded, context: Context, steering: Steering) -> Output:
        """The answer with its sentences judged. `doubtful` stays None where nothing is claimed."""
        output = self.unjudged(source, context, steering)
        given = given_answer(steering)
        sentences = judged_sentences(
            str(source.content),
            [example.text for example in context.targets],
            output.output if given is None else checked(given),  # with its line breaks
            self.yes_or_no,
            lambda: leads_to(output),
        )
        doubtful = {
            place: place in sentence.lacking
            for sentence in sentences
            if sentence.support is not None
            for place in sentence.words
        }
        tokens = [replace(token, doubtful=doubtful.get(n)) for n, token in enumerate(output.tokens)]
        return replace(output, tokens=tuple(tokens), sentences=sentences)

    def unjudged(self, source: Encoded, context: Context, steering: Steering) -> Output:
        """The answer, in which each word has its gain from the passages as its `support`."""
        question = str(source.content)
        answer = given_answer(steering)
        check_size([example.text for example in context.targets], question, answer or "")
        given = None if answer is None else tuple(checked(answer).split())
        if given and len(given) > MAX_ANSWER:
            raise RetaugError(f"An answer has {MAX_ANSWER:,} words at most; give a part of it.")
        output = self._output_of(source, context, steering, given)
        words = [token.text for token in output.tokens]
        read = np.log([max(token.probability or 0, 1e-30) for token in output.tokens])
        alone = self.score(source, [Context()], words, steering)[0] if len(context) else read
        pairs = zip(output.tokens, gains(words, question, read, alone), strict=True)
        return replace(output, tokens=tuple(replace(token, support=gain) for token, gain in pairs))


def gains(words: Sequence[str], question: str, read: Array, alone: Array) -> list[float | None]:
    """How far the passages raise each word's log-probability, from `alone` to `read`.

    A word that tells nothing new gets None. One that simply follows from the words before it, as
    a surname may, gains as much as they do.
    """
    known = FUNCTION_WORDS | {*tokenize(question, "caption")}
    tells = [not known.issuperset(tokenize(word, "caption")) for word in words]
    gained: list[float | None] = []
    before = -np.inf
    for place, word in enumerate(words):
        if tells[place] or not any(tells):
            follows = read[place] >= np.log(0.5)
            before = max(read[place] - alone[place], before if follows else -np.inf)
            gained.append(float(before))
        else:
            gained.append(None)
        if word.rstrip().endswith((".", "!", "?")) and len(word) > 3:
            before = -np.inf
    return gained


def leads_to(output: Output) -> bool:
    """Whether the passages make each telling word of an answer much likelier."""
    return all(token.support is None or token.support >= LEAST_GAIN for token in output.tokens)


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


def _context_of(texts: Sequence[str]) -> Context:
    return Context((TYPED,) * len(texts), tuple(Example(text, "") for text in texts))


@lru_cache(maxsize=256)  # answers are remembered by the very object that they were asked with
def _unkeyed(question: str) -> Encoded:
    """A question for which nothing is retrieved."""
    return Encoded(QUESTIONS, question, "", "", np.empty(0, np.float32))

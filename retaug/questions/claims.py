"""Judges whether the passages support what each sentence of an answer says.

Two signs count. Words alone see what was made up: the share of a sentence's words that no passage
has. They cannot see a denial, so the reader is also asked, yes or no, whether the nearest
sentences of the passages let us conclude it:

    support = log P(Yes) - log P(No) - NEW_WORDS * share + BENEFIT_OF_DOUBT

Below 0, the sentence is unsupported. This knows nothing of what a word owes to each passage.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from retaug.questions.sentences import Sentence, Span, sentences_of
from retaug.questions.terms import Passages, Quote, Term, telling, terms_of

Status = Literal["supported", "unsupported", "no claim", "declined"]
# For a text and a question about it, the reader's log-odds of Yes against No.
YesOrNo = Callable[[str, str], float]

# In nats, for the default reader. These two were chosen on the validation answers of `ragtruth`.
NEW_WORDS = 9.0
BENEFIT_OF_DOUBT = 3.8  # the least that marks at most a fifth of the faithful answers

# These were not fitted to a dataset.
_BENEFIT_OF_REWORDING = 2.5  # the reader is seldom wrong where one sentence has most of the words
_BENEFIT_OF_PHRASE = 1.0
_CERTAIN = 10.0  # of a claim that stands in a passage; less that, if no passage has a word of it

_REWORDED = 0.65  # of a claim's words
_LONGEST_PHRASE = 3  # words
_VERB = re.compile(r"\b(?:is|are|was|were|has|have|can|cannot|do|does|did|will|must)\b|n't")


@dataclass(frozen=True)
class JudgedSentence:
    """A sentence of an answer, and whether the passages support it."""

    text: str
    status: Status
    words: Sequence[int]  # the places of its words in the answer, but for citations and the like
    support: float | None = None  # in nats; below 0 it is unsupported. None if it claims nothing
    lacking: Sequence[int] = ()  # if it is unsupported, the places of the words that no passage has
    nearest: str | None = None  # the sentence of the passages that has most of its words
    rank: int | None = None  # of the passage that has that sentence, from 1


def judged_sentences(
    question: str,
    texts: Sequence[str],
    answer: str,
    yes_or_no: YesOrNo,
    is_likely: Callable[[], bool],
) -> tuple[JudgedSentence, ...]:
    """Judges an answer by the `texts` of its passages.

    `is_likely` says whether the passages lead the reader to this very answer.
    """
    judge = _Judge(question, Passages(texts), yes_or_no, is_likely)
    sentences = sentences_of(answer)
    is_only_claim = sum(sentence.kind == "claim" for sentence in sentences) == 1
    return tuple(judge.judged(answer, sentence, is_only_claim) for sentence in sentences)


def status_of(sentences: Sequence[JudgedSentence]) -> Status:
    """An answer's status is that of its worst claim. Without a claim, it may decline."""
    present = {sentence.status for sentence in sentences}
    ranked: tuple[Status, ...] = ("unsupported", "supported", "declined")
    return next((status for status in ranked if status in present), "no claim")


def least_support(sentences: Sequence[JudgedSentence]) -> float | None:
    """An answer's support is that of its worst claim, and None if it has no claim."""
    supports = [sentence.support for sentence in sentences if sentence.support is not None]
    return min(supports, default=None)


def new_terms(claim: str, question: str, passages: Passages) -> list[Term]:
    """The telling words of a claim that neither the passages nor the question have."""
    asked = {(term.sign, term.stem) for term in terms_of(question)}
    return [
        term
        for term in telling(claim)
        if passages.lack(term) and (term.sign, term.stem) not in asked
    ]


@dataclass(frozen=True)
class _Judge:
    question: str
    passages: Passages
    yes_or_no: YesOrNo
    is_likely: Callable[[], bool]

    def judged(self, answer: str, sentence: Sentence, is_only_claim: bool) -> JudgedSentence:
        text = answer[slice(*sentence.span)]
        start = sentence.span[0]
        words = _places(answer, start, [word.span() for word in re.finditer(r"\w+", sentence.bare)])
        if sentence.kind != "claim":
            stated = sentence.kind == "declined" and self.passages.stating(sentence.claim)
            if not stated or len(sentence.claim.split()) <= _LONGEST_PHRASE:
                return JudgedSentence(text, sentence.kind, words)
        claim = re.sub(r"^(?:yes|no), ", "", sentence.claim, flags=re.IGNORECASE)
        is_short = len(claim.split()) <= _LONGEST_PHRASE and not _VERB.search(claim)
        if claim.lower().strip("!") in ("yes", "no"):
            support, quotes = self._of_yes_or_no(claim.lower().startswith("yes"))
            lacking = []
        else:
            is_phrase = is_only_claim and is_short
            support, quotes = self._of_phrase(claim) if is_phrase else self._of_statement(claim)
            lacking = new_terms(sentence.bare, self.question, self.passages) if support < 0 else []
        return JudgedSentence(
            text,
            "unsupported" if support < 0 else "supported",
            words,
            support,
            _places(answer, start, [term.span for term in lacking]),
            quotes[0].text if quotes else None,
            quotes[0].passage + 1 if quotes else None,
        )

    def _of_statement(self, claim: str) -> tuple[float, list[Quote]]:
        """A claim's support, and the sentences by which it was judged."""
        stating = self.passages.stating(claim)
        if stating:
            return _CERTAIN, [stating]
        quotes = self.passages.nearest(claim)
        if not quotes:
            return -_CERTAIN, []
        odds = self._concludes(quotes, claim)
        support = odds - NEW_WORDS * self._new_share(claim) + BENEFIT_OF_DOUBT
        stems = {term.stem for term in telling(claim)}
        shared = stems & {term.stem for term in terms_of(quotes[0].text)}
        if len(shared) >= _REWORDED * len(stems):
            support = min(support, odds + _BENEFIT_OF_REWORDING)
        return support, sorted(quotes, key=lambda quote: _overlap(claim, quote), reverse=True)

    def _of_phrase(self, phrase: str) -> tuple[float, list[Quote]]:
        """An answer such as "12" says nothing without its question."""
        quotes = self.passages.nearest(f"{self.question} {phrase}")
        named = [term for term in terms_of(self.question) if term.is_specific]
        if named and all(map(self.passages.lack, named)):  # it was said of something else
            return -_CERTAIN, quotes
        stating = self.passages.stating(phrase)
        if stating and self.is_likely():
            return _CERTAIN, [stating]
        if all(map(self.passages.lack, telling(phrase))):
            return -_CERTAIN, quotes
        odds = self._concludes(quotes, f'the answer to "{self.question}" is "{phrase}"')
        return odds - NEW_WORDS * self._new_share(phrase) + _BENEFIT_OF_PHRASE, quotes

    def _of_yes_or_no(self, says_yes: bool) -> tuple[float, list[Quote]]:
        """The reader is asked the question itself, which the passages must speak of."""
        quotes = self.passages.nearest(self.question)
        if not quotes:
            return -_CERTAIN, []
        odds = self.yes_or_no(self.passages.text_of(quotes), f"{self.question} Yes or no?")
        terms = telling(self.question)
        unknown = sum(map(self.passages.lack, terms)) / len(terms)
        return (odds if says_yes else -odds) - (_CERTAIN if unknown > 0.5 else 0), quotes

    def _concludes(self, quotes: Sequence[Quote], claim: str) -> float:
        asked = f'Can we conclude from this text that "{claim}"? Yes or no?'
        return self.yes_or_no(self.passages.text_of(quotes), asked)

    def _new_share(self, claim: str) -> float:
        """One name or number that was made up counts as much as a whole sentence."""
        new = new_terms(claim, self.question, self.passages)
        if any(term.is_specific for term in new):
            return 1.0
        stems = {term.stem for term in telling(claim)}
        return len({term.stem for term in new}) / (len(stems) + 1)


def _overlap(claim: str, quote: Quote) -> tuple[int, int]:
    """How many telling words they share; and how many of any kind, as "first" and "last" differ."""
    stems = {term.stem for term in terms_of(quote.text)}
    shared = {term.stem: term for term in terms_of(claim) if term.stem in stems}
    return sum(not term.is_empty for term in shared.values()), len(shared)


def _places(answer: str, offset: int, spans: Sequence[Span]) -> list[int]:
    """The places of the answer's words in which these spans end. They count from `offset`."""
    ends = [word.end() for word in re.finditer(r"\S+", answer)]
    return sorted({bisect_left(ends, offset + end) for _, end in spans})

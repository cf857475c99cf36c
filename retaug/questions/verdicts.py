"""The verdict on an answer, and the sum of the verdicts on a log.

Two questions are kept apart. Whether the passages *support* a sentence is judged by `claims`.
What a word *owes* to each passage is measured by `analysis.sources`, as for any model.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.analysis.sources import Sources
from retaug.common.errors import RetaugError
from retaug.explanation import Explanation
from retaug.questions.claims import JudgedSentence, Status, least_support, status_of
from retaug.questions.sentences import sentence_spans
from retaug.questions.task import LEAST_GAIN, given_answer

_LEAST_PART = 0.05  # of a word's probability, for a passage to count as used


@dataclass(frozen=True)
class Passage:
    """A passage that was read, and what the answer owes to it."""

    id: str
    origin: str
    text: str
    effect: float  # its part in a word's probability: the mean over the answer's words
    used: bool  # a grounded word owes it a real part, and half as much as to any other passage
    adds: bool  # the same, for what it adds to the passages before it


@dataclass(frozen=True)
class Verdict:
    """On one answer."""

    question: str
    output: str
    status: Status = "no claim"
    support: float | None = None  # that of its least supported sentence; None if it claims nothing
    unsupported: Sequence[str] = ()  # the words of unsupported sentences that no passage has
    sentences: Sequence[JudgedSentence] = ()
    rests_on_no_passage: bool = False
    passages: Sequence[Passage] = ()  # in the order read
    given: bool = True  # whether the answer was made elsewhere
    where: str = ""  # in a log
    f1: float | None = None  # against the best of the log's references

    @staticmethod
    def caveat(reader: str) -> str:
        return (
            f"What a word owes to each passage is measured on {reader}, as a stand-in for the "
            "model that wrote the answer."
        )

    @property
    def headline(self) -> str:
        return headline(self.sentences, self.rests_on_no_passage)

    @property
    def row(self) -> dict[str, object]:
        """For a table."""
        used = [str(rank) for rank, passage in enumerate(self.passages, 1) if passage.used]
        marked = [sentence.text for sentence in self.sentences if sentence.status == "unsupported"]
        return {
            "where": self.where,
            "question": self.question,
            "output": self.output,
            "status": self.status,
            "support": None if self.support is None else round(self.support, 2),
            "unsupported": " ".join(self.unsupported),
            "unsupported sentences": " | ".join(marked),
            "ranks used": " ".join(used),
            "f1": self.f1,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "Verdict":
        return replace(
            cls(**record),
            sentences=[JudgedSentence(**sentence) for sentence in record["sentences"]],
            passages=[Passage(**passage) for passage in record["passages"]],
        )


def verdict(explanation: Explanation, sources: Sources) -> Verdict:
    context = explanation.context
    owed = sources.values[:, 1:]  # (words, passages)
    # The sources have scored these already: no passage, the first, the first two, and so on.
    firsts = explanation.under([context.keeping(range(count)) for count in range(len(context) + 1)])
    grounded = _grounded_words(explanation)
    used = _matters(owed[grounded])
    adds = _matters(np.diff(firsts, axis=0).T[grounded])
    passages = [
        Passage(
            entry.id, entry.origin, entry.text or "", float(effect), bool(used[n]), bool(adds[n])
        )
        for n, (entry, effect) in enumerate(
            zip(explanation.memory.entries(context.ids), owed.mean(0), strict=True)
        )
    ]
    return Verdict(
        str(explanation.input),
        explanation.output,
        status_of(explanation.sentences),
        least_support(explanation.sentences),
        [token.text.strip() for token in explanation.tokens if token.doubtful],
        list(explanation.sentences),
        rests_on_no_passage(explanation),
        passages,
        given=given_answer(explanation.steering) is not None,
    )


def rests_on_no_passage(explanation: Explanation) -> bool:
    """Whether an answer claims something, and nothing of that comes from a passage."""
    statuses = {sentence.status for sentence in explanation.sentences}
    if "supported" in statuses or "unsupported" not in statuses:
        return False
    return not _grounded_words(explanation)


def _grounded_words(explanation: Explanation) -> list[int]:
    """The places of the words that may have come from a passage: those of a supported sentence,
    and any other of a claim that the passages make much likelier."""
    supported = {
        place
        for sentence in explanation.sentences
        if sentence.status == "supported"
        for place in sentence.words
    }
    return [
        place
        for place, token in enumerate(explanation.tokens)
        if token.doubtful is False
        and token.support is not None
        and (place in supported or token.support >= LEAST_GAIN)
    ]


def _matters(parts: NDArray[np.floating]) -> NDArray[np.bool_]:
    """From (words, passages), whether each passage has a real part in any word."""
    largest = parts.max(1, keepdims=True, initial=2 * _LEAST_PART)
    return np.asarray((parts >= largest / 2).any(0))


def headline(sentences: Sequence[JudgedSentence], on_no_passage: bool) -> str:
    """The judgement on an answer, in words."""
    counts = Counter(sentence.status for sentence in sentences)
    claims = counts["supported"] + counts["unsupported"]
    if on_no_passage:
        return "This answer rests on no passage."
    if not claims:
        return "This answer declines." if counts["declined"] else "This answer claims nothing."
    if claims == 1:
        return f"The passages {'do not ' * counts['unsupported']}support this answer."
    if counts["unsupported"]:
        return f"The passages do not support {counts['unsupported']} of its {claims} claims."
    return f"The passages support its {claims} claims."


class SentenceEffect(NamedTuple):
    """What an answer owes to one sentence of a passage."""

    span: tuple[int, int]  # in the passage
    values: list[float]  # what each word's probability loses without it


def sentence_effects(explanation: Explanation, passage_id: str) -> list[SentenceEffect]:
    """Each sentence is left out in turn, and the other passages stay."""
    context = explanation.context
    if passage_id not in context.ids:
        raise RetaugError(f"The model did not read {passage_id!r}; use the id of one that it did.")
    texts = [example.text for example in context.targets]
    place = context.ids.index(passage_id)
    spans = sentence_spans(texts[place])
    contexts = [context]
    for start, end in spans:
        rest = (texts[place][:start] + texts[place][end:].lstrip()).strip()
        kept = [*texts[:place], *([rest] if rest else []), *texts[place + 1 :]]
        contexts.append(explanation.reader.typed_context(explanation.memory, kept, []))
    table = explanation.under(contexts)
    return list(map(SentenceEffect, spans, (table[0] - table[1:]).tolist()))


class Rank(NamedTuple):
    """How often the passage of one rank added anything to those before it."""

    rank: int
    adds: int
    answers: int  # that claim something, and had so many passages


class Summary(NamedTuple):
    """Of the verdicts on a log."""

    statuses: Counter[Status]
    on_no_passage: int  # among the unsupported
    ranks: list[Rank]
    f1: float | None  # the mean, where the log has references

    @property
    def text(self) -> str:
        counts = self.statuses
        parts = [
            f"Answers: {counts.total():,}.",
            f"Supported: {counts['supported']:,}.",
            f"With an unsupported sentence: {counts['unsupported']:,}",
            f"(resting on no passage: {self.on_no_passage:,}).",
            f"Declined: {counts['declined']:,}.",
        ]
        if counts["no claim"]:
            parts.append(f"Empty, or claiming nothing: {counts['no claim']:,}.")
        if self.f1 is not None:
            parts.append(f"F1 against the references: {self.f1:.2f}.")
        return " ".join(parts)


def summary(verdicts: Sequence[Verdict]) -> Summary:
    read = [judged.passages for judged in verdicts if judged.support is not None]
    ranks = []
    for place in range(max(map(len, read), default=0)):
        adding = [passages[place].adds for passages in read if place < len(passages)]
        ranks.append(Rank(place + 1, sum(adding), len(adding)))
    scores = [judged.f1 for judged in verdicts if judged.f1 is not None]
    return Summary(
        Counter(judged.status for judged in verdicts),
        sum(judged.rests_on_no_passage for judged in verdicts),
        ranks,
        float(np.mean(scores)) if scores else None,
    )


def least_supported_first(judged: Verdict) -> float:
    """A key to sort verdicts by. Those that claim nothing come last."""
    return np.inf if judged.support is None else judged.support

"""Which passages, and which of their sentences, an answer rests on; and the same over a log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from retaug.analysis.sources import Sources
from retaug.common.errors import RetaugError
from retaug.explanation import Explanation
from retaug.questions.reader import given_answer
from retaug.retrieval.catalog import Content

_LEAST_PART = 0.05  # of a word's probability, for a passage to count as used
_SENTENCE = re.compile(r"\S.*?(?:[.!?][\"')]*(?=\s+[^\sa-z])|(?=\n\s*\n)|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Passage:
    id: str
    origin: str
    text: str
    effect: float  # its part in a word's probability: the mean over the answer's words
    used: bool  # a supported word owes it a real part, and half as much as to any other


@dataclass(frozen=True)
class Verdict:
    """On one answer."""

    question: str
    output: str
    support: float  # that of its least supported word, in nats
    unsupported: list[str]  # the words that no passage supports
    passages: list[Passage]  # in the order read
    given: bool  # whether the answer was made elsewhere
    where: str = ""  # in a log
    f1: float | None = None  # against the log's reference

    @staticmethod
    def caveat(reader: str) -> str:
        return f"This measures {reader}, as a stand-in for the model that wrote the answer."

    @property
    def row(self) -> dict[str, object]:
        """For a table."""
        used = (str(rank) for rank, one in enumerate(self.passages, 1) if one.used)
        return {
            "where": self.where,
            "question": self.question,
            "output": self.output,
            "support": round(self.support, 2),
            "unsupported": " ".join(self.unsupported),
            "ranks used": " ".join(used),
            "f1": self.f1,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "Verdict":
        return replace(cls(**record), passages=[Passage(**one) for one in record["passages"]])


def verdict(explanation: Explanation, sources: Sources) -> Verdict:
    entries, tokens, values = _entries(explanation), explanation.tokens, sources.values[:, 1:]
    supported = values[[token.doubtful is False for token in tokens]]
    used = (supported >= supported.max(1, keepdims=True, initial=2 * _LEAST_PART) / 2).any(0)
    return Verdict(
        str(explanation.input),
        explanation.output,
        min(token.support for token in tokens if token.support is not None),
        [token.text for token in tokens if token.doubtful],
        [
            Passage(one.id, one.origin, one.text or "", float(values[:, n].mean()), bool(used[n]))
            for n, one in enumerate(entries)
        ],
        given_answer(explanation.steering) is not None,
    )


class SentenceEffect(NamedTuple):
    span: tuple[int, int]  # in the passage
    values: list[float]  # what each word's probability loses without it


def sentence_effects(explanation: Explanation, passage_id: str) -> list[SentenceEffect]:
    """Each sentence is left out in turn, and the other passages stay."""
    if passage_id not in explanation.context.ids:
        raise RetaugError(f"The model did not read {passage_id!r}; use the id of one that it did.")
    texts = [entry.text or "" for entry in _entries(explanation)]
    text = texts[place := explanation.context.ids.index(passage_id)]
    spans, contexts = [found.span() for found in _SENTENCE.finditer(text)], [explanation.context]
    for start, end in spans:
        rest = (text[:start] + text[end:].lstrip()).strip()
        kept = [*texts[:place], *filter(None, [rest]), *texts[place + 1 :]]
        contexts.append(explanation.reader.typed_context(explanation.memory, kept, []))
    table = explanation.under(contexts)
    return list(map(SentenceEffect, spans, (table[0] - table[1:]).tolist()))


class Summary(NamedTuple):
    answers: int
    on_no_passage: int
    partly_unsupported: int  # they use a passage, but have a word that none supports
    used_by_rank: list[tuple[int, int, int]]  # a rank, how many used it, and how many had it
    f1: float | None  # the mean, where the log has references

    @property
    def text(self) -> str:
        return (
            f"Answers: {self.answers:,}. Resting on no passage: {self.on_no_passage:,}. "
            f"Supported only in part: {self.partly_unsupported:,}."
        ) + ("" if self.f1 is None else f" F1 against the references: {self.f1:.2f}.")


def summary(verdicts: Sequence[Verdict]) -> Summary:
    used = [[passage.used for passage in one.passages] for one in verdicts]
    scores = [one.f1 for one in verdicts if one.f1 is not None]
    ranks = (
        [row[rank] for row in used if rank < len(row)]
        for rank in range(max(map(len, used), default=0))
    )
    return Summary(
        len(verdicts),
        sum(not any(row) for row in used),
        sum(any(row) and bool(one.unsupported) for row, one in zip(used, verdicts, strict=True)),
        [(rank, sum(own), len(own)) for rank, own in enumerate(ranks, 1)],
        float(np.mean(scores)) if scores else None,
    )


def _entries(explanation: Explanation) -> list[Content]:
    return list(explanation.memory.entries(explanation.context.ids))

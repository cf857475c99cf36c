"""A model that answers questions. Its memory is a user's passages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.data.dataset import Example
from retaug.data.formats.parsed import ParsedDataset
from retaug.edits import check_examples
from retaug.evaluation.metrics import answer_f1
from retaug.explanation import Explanation
from retaug.model import Input, Model
from retaug.pretrained.models import DEFAULTS, ExternalCard, pretrained_card
from retaug.pretrained.protocol import Reader
from retaug.pretrained.transformer import ENCODER_DECODER, Pretrained
from retaug.pretrained.wrapped import remembering
from retaug.questions.logs import Logged
from retaug.questions.passages import passage
from retaug.questions.reader import PassageReader, check_size
from retaug.questions.task import PASSAGES, QUESTIONS, AnswerSteering
from retaug.questions.verdicts import SentenceEffect, Verdict, sentence_effects, verdict
from retaug.retrieval.catalog import Listed
from retaug.retrieval.encoders import Features
from retaug.retrieval.memory import Memory
from retaug.retrieval.packed import Vectors
from retaug.retrieval.retriever import Retriever
from retaug.selection import Selection

_KEY_WIDTH = 384  # of the text encoder


@dataclass(frozen=True, eq=False, repr=False)
class Answerer(Model[PassageReader]):
    """What `retaug.answerer` gives."""

    @classmethod
    def around(cls, card: ExternalCard, model: Reader) -> Self:
        """An answerer that has no passages yet."""
        reader = PassageReader(card.name, QUESTIONS, model=model, ask=remembering(model))
        empty = passage_memory([], np.empty((0, _KEY_WIDTH), np.float32))
        return cls(card, Retriever(empty, card.neighbors), reader)

    @property
    def prompt(self) -> str | None:
        """A pretrained transformer's prompt, with {examples} where the passages go."""
        return self.reader.prompt

    def explain(
        self,
        source: Input,
        *,
        passages: Sequence[str] | None = None,
        answer: str | None = None,
        prompt: str | None = None,
        layer: int | None = None,
        **options: Any,
    ) -> Explanation:
        """Answers a question, and judges the answer.

        It takes the options of `Model.explain`, and two more.

        Args:
            passages: Texts that it reads whole and in this order, in place of any from its memory.
            answer: An answer that was made elsewhere, to be explained in place of its own.
        """
        chosen = {name: options.pop(name) for name in vars(Selection()) if name in options}
        selection = Selection(**chosen)
        steering = AnswerSteering(prompt=prompt, layer=layer, answer=answer, **options)
        if selection.targets:
            raise RetaugError(f"{self.name} reads passages; pass passages, in place of a target.")
        if passages is None:
            return self._explain(self.encode(source), selection, steering)

        model = self._over(passages)
        if selection.neighbor == "nearest":
            selection = replace(selection, neighbor=list(model.memory.ids))
        explanation = model._explain(self.encode(source), selection, steering)
        as_given = sorted(explanation.neighbors, key=lambda neighbor: model.memory.row(neighbor.id))
        return replace(explanation, neighbors=tuple(as_given))

    def nearest(self, source: Input, count: int) -> list[str]:
        """The ids of the passages that are nearest to a question. The reader is not asked."""
        rows = self.memory.search(self.encode(source).key[None], count, [""])[1][0]
        return [self.memory.ids[row] for row in rows]

    def verdict(self, explanation: Explanation) -> Verdict:
        """Whether the passages support each sentence, and what the answer owes to each passage."""
        return verdict(explanation, self.sources(explanation))

    def judge(self, row: Logged) -> Verdict:
        """The verdict on a row of a log. An empty answer is never replaced by the reader's own."""
        if row.answer is not None and not any(map(str.isalnum, row.answer)):
            judged = Verdict(row.question, row.answer)
        else:
            explanation = self.explain(row.question, passages=row.passages, answer=row.answer)
            judged = self.verdict(explanation)
        f1 = answer_f1(judged.output, row.references) if row.references else None
        return replace(judged, where=row.where, f1=f1)

    def sentence_effects(self, explanation: Explanation, passage_id: str) -> list[SentenceEffect]:
        """What each word of an answer loses without each sentence of a passage that was read."""
        return sentence_effects(self._own(explanation), passage_id)

    def with_passages(self, passages: Sequence[Example]) -> Self:
        """This model with these passages as its memory, each of them whole."""
        return self.with_memory(ParsedDataset(QUESTIONS.name, examples=list(passages)))

    def _over(self, texts: Sequence[str]) -> Self:
        """This model with just these passages as its memory."""
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise RetaugError("Passages are given as a list of texts; pass one.")
        check_size(texts)
        passages = [passage(text, f"Passage {n}", n) for n, text in enumerate(texts, 1)]
        keys = np.empty((0, _KEY_WIDTH), np.float32)
        if passages:
            encoder = self.task.encoder(self.memory.encoder)
            keys = encoder.keys(encoder.encode([example.input for example in passages]))
        return self.with_memory(passage_memory(passages, keys))

    def _swapped(self, parsed: ParsedDataset, add: bool) -> tuple[PassageReader, Memory, list[str]]:
        check_examples(self.reader, parsed)
        by_id: dict[str, Example] = {}
        for example in parsed.examples:
            by_id.setdefault(example.id, example)
        passages = list(by_id.values())
        texts = [example.input for example in passages]
        encoder = self.task.encoder(self.memory.encoder)
        keys = Features(encoder, [*map(digest, texts)], texts.__getitem__).keys()
        memory = passage_memory(passages, keys)
        notes = [*parsed.notes, *(skipped.note for skipped in parsed.skipped)]
        return self.reader, self.memory.extended(memory) if add else memory, notes


def answerer_card(name: str) -> ExternalCard:
    idea = "A language model reads the passages in its prompt."
    return ExternalCard(name, "Answers questions", idea, PASSAGES)


def hub_card(name: str) -> ExternalCard:
    """The card of any Hugging Face model. An encoder-decoder can only answer questions."""
    on_hub = name.removeprefix(hub.PREFIX)
    if on_hub in DEFAULTS:
        return pretrained_card(name)
    answers = on_hub == hub.ANSWERER or Pretrained(on_hub).kind == ENCODER_DECODER
    return answerer_card(name) if answers else pretrained_card(name)


def passage_memory(passages: Sequence[Example], keys: Vectors) -> Memory:
    catalog = Listed({example.id: QUESTIONS.shown(example.id, example) for example in passages})
    return Memory.of(PASSAGES.encoder, [example.id for example in passages], keys, catalog=catalog)

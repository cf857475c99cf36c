"""What the default reader answered about the sample documents, so that they need no download."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.files import digest, write_json
from retaug.pretrained.protocol import Answer, Example, Reader
from retaug.pretrained.transformer import Pretrained
from retaug.questions import documents_sample
from retaug.questions.answering import QuestionAnswerer
from retaug.questions.model import Answerer, answerer_card, passage_memory
from retaug.questions.passages import passage
from retaug.questions.task import PASSAGES, QUESTIONS
from retaug.store.arrays import FORMAT, load_json, save_arrays
from retaug.store.collections import encode_input

CARD = answerer_card(QUESTIONS.default_model)
_FILE = PASSAGES.shared / "answers.json"


@dataclass(frozen=True)
class Stored:
    """Gives a stored answer where there is one, and else asks the reader itself."""

    answers: dict[str, dict[str, Any]]
    reader: Callable[[], Reader]
    keeps_new: bool = False

    def answer(
        self, source: str, examples: Sequence[Example], words: Sequence[str] | None
    ) -> Answer:
        key = digest(source, *(example.text for example in examples), "", *(words or ()))
        if key in self.answers:
            return Answer(**self.answers[key])
        answer = self.reader().answer(source, examples, words)
        if self.keeps_new:
            self.answers[key] = {
                "words": list(answer.words),
                "probabilities": answer.probabilities.tolist(),
                "attention": answer.attention.double().mean(0).round(decimals=5).tolist(),
            }
        return answer


def over_samples(reader: Reader | None = None) -> Answerer:
    """A model whose memory is the sample documents. It downloads nothing."""
    model = Answerer.around(CARD, reader or Stored(load_json(_FILE)["answers"], _downloaded))
    samples = documents_sample.PASSAGES
    keys = np.stack([encode_input(PASSAGES, sample.input).key for sample in samples])
    return model.with_memory(passage_memory(samples, keys))


def record() -> None:
    """Stores each sample's answer and sentence effects, and its answer to any of its passages."""
    given = documents_sample.ELSEWHERE
    texts = [*documents_sample.QUESTIONS, given.question]
    texts += [sample.input for sample in documents_sample.PASSAGES]
    features = QUESTIONS.encoder(PASSAGES.encoder).encode(texts)
    by_id = dict(zip(map(QUESTIONS.content_id, texts), features, strict=True))
    save_arrays(PASSAGES.per_encoder("samples"), by_id)

    hub.fetch(hub.ANSWERER)
    stored = Stored({}, _downloaded, keeps_new=True)
    model = over_samples(stored)
    asked = [(model.explain(question), None) for question in documents_sample.QUESTIONS]
    chosen = [passage(text, "").id for text in given.passages]
    elsewhere = model.explain(given.question, neighbor=chosen, answer=given.answer)
    for usual, answer in [*asked, (elsewhere, given.answer)]:
        for read in model.verdict(usual).passages:
            if read.used:
                model.sentence_effects(usual, read.id)
        for count in range(len(usual.context)):
            for kept in combinations(usual.context.ids, count):
                model.sources(model.explain(usual, neighbor=kept, answer=answer))
    write_json(_FILE, {"format": FORMAT, "reader": CARD.name, "answers": stored.answers})


@cache
def _downloaded() -> Reader:
    if not hub.is_here(hub.ANSWERER):
        raise RetaugError("That is not among the stored answers; download the reader first.")
    return QuestionAnswerer(Pretrained(hub.ANSWERER))

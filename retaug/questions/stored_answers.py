"""What the default reader answered about the sample documents, so that they need no download."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from retaug.analysis.sources import sources
from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.files import digest, write_json
from retaug.memories import passage_memory
from retaug.pipeline import Pipeline, Selection
from retaug.pretrained import models
from retaug.pretrained.protocol import Answer, Example, Reader
from retaug.questions import documents_sample
from retaug.questions.passages import passage
from retaug.questions.verdicts import sentence_effects, verdict
from retaug.readers.base import UNSTEERED, Steering
from retaug.store.arrays import FORMAT, load_json, save_arrays
from retaug.store.collections import PASSAGES, encode_input
from retaug.tasks import QUESTIONS

CARD = models.pretrained_card(QUESTIONS.default_model)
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
        key = digest(source, *(one.text for one in examples), "", *(words or ()))
        if key in self.answers:
            return Answer(**self.answers[key])
        found = self.reader().answer(source, examples, words)
        if self.keeps_new:
            self.answers[key] = {
                "words": list(found.words),
                "probabilities": found.probabilities.tolist(),
                "attention": found.attention.double().mean(0).round(decimals=5).tolist(),
            }
        return found


def pipeline(reader: Reader | None = None) -> Pipeline[Any]:
    """Over the sample documents. It downloads nothing."""
    model = models.pipeline(CARD, reader or Stored(load_json(_FILE)["answers"], _downloaded))
    keys = np.stack([encode_input(PASSAGES, one.input).key for one in documents_sample.PASSAGES])
    return model.reading(passage_memory(model, documents_sample.PASSAGES, keys))


def record() -> None:
    """Each sample question, with its sentences, and again with each passage dropped."""
    texts = [
        *documents_sample.QUESTIONS,
        documents_sample.ELSEWHERE.question,
        *(p.input for p in documents_sample.PASSAGES),
    ]
    features = QUESTIONS.encoder(PASSAGES.encoder).encode(texts)
    by_id = dict(zip(map(QUESTIONS.content_id, texts), features, strict=True))
    save_arrays(PASSAGES.per_encoder("samples"), by_id)
    hub.fetch(hub.ANSWERER)
    model, given = (
        pipeline(stored := Stored({}, _downloaded, keeps_new=True)),
        documents_sample.ELSEWHERE,
    )
    asked = [(question, Selection(), UNSTEERED) for question in documents_sample.QUESTIONS]
    chosen = Selection(neighbor=[passage(text, "").id for text in given.passages])
    for question, selection, steering in (
        *asked,
        (given.question, chosen, Steering(answer=given.answer)),
    ):
        usual = model.explain(encode_input(PASSAGES, question), selection, steering)
        for one in verdict(usual, sources(usual)).passages:
            if one.used:
                sentence_effects(usual, one.id)
            rest = replace(selection, neighbor=[n for n in usual.context.ids if n != one.id])
            sources(model.explain(usual.encoded, rest, steering))
    write_json(_FILE, {"format": FORMAT, "reader": CARD.name, "answers": stored.answers})


@cache
def _downloaded() -> Reader:
    if not hub.is_here(hub.ANSWERER):
        raise RetaugError("That is not among the stored answers; download the reader first.")
    reader: Reader = models.pretrained_reader(hub.ANSWERER)
    return reader

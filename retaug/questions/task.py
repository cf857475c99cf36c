"""Questions get answers, from passages that the user brings. No model is trained for it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.files import SHIPPED_MODELS
from retaug.data import text
from retaug.data.dataset import Dataset
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import TableOptions
from retaug.questions.logs import read_questions
from retaug.questions.passages import QUESTION, from_texts, read_passages
from retaug.readers.base import Steering
from retaug.retrieval.catalog import Content
from retaug.retrieval.vocabulary import Vocabulary
from retaug.store.collections import OWN, Collection
from retaug.tasks.task import Task, text_of

LEAST_GAIN = 1.6  # nats, for a word to count as drawn from the passages; see `xquad`


@dataclass(frozen=True)
class AnswerSteering(Steering):
    answer: str | None = None  # one made elsewhere, which is scored in place of writing one

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.answer, str | None):
            raise RetaugError("An answer is given as text; pass a string.")


def given_answer(steering: Steering) -> str | None:
    return steering.answer if isinstance(steering, AnswerSteering) else None


class Questions(Task):
    name = QUESTION
    style = "review"
    used_by = "`retaug ask`"
    input_noun = "question"
    output_noun = "answer"
    examples_noun = "passages"
    withholds_input = False
    default_model = hub.PREFIX + hub.ANSWERER
    metric = "answer_f1"
    columns = ("question", "answer")
    fewest_groups = 0
    variants = {}  # noqa: RUF012

    def read(self, source: Any, name: str = "The file") -> str:
        return text.checked(text_of(source, name))

    def content_id(self, content: str) -> str:
        return text.text_id(content)

    def parse_examples(self, path: Path, options: TableOptions) -> ParsedDataset:
        return read_questions(path, options)

    def parse_memory(self, path: Path, options: TableOptions) -> ParsedDataset:
        return read_passages(path, options)

    def parse_texts(self, texts: Iterable[str]) -> ParsedDataset:
        return from_texts((f"text {n}", content) for n, content in enumerate(texts, 1))

    def relabelled(self, entry: Content, target: str) -> Content:
        """A passage has no target, so its text is what is written anew."""
        origin = entry.origin.removesuffix(", edited") + ", edited"
        return replace(entry, text=self.read(target), origin=origin.removeprefix(", "))

    def learn_vocabulary(self, dataset: Dataset, donor: Vocabulary | Path | None) -> Vocabulary:
        raise RetaugError("No model is trained on passages; ask about them with retaug ask.")


QUESTIONS = Questions()
# Where the stored samples lie. There is no dataset, and no trained model.
PASSAGES = Collection(SHIPPED_MODELS / "question-answering", QUESTIONS, OWN, hub.TEXT_ENCODER, "")

"""Questions get answers, from passages that the user brings. No model is trained for it."""

from pathlib import Path
from typing import Any

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.data import text
from retaug.data.dataset import Dataset
from retaug.questions.passages import QUESTION
from retaug.retrieval.vocabulary import Vocabulary
from retaug.tasks.task import Task, text_of


class Questions(Task):
    name, style, used_by = QUESTION, "review", "`retaug ask`"
    input_noun, output_noun, examples_noun = "question", "answer", "passages"
    writes, has_targets, withholds_input = True, False, False
    default_model, metric = hub.PREFIX + hub.ANSWERER, "answer_f1"
    variants = {}  # noqa: RUF012

    def read(self, source: Any, name: str = "The file") -> str:
        return text.checked(text_of(source, name))

    def content_id(self, content: str) -> str:
        return text.text_id(content)

    def learn_vocabulary(self, dataset: Dataset, donor: Vocabulary | Path | None) -> Vocabulary:
        raise RetaugError("No model is trained on passages; ask about them with retaug ask.")

"""Runs the behavioral tests on a model that tells positive from negative, and keeps its answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from retaug.common.errors import RetaugError
from retaug.common.files import digest, write_json
from retaug.data.dataset import Dataset, Example
from retaug.data.sets.behavior import TESTS, Case, cases
from retaug.data.text import text_id
from retaug.store.arrays import FORMAT, load_json
from retaug.store.cards import Card

if TYPE_CHECKING:  # Results shows the stored answers without waiting for torch
    from retaug.model import Model

DATASET = "imdb"  # whose models have their answers stored
_FILE = "behavior.json"


class Failure(NamedTuple):
    case: Case
    answer: str


@dataclass(frozen=True)
class Behavior:
    answers: Mapping[str, str]  # by text

    def failures(self, test: str) -> list[Failure]:
        return [
            Failure(case, self.answers[case.text])
            for case in cases()
            if case.test == test
            and self.answers[case.text] != (self.answers[case.like] if case.like else case.label)
        ]

    @property
    def passed(self) -> dict[str, float]:
        """For each test, the share of its cases that were passed."""
        return {test: 1 - len(self.failures(test)) / size(test) for test in TESTS}


def size(test: str) -> int:
    return sum(case.test == test for case in cases())


def suits(model: "Model") -> bool:
    return sorted(label.lower() for label in model.reader.labels) == ["negative", "positive"]


def measure_behavior(model: "Model") -> Behavior:
    from retaug.evaluation.evaluator import answers

    if not suits(model):
        raise RetaugError(
            f"The behavioral tests need the labels negative and positive, which {model.name} "
            "lacks; choose a review model."
        )
    examples = [Example(text_id(text), text, ("positive",)) for text in _texts()]
    dataset = Dataset("", (), (), examples, task=model.task.name, has_labels=True)
    outputs = answers(model, model.look_up(dataset, examples)).outputs
    return Behavior(dict(zip(_texts(), map(str.lower, outputs), strict=True)))


def save_behavior(card: Card, behavior: Behavior) -> None:
    content = {"texts": digest(*behavior.answers), "answers": " ".join(behavior.answers.values())}
    write_json(card.folder / _FILE, {"format": FORMAT, **content})


def behavior_of(card: Card) -> Behavior:
    """A model's stored answers; or new ones, if the model is older than the tests."""
    path = card.folder / _FILE
    stored = load_json(path) if path.is_file() else {}
    if stored.get("texts") != digest(*_texts()):
        from retaug.model import Model

        return measure_behavior(Model.of(card))
    return Behavior(dict(zip(_texts(), stored["answers"].split(), strict=True)))


def _texts() -> list[str]:
    return sorted({text for case in cases() for text in (case.text, case.like) if text})

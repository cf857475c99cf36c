"""A model that retaug did not train, put before the memory of one that it did."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.evaluation.behavior import Behavior, measure_behavior
from retaug.model import Model
from retaug.pretrained.protocol import Reader
from retaug.pretrained.readers import LanguageModel, VisionLanguageModel
from retaug.pretrained.transformer import CAUSAL, ENCODER_DECODER, VISION, Pretrained
from retaug.pretrained.wrapped import WrappedReader, remembering
from retaug.questions.reader import QuestionAnswerer
from retaug.store import checkpoints
from retaug.store.cards import Card, find_card
from retaug.store.collections import PASSAGES, Collection
from retaug.tasks import PHOTOS, QUESTIONS, REVIEWS

# Not imdb/best's memory, whose keys already hold a classifier's verdict.
HOSTS = {PHOTOS.name: PHOTOS.default_model, REVIEWS.name: REVIEWS.published_model}
DEFAULTS = {hub.CAPTIONER: PHOTOS.name, hub.CLASSIFIER: REVIEWS.name}
_TASKS = {VISION: PHOTOS.name, CAUSAL: REVIEWS.name, ENCODER_DECODER: QUESTIONS.name}
_READERS: dict[str, Callable[[Pretrained], Any]] = {
    VISION: VisionLanguageModel,
    CAUSAL: LanguageModel,
    ENCODER_DECODER: QuestionAnswerer,
}


@dataclass(frozen=True)
class ExternalCard:
    """What is known of it before it is loaded. It has the fields by which a `Card` is listed."""

    name: str
    title: str
    idea: str
    host: Card | None  # whose memory it reads; one that answers questions begins with none
    family: str = "external"
    neighbors: int = 4
    scores: dict[str, float] = field(default_factory=dict)

    @property
    def data(self) -> Collection:
        return self.host.data if self.host else PASSAGES


def wrapped_card(name: str, host: Card) -> ExternalCard:
    if host.data.task.name not in HOSTS or not host.neighbors:
        raise RetaugError(f"{host.name} retrieves no captions or labels; use a model that does.")
    return ExternalCard(name, "Your own", "", host)


def pretrained_card(name: str) -> ExternalCard:
    own = name.removeprefix(hub.PREFIX)
    task = (DEFAULTS | {hub.ANSWERER: QUESTIONS.name}).get(own) or _TASKS[Pretrained(own).kind]
    idea = "A pretrained transformer reads the examples in its prompt."
    return ExternalCard(name, "Pretrained", idea, find_card(HOSTS[task]) if task in HOSTS else None)


def pretrained_reader(name: str) -> Any:
    """Refuses a model that cannot be used. Its weights are not yet downloaded."""
    found = Pretrained(name.removeprefix(hub.PREFIX))
    return _READERS[found.kind](found)


@dataclass(frozen=True, eq=False, repr=False)
class WrappedModel(Model[WrappedReader]):
    """What `retaug.wrap` gives, and `retaug.load` for a Hugging Face model."""

    @classmethod
    def around(cls, card: ExternalCard, model: Reader) -> Self:
        """`model` before the memory of the card's host."""
        check_reader(model)
        assert card.host is not None
        vocabulary, retriever = checkpoints.load_retriever(card.host)
        labels = tuple(retriever.memory.labels)
        task = card.data.task
        reader = WrappedReader(card.name, task, vocabulary, labels, model, remembering(model))
        return cls(card, replace(retriever, k=card.neighbors, exclude_group=True), reader)

    @property
    def prompt(self) -> str | None:
        """A pretrained transformer's prompt, with {examples} where the neighbors go."""
        return self.reader.prompt

    def behavior(self) -> Behavior:
        """Runs the behavioral tests, for a model with the labels negative and positive."""
        return measure_behavior(self)


def check_reader(model: Reader) -> None:
    if not callable(getattr(model, "answer", None)):
        raise RetaugError("A reader needs a method answer(source, examples, words); add one.")

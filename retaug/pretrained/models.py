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
from retaug.pretrained.transformer import CAUSAL, VISION, Pretrained
from retaug.pretrained.wrapped import WrappedReader, remembering
from retaug.store import checkpoints
from retaug.store.cards import Card, find_card
from retaug.store.collections import Collection
from retaug.tasks import PHOTOS, REVIEWS

# Not imdb/best's memory, whose keys already hold a classifier's verdict.
HOSTS = {PHOTOS.name: PHOTOS.default_model, REVIEWS.name: REVIEWS.published_model}
DEFAULTS = {hub.CAPTIONER: PHOTOS.name, hub.CLASSIFIER: REVIEWS.name}
_TASKS = {VISION: PHOTOS.name, CAUSAL: REVIEWS.name}
_READERS: dict[str, Callable[[Pretrained], Any]] = {
    VISION: VisionLanguageModel,
    CAUSAL: LanguageModel,
}


@dataclass(frozen=True)
class ExternalCard:
    """What is known of such a model before it is loaded: the fields by which a `Card` is listed."""

    name: str
    title: str
    idea: str
    data: Collection
    host: Card | None = None  # whose memory it reads, unless it begins with none
    family: str = "external"
    neighbors: int = 4
    scores: dict[str, float] = field(default_factory=dict)


def wrapped_card(name: str, host: Card) -> ExternalCard:
    """The card of a user's own model."""
    if host.data.task.name not in HOSTS or not host.neighbors:
        raise RetaugError(f"{host.name} retrieves no captions or labels; use a model that does.")
    return ExternalCard(name, "Your own", "", host.data, host)


def pretrained_card(name: str) -> ExternalCard:
    """The card of a Hugging Face model that captions or labels."""
    on_hub = name.removeprefix(hub.PREFIX)
    host = find_card(HOSTS[DEFAULTS.get(on_hub) or _TASKS[Pretrained(on_hub).kind]])
    idea = "A pretrained transformer reads the examples in its prompt."
    return ExternalCard(name, "Pretrained", idea, host.data, host)


def pretrained_reader(name: str) -> Any:
    """A Hugging Face model's reader. Refuses an unusable one before its weights are downloaded."""
    pretrained = Pretrained(name.removeprefix(hub.PREFIX))
    return _READERS[pretrained.kind](pretrained)


@dataclass(frozen=True, eq=False, repr=False)
class WrappedModel(Model[WrappedReader]):
    """What `retaug.wrap` gives, and `retaug.load` for a Hugging Face model."""

    @classmethod
    def around(cls, card: ExternalCard, model: Reader) -> Self:
        """A Model in which `model` reads the memory of the card's host."""
        assert card.host is not None
        vocabulary, retriever = checkpoints.load_retriever(card.host)
        labels = tuple(retriever.memory.labels)
        task = card.data.task
        reader = WrappedReader(
            card.name, task, vocabulary, labels, model=model, ask=remembering(model)
        )
        return cls(card, replace(retriever, k=card.neighbors, exclude_group=True), reader)

    @property
    def prompt(self) -> str | None:
        """A pretrained transformer's prompt, with {examples} where the neighbors go."""
        return self.reader.prompt

    def behavior(self) -> Behavior:
        """Runs the behavioral tests, for a model with the labels negative and positive."""
        return measure_behavior(self)

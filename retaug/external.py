"""A model that retaug did not train, put before the memory of one that it did."""

from dataclasses import dataclass, field, replace

from retaug import hub
from retaug.errors import RetaugError
from retaug.pipeline import Pipeline
from retaug.protocol import Reader
from retaug.readers.transformer.captioning import VisionLanguageModel
from retaug.readers.transformer.classification import LanguageModel
from retaug.readers.transformer.loading import CAUSAL, VISION, Pretrained
from retaug.readers.wrapped import WrappedReader, remembering
from retaug.store import checkpoints
from retaug.store.cards import Card, find_card
from retaug.store.collections import Collection
from retaug.tasks import PHOTOS, REVIEWS

# Not imdb/best's memory, whose keys already hold a classifier's verdict.
HOSTS = {PHOTOS.name: PHOTOS.default_model, REVIEWS.name: REVIEWS.published_model}
DEFAULTS = {hub.CAPTIONER: PHOTOS.name, hub.CLASSIFIER: REVIEWS.name}
_TASKS = {VISION: PHOTOS.name, CAUSAL: REVIEWS.name}


@dataclass(frozen=True)
class ExternalCard:
    """What is known of it before it is loaded. It has the fields by which a `Card` is listed."""

    name: str
    title: str
    idea: str
    host: Card  # whose memory it reads
    family: str = "external"
    neighbors: int = 4
    scores: dict[str, float] = field(default_factory=dict)

    @property
    def data(self) -> Collection:
        return self.host.data


AnyCard = Card | ExternalCard


def wrapped_card(name: str, host: Card) -> ExternalCard:
    if host.data.task.name not in HOSTS or not host.neighbors:
        raise RetaugError(f"{host.name} retrieves no captions or labels; use a model that does.")
    return ExternalCard(name, "Your own", "", host)


def pretrained_card(name: str) -> ExternalCard:
    own = name.removeprefix(hub.PREFIX)
    task = DEFAULTS.get(own) or _TASKS[_pretrained(own).kind]
    idea = "A pretrained transformer reads the examples in its prompt."
    return ExternalCard(name, "Pretrained", idea, find_card(HOSTS[task]))


def pretrained_reader(name: str) -> VisionLanguageModel | LanguageModel:
    """Refuses a model that cannot be used. Its weights are not yet downloaded."""
    found = _pretrained(name.removeprefix(hub.PREFIX))
    return VisionLanguageModel(found) if _TASKS[found.kind] == PHOTOS.name else LanguageModel(found)


def _pretrained(name: str) -> Pretrained:
    if (found := Pretrained(name)).kind not in _TASKS:
        raise RetaugError(f"{name} is an encoder-decoder, which gives no labels; choose another.")
    return found


def pipeline(card: ExternalCard, model: Reader) -> Pipeline[WrappedReader]:
    if not callable(getattr(model, "answer", None)):
        raise RetaugError("A reader needs a method answer(source, examples, words); add one.")
    vocabulary, retriever = checkpoints.load_retriever(card.host)
    shared = card.name, card.data.task, vocabulary, tuple(retriever.memory.labels)
    reader = WrappedReader(*shared, model, remembering(model))
    return Pipeline(replace(retriever, k=card.neighbors, exclude_group=True), reader)

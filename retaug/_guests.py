"""Makes a Model of a reader that retaug did not train."""

from dataclasses import dataclass

import torch

from retaug.errors import RetaugError
from retaug.networks.settings import Network, Retrieval
from retaug.pretrained import getting
from retaug.protocol import Reader
from retaug.store import checkpoints
from retaug.store.cards import Card, find_card
from retaug.store.collections import slug
from retaug.tasks import PHOTOS, REVIEWS
from retaug.tasks.guest import Guest, remembering
from retaug.tasks.variants import Variant

# Not imdb/best's memory, whose keys already hold a classifier's verdict.
HOSTS = {PHOTOS.name: PHOTOS.default_model, REVIEWS.name: REVIEWS.published_model}


@dataclass(frozen=True, kw_only=True)
class GuestCard(Card):
    """It is stored nowhere."""

    own_name: str
    host: Card

    @property
    def name(self) -> str:
        return self.own_name


def guest_card(name: str, host: Card) -> GuestCard:
    if host.data.task.name not in HOSTS or not (retrieval := host.variant.retrieval):
        raise RetaugError(f"{host.name} retrieves no captions or labels; use a model that does.")
    reads = Retrieval(retrieval.target, 4, multi_level=False, reach=retrieval.reach)
    pretrained = name.startswith(getting.PREFIX)
    idea = "A pretrained transformer reads the examples in its prompt." if pretrained else ""
    variant = Variant(
        "Pretrained" if pretrained else "Your own", Network("guest"), reads, idea=idea
    )
    folder = host.data.folder / slug(name.rpartition("/")[2])
    return GuestCard(folder, host.data, name, variant, 0, host.recipe, own_name=name, host=host)


def guest(card: GuestCard, reader: Reader) -> Guest:
    if not callable(getattr(reader, "answer", None)):
        raise RetaugError("A reader needs a method answer(source, examples, words); add one.")
    host = checkpoints.load(card.host)
    shared = host.task, card.variant, torch.nn.Module(), host.words, host.memory, host.far_distance
    prompt = getattr(reader, "prompt", None)
    return Guest(card.name, *shared, host=host, ask=remembering(reader), prompt=prompt)


def pretrained_card(name: str) -> GuestCard:
    return guest_card(name, find_card(HOSTS[getting.task_of(name.removeprefix(getting.PREFIX))]))


def pretrained_reader(name: str) -> Reader:
    from retaug.pretrained.captioning import VisionLanguageModel
    from retaug.pretrained.labeling import LanguageModel

    name = name.removeprefix(getting.PREFIX)
    kind = VisionLanguageModel if getting.task_of(name) == PHOTOS.name else LanguageModel
    return kind(getting.fetch(name))

"""What a memory's ids stand for. A public dataset may be missing, so this can come up empty."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from PIL import Image

from retaug.data.formats.photos import read_photo


@dataclass(frozen=True)
class Content:
    """An example, as far as it is at hand."""

    id: str
    text: str | None = None
    label: str | None = None
    captions: tuple[str, ...] = ()
    description: str | None = None  # written by a model, where the captions are not at hand
    name: str | None = None  # of a Java class
    handed: tuple[str, ...] = ()  # the loose words that the model gets in place of the captions

    @property
    def words(self) -> str:
        """Whatever describes the example, for search and hover."""
        if self.name:
            return " ".join((self.name, *self.captions))
        return self.text or self.description or " ".join(self.captions)


def matching(examples: Iterable[Content], query: str) -> Iterator[str]:
    """The ids of those with this id, or with every word of the query."""
    query = query.strip().lower()
    for example in examples:
        text = example.words.lower()
        if query == example.id.lower() or all(word in text for word in query.split()):
            yield example.id


class Catalog:
    """This one knows nothing but the ids."""

    def contents(self, ids: Sequence[str]) -> Iterator[Content]:
        return map(Content, ids)

    def photo(self, example_id: str) -> Image.Image | None:
        """May read from the network, and so may fail."""
        return None


@dataclass(frozen=True)
class Listed(Catalog):
    """Holds its entries itself, and asks `others` for the photos that it lacks."""

    entries: Mapping[str, Content]
    photos: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)
    others: Catalog = field(default_factory=Catalog)

    def contents(self, ids: Sequence[str]) -> Iterator[Content]:
        return (self.entries[name] for name in ids)

    def photo(self, example_id: str) -> Image.Image | None:
        read = self.photos.get(example_id)
        return read_photo(read(), example_id) if read else self.others.photo(example_id)


@dataclass(frozen=True)
class Joined(Catalog):
    first: Catalog
    second: Catalog
    in_second: frozenset[str]

    def contents(self, ids: Sequence[str]) -> Iterator[Content]:
        first = self.first.contents([name for name in ids if name not in self.in_second])
        second = self.second.contents([name for name in ids if name in self.in_second])
        return (next(second if name in self.in_second else first) for name in ids)

    def photo(self, example_id: str) -> Image.Image | None:
        return (self.second if example_id in self.in_second else self.first).photo(example_id)

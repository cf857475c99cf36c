"""What a memory's ids stand for. A public dataset may be missing, so this can come up empty."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from PIL import Image

from retaug.common.files import digest
from retaug.data.formats.photos import read_photo

_LETTER = r"[^\W_\u0e00-\u0eff\u2e80-\u9fff]"  # of a script that parts its words with spaces
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


@dataclass(frozen=True)
class Content:
    """An example, as far as it is at hand."""

    id: str
    text: str | None = None
    label: str | None = None
    captions: tuple[str, ...] = ()
    description: str | None = None  # written by a model, where the captions are not at hand
    name: str | None = None  # of a Java class
    keywords: tuple[str, ...] = ()  # what the model gets in place of the captions
    origin: str = ""  # where it stands in the user's file

    @property
    def words(self) -> str:
        """Whatever describes the example, for search and hover."""
        if self.name:
            return " ".join((self.name, *self.captions))
        return self.text or self.description or " ".join(self.captions or self.keywords)


def matching(examples: Iterable[Content], query: str) -> list[str]:
    """The ids of the examples that have the query as their id, or all its words, whole.

    Those that use the words most for their length come first.
    """
    words = query.casefold().split()
    scores = {}
    patterns = [re.compile(rf"(?<!{_LETTER}){re.escape(word)}(?!{_LETTER})") for word in words]
    for example in examples:
        chips = example.keywords if example.description and not example.captions else ()
        text = " ".join((example.words, *chips, _HUMP.sub(" ", example.name or ""))).casefold()
        if query.strip().casefold() == example.id.casefold():
            scores[example.id] = float("inf")
        elif all(word in text for word in words):  # far quicker than the patterns
            counts = [len(pattern.findall(text)) for pattern in patterns]
            if all(counts):
                scores[example.id] = sum(n / (n + 1 + len(text) / 1000) for n in counts)
    return sorted(scores, key=lambda name: (-scores[name], digest(name)))  # never as stored


class Catalog:
    """Says what a memory's ids stand for. The base catalog knows nothing but the ids."""

    def contents(self, ids: Sequence[str]) -> Iterator[Content]:
        return map(Content, ids)

    def photo(self, example_id: str) -> Image.Image | None:
        """The entry's photo, if it can be had. This may read from the network, and so may fail."""
        return None

    def is_photo(self, example_id: str) -> bool:
        """Whether the entry is a photo, be it at hand or not."""
        return False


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

    def is_photo(self, example_id: str) -> bool:
        return example_id in self.photos or self.others.is_photo(example_id)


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

    def is_photo(self, example_id: str) -> bool:
        return (self.second if example_id in self.in_second else self.first).is_photo(example_id)

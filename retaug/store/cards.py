"""A model's card, and finding models by name. Light: importing this loads no network code."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Protocol

from pydantic import TypeAdapter

from retaug.common.errors import RetaugError
from retaug.common.files import write_json
from retaug.store import format1
from retaug.store.arrays import FORMAT, damaged, load_json
from retaug.store.collections import Collection, collection_at, roots
from retaug.tasks import TASKS, variants
from retaug.tasks.variants import Recipe, Variant

CARD = "card.json"
WEIGHTS = "weights.safetensors"
RESULTS = "test.safetensors"
_TABLE_ORDER = sorted(
    dict.fromkeys(name for task in TASKS.values() for name in (*task.variants, *task.cheap)),
    key=lambda name: name.startswith("best"),
)


class AnyCard(Protocol):
    """What is known of any model before it is loaded, and by which it is listed."""

    @property
    def name(self) -> str: ...

    @property
    def title(self) -> str: ...

    @property
    def idea(self) -> str: ...

    @property
    def family(self) -> str: ...

    @property
    def neighbors(self) -> int: ...

    @property
    def data(self) -> Collection: ...

    @property
    def scores(self) -> dict[str, float]: ...


@dataclass(frozen=True)
class Card:
    """All that is stored of one of our own models, but for its weights."""

    folder: Path
    data: Collection
    variant_name: str
    variant: Variant
    seed: int
    recipe: Recipe
    started_from: str | None = None  # the model whose weights training began with
    shared_digest: str = ""  # of the word vectors and the memory that it was trained with
    weights_digest: str = ""  # where it is given, a changed byte is noticed
    history: list[dict[str, float]] = field(default_factory=list)
    sentence_history: list[dict[str, float]] = field(default_factory=list)  # a second stage's
    scores: dict[str, float] = field(default_factory=dict)  # on the test split
    far_distance: float | None = None  # nearly all validation inputs are less remote

    @property
    def name(self) -> str:
        return f"{self.data.name}/{self.folder.name}"

    @property
    def title(self) -> str:
        return self.variant.title

    @property
    def idea(self) -> str:
        return variants.idea(self.variant)

    @property
    def family(self) -> str:
        return variants.family(self.variant)

    @property
    def neighbors(self) -> int:
        """How many neighbors the model reads."""
        return self.variant.retrieval.neighbors if self.variant.retrieval else 0

    @property
    def first_kept_epoch(self) -> int:
        """The first epoch that may be kept. Any before it had no regularizer yet."""
        regularizer = self.variant.regularizer
        return 1 + int(regularizer.start * self.recipe.epochs) if regularizer else 1

    @property
    def validation_score(self) -> float:
        """The score of the epoch that was kept."""
        if self.data.folds:
            return self.history[-1]["validation"]
        return max(e["validation"] for e in self.history if e["epoch"] >= self.first_kept_epoch)

    def save(self, folder: Path) -> None:
        parts = {"variant": asdict(self.variant), "recipe": asdict(self.recipe)}
        content = vars(self) | parts | {"data": self.data.about()}
        del content["folder"]
        write_json(folder / CARD, {"format": FORMAT, **content})


_SCHEMA = TypeAdapter(Card)


def read_card(folder: Path) -> Card:
    content = load_json(folder / CARD)
    folder = folder.resolve()
    try:
        content = format1.card(content) if content.pop("format") == 1 else content
        data = collection_at(folder.parent, content["data"])
        return _SCHEMA.validate_python(content | {"folder": folder, "data": data})
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(folder / CARD) from error


def installed() -> dict[str, Path]:
    """Model folders by name: the shipped ones in the papers' order, then the user's."""

    def rank(folder: Path) -> tuple[str, int, str]:
        known = folder.name in _TABLE_ORDER
        place = _TABLE_ORDER.index(folder.name) if known else len(_TABLE_ORDER)
        return folder.parent.name, place, folder.name

    folders: dict[str, Path] = {}
    for root in roots():
        for folder in sorted((card.parent for card in root.glob(f"[!.]*/[!.]*/{CARD}")), key=rank):
            folders.setdefault(f"{folder.parent.name}/{folder.name}", folder)
    return folders


def readable_cards() -> dict[str, Card]:
    """The installed models' cards. A damaged one is reported only when it is asked for by name."""
    cards = {}
    for name, folder in installed().items():
        try:
            cards[name] = read_card(folder)
        except RetaugError:
            continue
    return cards


def find_card(model: str | Path) -> Card:
    """The card of a model, given its folder or a name such as flickr8k/baseline."""
    folder = installed().get(str(model), Path(model))
    if not (folder / CARD).is_file():
        raise RetaugError(f"There is no model {str(model)!r}; list them with: retaug models")
    return read_card(folder)

"""A model's card, and finding models by name. Light: importing this loads no network code."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from retaug.data.dataset import Task
from retaug.errors import RetaugError
from retaug.files import write_json
from retaug.storage import FORMAT, damaged, load_json
from retaug.store.collections import Collection, roots
from retaug.tasks.variants import VARIANTS, Variant

CARD = "card.json"
DEFAULTS: dict[Task, str] = {
    "caption": "flickr8k/best",
    "label": "imdb/best",
    "comment": "habeas/icr-weighted",
    "digit": "pmnist/arnet",
}
# The first paper's headline models. Each reads one neighbor, whose effect is then plain to see.
PUBLISHED: dict[Task, str] = {"caption": "flickr8k/icr-weighted", "label": "imdb/sar-avg"}
_TABLE_ORDER = sorted(
    dict.fromkeys(name for variants in VARIANTS.values() for name in variants),
    key=lambda name: name.startswith("best"),
)


@dataclass(frozen=True)
class Card:
    folder: Path
    data: Collection
    variant_name: str
    variant: Variant
    seed: int
    recipe: dict[str, Any]
    started_from: str | None = None  # the model whose weights training began with
    shared_digest: str = ""  # of the word vectors and the memory that it was trained with
    weights_digest: str = ""  # where it is given, a changed byte is noticed
    history: list[dict[str, float]] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)  # on the test split
    far_distance: float | None = None  # 99% of validation inputs are less remote

    @property
    def name(self) -> str:
        return f"{self.data.name}/{self.folder.name}"

    @property
    def epochs_before_arnet(self) -> int:
        """None of them may be kept, or an ARNet variant could turn out never to have had one."""
        return int(self.variant.arnet_from * self.recipe["epochs"])

    @property
    def validation_score(self) -> float:
        """Of the epoch that was kept."""
        fit = (entry for entry in self.history if entry["epoch"] > self.epochs_before_arnet)
        return max(entry["validation"] for entry in fit)

    def save(self, folder: Path) -> None:
        content = asdict(self) | {"data": self.data.about()}
        del content["folder"]
        write_json(folder / CARD, {"format": FORMAT, **content})


def read_card(folder: Path) -> Card:
    folder, content = folder.resolve(), load_json(folder / CARD)
    try:
        data = Collection(folder.parent, **content.pop("data"))
        return Card(folder, data, variant=Variant(**content.pop("variant")), **content)
    except (KeyError, TypeError) as error:
        raise damaged(folder / CARD) from error


def installed() -> dict[str, Path]:
    """Model folders by name: the shipped ones in the papers' order, then the user's."""

    def rank(folder: Path) -> tuple[str, int, str]:
        known = folder.name in _TABLE_ORDER
        place = _TABLE_ORDER.index(folder.name) if known else len(_TABLE_ORDER)
        return folder.parent.name, place, folder.name

    found: dict[str, Path] = {}
    for root in roots():
        for folder in sorted((card.parent for card in root.glob(f"[!.]*/[!.]*/{CARD}")), key=rank):
            found.setdefault(f"{folder.parent.name}/{folder.name}", folder)
    return found


def readable_cards() -> dict[str, Card]:
    """A damaged model is left out here, and reported when it is asked for by name."""
    cards = {}
    for name, folder in installed().items():
        try:
            cards[name] = read_card(folder)
        except RetaugError:
            continue
    return cards


def find_card(model: str | Path) -> Card:
    """`model` is a name such as flickr8k/baseline, or a model's folder."""
    folder = installed().get(str(model), Path(model))
    if not (folder / CARD).is_file():
        raise RetaugError(f"There is no model {str(model)!r}; list them with: retaug models")
    return read_card(folder)

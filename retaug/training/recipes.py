"""How long and how fast to train. Every variant in a table gets the same budget."""

from dataclasses import dataclass, replace
from typing import Literal

from retaug.data.dataset import Task
from retaug.errors import RetaugError
from retaug.tasks.variants import Variant


@dataclass(frozen=True)
class Recipe:
    name: str
    epochs: int
    batch: int  # examples; a photo brings all its captions
    rate: float
    schedule: Literal["cosine", "plateau", "late"] = "cosine"
    weight_decay: float = 0.0
    clip: float = 5.0
    word_dropout: float = 0.0  # of a classifier's word vectors
    select_by: Literal["cider", "bleu4", "accuracy"] = "cider"
    optimizer: Literal["adam", "soap"] = "adam"
    region_dropout: float = 0.0  # of a photo's channels
    smoothing: float = 0.0  # of the labels
    neighbor_dropout: float = 0.0  # the share of examples that get no neighbor
    most_neighbors: int | None = None  # in training; in use, the variant may read more
    every_step: float = 0.0  # the weight of asking for the label all along the sequence
    calibrated: bool = False  # the scores' scale, and any vote's, are fitted to validation data


_FEWEST_STEPS = 50  # in an epoch: a small dataset gets smaller batches
_PAPER = Recipe("paper", epochs=100, batch=32, rate=4e-4, schedule="plateau", select_by="bleu4")
_RECIPES: dict[tuple[Task, str], Recipe] = {
    ("caption", "default"): Recipe("default", epochs=10, batch=32, rate=2e-3, weight_decay=0.01),
    ("label", "default"): Recipe(
        "default", epochs=4, batch=64, rate=2e-3, clip=1.0, word_dropout=0.2, select_by="accuracy"
    ),
    ("caption", "paper"): _PAPER,
    ("label", "paper"): replace(_PAPER, rate=1e-3, select_by="accuracy"),
    ("comment", "paper"): _PAPER,
    ("digit", "paper"): replace(_PAPER, rate=1e-3, clip=1.0, select_by="accuracy"),
    ("caption", "best"): Recipe(
        "best",
        epochs=7,
        batch=32,
        rate=4e-3,
        weight_decay=0.05,
        optimizer="soap",
        region_dropout=0.25,
        smoothing=0.1,
        neighbor_dropout=0.1,
    ),
    ("label", "best"): Recipe(
        "best",
        epochs=4,
        batch=64,
        rate=2e-3,
        clip=1.0,
        word_dropout=0.25,
        select_by="accuracy",
        neighbor_dropout=0.5,
        most_neighbors=32,
        calibrated=True,
    ),
    ("comment", "default"): Recipe(
        "default", epochs=8, batch=32, rate=6e-3, schedule="late", optimizer="soap"
    ),
    ("digit", "default"): Recipe(
        "default",
        epochs=3,
        batch=32,
        rate=0.01,
        schedule="late",
        clip=1.0,
        select_by="accuracy",
        optimizer="soap",
        every_step=0.5,
    ),
}
_PAPER_WIDTHS = {"comment": 256, "digit": 128}


def plan(
    task: Task, name: str, variant: Variant, epochs: int | None, examples: int
) -> tuple[Variant, Recipe]:
    """The variant as this recipe sizes it, and the recipe for its stage."""
    if name not in ("default", "paper"):
        raise RetaugError(f"There is no recipe {name!r}; use default or paper.")
    if epochs is not None and epochs < 1:
        raise RetaugError(f"Cannot train for {epochs} epochs; ask for at least one.")
    recipe = _RECIPES[task, variant.budget if name == "default" else name]
    if name == "paper":
        variant = replace(
            variant, width=_PAPER_WIDTHS.get(task, 512), first_words=500, last_words=0
        )
    else:
        recipe = replace(recipe, batch=max(4, min(recipe.batch, examples // _FEWEST_STEPS)))
        if variant.continues:
            recipe = replace(recipe, epochs=4, rate=5e-4)
    return variant, replace(recipe, epochs=epochs or recipe.epochs)

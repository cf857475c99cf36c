"""How long and how fast to train. Every variant of a task gets the same budget."""

from dataclasses import dataclass, replace
from typing import Literal

from retaug.data.dataset import Task
from retaug.errors import RetaugError
from retaug.models.variants import Variant


@dataclass(frozen=True)
class Recipe:
    name: str
    epochs: int
    batch: int  # examples; a photo brings all its captions
    rate: float
    schedule: Literal["cosine", "plateau"] = "cosine"
    weight_decay: float = 0.0
    clip: float = 5.0
    word_dropout: float = 0.0  # of a classifier's word vectors
    select_by: Literal["cider", "bleu4", "accuracy"] = "cider"


_FEWEST_STEPS = 50  # in an epoch: a small dataset gets smaller batches
_PAPER = Recipe("paper", epochs=100, batch=32, rate=4e-4, schedule="plateau", select_by="bleu4")
_RECIPES: dict[tuple[Task, str], Recipe] = {
    ("caption", "default"): Recipe("default", epochs=10, batch=32, rate=2e-3, weight_decay=0.01),
    ("label", "default"): Recipe(
        "default", epochs=4, batch=64, rate=2e-3, clip=1.0, word_dropout=0.2, select_by="accuracy"
    ),
    ("caption", "paper"): _PAPER,
    ("label", "paper"): replace(_PAPER, rate=1e-3, select_by="accuracy"),
}


def plan(
    task: Task, name: str, variant: Variant, epochs: int | None, examples: int
) -> tuple[Variant, Recipe]:
    """The variant as this recipe sizes it, and the recipe for its stage."""
    if (task, name) not in _RECIPES:
        raise RetaugError(f"There is no recipe {name!r}; use default or paper.")
    if epochs is not None and epochs < 1:
        raise RetaugError(f"Cannot train for {epochs} epochs; ask for at least one.")
    recipe = _RECIPES[task, name]
    if name == "paper":
        variant = replace(variant, width=512, first_words=500, last_words=0)
    else:
        recipe = replace(recipe, batch=max(4, min(recipe.batch, examples // _FEWEST_STEPS)))
        if variant.continues:
            recipe = replace(recipe, epochs=4, rate=5e-4)
    return variant, replace(recipe, epochs=epochs or recipe.epochs)

"""Run by a launcher, or called: the gradients of some tiny batches, without dropout."""

import sys
from types import SimpleNamespace

import numpy as np
from safetensors.torch import save_file

from retaug.data.dataset import Example
from retaug.training import team
from retaug.training.loop import backpropagate
from retaug.training.objectives import Captioning, Labeling
from retaug.training.recipes import Recipe
from tests.made_up import photo_at, tiny

TEXTS = ("cat", "good dog bad cat dog", "bad cat")  # of unequal lengths, so that weights matter


def objectives():
    regions = np.stack([photo_at(place).regions for place in range(3)])
    found = {
        "features": SimpleNamespace(take=regions.__getitem__),
        "neighbors": np.arange(3)[:, None],
    }
    recipe = Recipe("", 1, 3, 0.1)
    photos = SimpleNamespace(examples=[Example("", "", (text, "dog")) for text in TEXTS], **found)
    yield Captioning(tiny("caption", "icr-arnet"), photos, photos, recipe)
    labelled = [Example("", text, (("no", "yes")[n % 2],)) for n, text in enumerate(TEXTS)]
    texts = SimpleNamespace(examples=labelled, **found)
    yield Labeling(tiny("label", "best", reconstruction=0.001), texts, texts, recipe)


def gradients():
    found = {}
    for objective in objectives():
        # A batch smaller than the team, and ARNet's warm-up, in which the decoder has none.
        for rows, progress in (([0, 1, 2], 0.5), ([1], 0.5), ([2, 1], -0.5)):
            objective.modules.eval().zero_grad()
            backpropagate(objective, rows, progress)
            for name, weight in objective.modules.named_parameters():
                if weight.grad is not None:
                    found[f"{type(objective).__name__} {rows} {name}"] = weight.grad.clone()
    return found


if __name__ == "__main__":
    with team.joined():
        save_file(gradients(), f"{sys.argv[1]}/{team.rank}-of-{team.size}")

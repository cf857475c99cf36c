"""Run by a launcher, or called: the gradients of some tiny batches, without dropout."""

import sys
from types import SimpleNamespace

import numpy as np
from safetensors.torch import save_file

from retaug.data.dataset import Example
from retaug.networks.settings import Regularizer
from retaug.tasks.recipes import Recipe
from retaug.training import processes
from retaug.training.loop import backpropagate
from retaug.training.objectives import Labeling, Writing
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
    yield Writing(tiny("caption", "icr-arnet"), photos, photos, recipe)
    labelled = [Example("", text, (("no", "yes")[n % 2],)) for n, text in enumerate(TEXTS)]
    texts = SimpleNamespace(examples=labelled, **found)
    yield Labeling(
        tiny("label", "best", regularizer=Regularizer("arnet", 0.001)), texts, texts, recipe
    )


def gradients():
    found = {}
    for objective in objectives():
        # A batch of fewer rows than processes; and ARNet's warm-up, with a frozen network.
        for rows, learns in (([0, 1, 2], True), ([1], True), ([2, 1], False)):
            objective.model.network.requires_grad_(learns)
            objective.modules.eval().zero_grad()
            backpropagate(objective, rows, 0.5)
            for name, weight in objective.modules.named_parameters():
                if weight.grad is not None:
                    found[f"{type(objective).__name__} {rows} {name}"] = weight.grad.clone()
    return found


if __name__ == "__main__":
    processes.join()
    save_file(gradients(), f"{sys.argv[1]}/{processes.rank}-of-{processes.size}")

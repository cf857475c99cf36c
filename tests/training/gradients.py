"""Run by a launcher, or called: the gradients of some tiny batches, without dropout."""

import sys

from safetensors.torch import save_file

from retaug.data.dataset import Example
from retaug.networks.settings import Regularizer
from retaug.tasks.variants import Recipe
from retaug.training.loop import backpropagate, processes
from retaug.training.objectives import Labeling, Writing
from tests.made_up import split_of, tiny

TEXTS = ("cat", "good dog bad cat dog", "bad cat")  # of unequal lengths, so that weights matter


def objectives():
    recipe, captioner = Recipe("", 1, 3, 0.1), tiny("caption", "icr-arnet")
    photos = split_of(captioner, [Example("", "", (text, "dog")) for text in TEXTS], range(3))
    yield Writing(captioner, photos, photos, recipe)
    classifier = tiny("label", "best", regularizer=Regularizer("arnet", 0.001))
    labelled = [Example("", text, (("no", "yes")[n % 2],)) for n, text in enumerate(TEXTS)]
    texts = split_of(classifier, labelled, range(3))
    yield Labeling(classifier, texts, texts, recipe)


def gradients():
    found = {}
    for objective in objectives():
        # A batch of fewer rows than processes; and ARNet's warm-up, with a frozen network.
        for rows, learns in (([0, 1, 2], True), ([1], True), ([2, 1], False)):
            objective.reader.network.requires_grad_(learns)
            objective.modules.eval().zero_grad()
            backpropagate(objective, rows, 0.5)
            for name, weight in objective.modules.named_parameters():
                if weight.grad is not None:
                    found[f"{type(objective).__name__} {rows} {name}"] = weight.grad.clone()
    return found


if __name__ == "__main__":
    processes.join()
    save_file(gradients(), f"{sys.argv[1]}/{processes.rank}-of-{processes.count}")

"""The stored table of pretrained transformers beside our models, by the examples they read."""

from pathlib import Path
from typing import Any

from retaug.common.files import SHIPPED_MODELS
from retaug.common.hub import CAPTIONER, CLASSIFIER, PREFIX
from retaug.store.arrays import load_json

FILE = "pretrained.json"
MODELS = {
    "everyday": ("everyday/best", PREFIX + CAPTIONER),
    "imdb": ("imdb/sar-avg", "imdb/best", PREFIX + CLASSIFIER),
}
REVIEWS = 500
LEADS = {
    "everyday": "CIDEr on 130 COCO photos that are in no memory (SmolVLM retrieves from Flickr8k "
    "and COCO alone, without the model-written sentences)",
    "imdb": f"Accuracy on {REVIEWS} test reviews",
}
HOW_TO_READ = (
    "by the examples that each model reads. With the four nearest, Share is the mean attention on "
    "them, and Effect how far a word's probability moves without them. The rank correlation, with "
    "its 95% interval, says whether a larger share goes with a larger effect."
)
_READS = {"0": "None", "random": "4 random"}


def stored(path: Path = SHIPPED_MODELS / FILE) -> dict[str, dict[str, Any]]:
    """By model."""
    return dict(load_json(path)["models"]) if path.is_file() else {}


def rows(dataset: str) -> list[dict[str, str]]:
    metric, found = "accuracy" if dataset == "imdb" else "cider", []
    for name in MODELS.get(dataset, ()):
        if one := stored().get(name):
            scores = {
                _READS.get(n, f"{n} nearest"): f"{s[metric]:.3f}" for n, s in one["scores"].items()
            }
            fit = "{:z.2f} ({:z.2f} to {:z.2f})".format(*one["spearman"])
            rest = {"Share": f"{one['mean_share']:.0%}", "Effect": f"{one['mean_effect']:.0%}"}
            found.append({"Model": name, **scores, **rest, "Rank correlation": fit})
    return found

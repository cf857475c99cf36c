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
    "everyday": "CIDEr on the 130 validation photos of everyday/best (SmolVLM retrieves from "
    "Flickr8k and COCO alone, without the model-written sentences)",
    "imdb": f"Accuracy on {REVIEWS} test reviews",
}
HOW_TO_READ = (
    "by the examples that each model reads. With the four nearest, Share is the mean attention on "
    "them, and Effect how far a word's probability moves without them. The rank correlation, with "
    "its 95% interval, says whether a larger share goes with a larger effect."
)
_READS = {"0": "None", "random": "4 random"}


def stored(path: Path = SHIPPED_MODELS / FILE) -> dict[str, dict[str, Any]]:
    """What was measured, by the model's name."""
    return dict(load_json(path)["models"]) if path.is_file() else {}


def rows(dataset: str) -> list[dict[str, str]]:
    """The table of a dataset, with a row for each model that was measured."""
    metric = "accuracy" if dataset == "imdb" else "cider"
    measured = stored()
    names = [name for name in MODELS.get(dataset, ()) if name in measured]
    return [_row(name, measured[name], metric) for name in names]


def _row(name: str, measures: dict[str, Any], metric: str) -> dict[str, str]:
    row = {"Model": name}
    for read, scores in measures["scores"].items():
        row[_READS.get(read, f"{read} nearest")] = f"{scores[metric]:.3f}"
    row["Share"] = f"{measures['mean_share']:.0%}"
    row["Effect"] = f"{measures['mean_effect']:.0%}"
    row["Rank correlation"] = "{:z.2f} ({:z.2f} to {:z.2f})".format(*measures["spearman"])
    return row

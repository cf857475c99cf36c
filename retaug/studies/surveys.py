"""The stored surveys: each model's score by the examples it reads, and its share against effect."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from retaug.files import lock, write_json
from retaug.folders import SHIPPED_MODELS
from retaug.hub import CAPTIONER, CLASSIFIER, PREFIX
from retaug.store.arrays import FORMAT, load_json

if TYPE_CHECKING:
    from retaug.evaluation.experiment import Experiment

FILE = "surveys.json"
_VLM, _LM = PREFIX + CAPTIONER, PREFIX + CLASSIFIER
SURVEYED = {"everyday": ("everyday/best", _VLM), "imdb": ("imdb/sar-avg", "imdb/best", _LM)}
TRIAL_PHOTOS, REVIEWS = Path("coco", "trial_photos.zip"), 500
LEADS = {
    "everyday": "CIDEr on 130 COCO photos that are in no memory",
    "imdb": f"Accuracy on {REVIEWS} test reviews",
}
HOW_TO_READ = (
    "by the examples that each model reads. With the four nearest, Share is the mean attention on "
    "them, and Effect how far a word's probability moves without them. The rank correlation, with "
    "its 95% interval, says whether a larger share goes with a larger effect."
)
_READS = {"0": "None", "random": "4 random"}


def read_surveys(path: Path = SHIPPED_MODELS / FILE) -> dict[str, dict[str, Any]]:
    """By model."""
    return dict(load_json(path)["models"]) if path.is_file() else {}


def keep_survey(path: Path, dataset: str, found: "Experiment") -> None:
    scores = {str(count): scores for count, scores in found.by_neighbors.items()} | found.controls
    kept = {"dataset": dataset, "examples": len(found.cases), "scores": scores}
    with lock(path):
        models = read_surveys(path) | {found.model: kept | found.share_against_effect}
        write_json(path, {"format": FORMAT, "models": models})


def survey_rows(dataset: str) -> list[dict[str, str]]:
    metric, rows = "accuracy" if dataset == "imdb" else "cider", []
    for name, one in read_surveys().items():
        if one["dataset"] == dataset:
            scores = {
                _READS.get(n, f"{n} nearest"): f"{s[metric]:.3f}" for n, s in one["scores"].items()
            }
            fit = "{:z.2f} ({:z.2f} to {:z.2f})".format(*one["spearman"])
            rest = {"Share": f"{one['mean_share']:.0%}", "Effect": f"{one['mean_effect']:.0%}"}
            rows.append({"Model": name, **scores, **rest, "Rank correlation": fit})
    return rows

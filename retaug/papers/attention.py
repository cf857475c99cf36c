"""The stored tests of the retrieval paper's attention.

One asks whether it agrees with the measured sources, for a model of each family. The other asks
whether it moves from the photo to the neighbor as a caption goes on.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from retaug.common.files import SHIPPED_MODELS
from retaug.common.hub import CLASSIFIER, PREFIX
from retaug.evaluation.intervals import mean_interval
from retaug.readers.base import Array
from retaug.store.arrays import load_json

FILE = "attention.json"
EXAMPLES = {  # of the test split, for each model
    "everyday/best": 40,
    "flickr8k/best": 40,
    "flickr8k/icr-weighted": 100,
    "imdb/best": 40,
    "imdb/sar-avg": 100,
    "habeas/best": 40,
    "habeas/icr-weighted": 100,
    PREFIX + CLASSIFIER: 12,
}
TITLE = "Does attention tell where a word came from?"
HOW_TO_READ = (
    "The first paper offers its attention as an explanation. Here it is compared with the measured "
    "sources of each content word, or of the label, on a sample of test examples. A rank "
    "correlation is 1 where attention sorts things as the measurement does, and 0 where it says "
    "nothing. “How much” compares the retrieved share with all that the neighbors gave. “Which” "
    "compares the neighbors of one word with each other. The last two columns take away the three "
    "neighbors that each method ranks highest, and give what the word loses, as a part of what the "
    "worst three would cost it. The 95% intervals resample examples."
)
_COLUMNS = {
    "share": ("How much: rank correlation", "z.2f"),
    "ranking": ("Which: rank correlation", "z.2f"),
    "by_attention": ("Top three by attention", "z.0%"),
    "by_sources": ("Top three by sources", "z.0%"),
}


SHIFT_FILE = "attention-shift.json"
SHIFT_MODEL = "flickr8k/icr-weighted"
SHIFT_EXAMPLES = 300
_FEWEST_CAPTIONS = 30  # that must reach a word's place, for a mean to be given there


def stored(path: Path = SHIPPED_MODELS / FILE) -> dict[str, dict[str, Any]]:
    """What was measured, by model."""
    return dict(load_json(path)["models"]) if path.is_file() else {}


def rows() -> list[dict[str, str]]:
    """The stored test as a table, in the order of EXAMPLES."""
    measured = stored()
    table = []
    for name in filter(measured.__contains__, EXAMPLES):
        result = measured[name]
        row = {"Model": name, "Examples": str(result["examples"]), "Words": str(result["words"])}
        for key, (title, form) in _COLUMNS.items():
            row[title] = _cell(result.get(key), form)
        table.append(row)
    return table


def _cell(interval: list[float] | None, form: str) -> str:
    if not interval:
        return "–"
    value, low, high = interval
    return f"{value:{form}} ({low:{form}} to {high:{form}})"


def shift(shares: Sequence[Array]) -> dict[str, Any]:
    """Sums up captions, given each one's retrieved share at every word.

    `rise` is the mean share in a caption's second half minus that in its first; a middle word
    belongs to neither. `by_word` is the mean share at the first word, at the second, and so on.
    """
    halves = [(caption, len(caption) // 2) for caption in shares if len(caption) > 1]
    rises = [caption[-half:].mean() - caption[:half].mean() for caption, half in halves]
    by_word = []
    for place in range(max(map(len, shares))):
        reached = [caption[place] for caption in shares if place < len(caption)]
        if len(reached) >= min(_FEWEST_CAPTIONS, len(shares)):
            by_word.append(mean_interval(np.array(reached)))
    return {"examples": len(shares), "rise": mean_interval(np.array(rises)), "by_word": by_word}


def stored_shift() -> dict[str, Any]:
    """The `shift` of the paper's own captioner, on a sample of the test photos."""
    return stored(SHIPPED_MODELS / SHIFT_FILE)[SHIFT_MODEL]

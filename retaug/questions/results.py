"""The stored table of questions: how well the reader answers, and how far its sources hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from retaug.common import hub
from retaug.evaluation.intervals import Interval, mean_interval
from retaug.questions.task import PASSAGES
from retaug.store.arrays import load_json

TITLE, STORED = "Questions", PASSAGES.shared / "questions.json"
COUNTS, RIGHT = (0, 1, 2, 4, 8), 0.5  # numbers of passages, and the F1 of an answer that is right


def table(stored: dict[str, Any]) -> list[dict[str, str]]:
    rows = stored["rows"]["test"]
    firsts, supports = ([row[name] for row in rows if name in row] for name in ("first", "support"))
    scores = {
        f"F1 with {n or 'no'} passage{'s' if n > 1 else ''}": [row["f1"][str(n)] for row in rows]
        for n in COUNTS
    }
    rates = {
        f"The passage with the answer is first by {name}": [first[name] for first in firsts]
        for name in ("effect", "attention", "similarity")
    } | {
        f"The right answer is marked as unsupported {name} that passage": [
            support[name] < stored["least_support"] for support in supports
        ]
        for name in ("without", "with")
    }
    return [
        {
            "Measure": name,
            "Value": f"{value:.2f}",
            "95% interval": f"{low:.2f} to {high:.2f}",
            "Questions": str(len(values)),
        }
        for name, values in (scores | rates).items()
        if values
        for value, low, high in [
            _rate(values) if name in rates else mean_interval(np.array(values))
        ]
    ]


def results() -> tuple[str, list[dict[str, str]]]:
    """How to read the shipped table, and that table."""
    stored = load_json(STORED)
    lead = (
        f"{stored['reader'].removeprefix(hub.PREFIX)} answers a random sample of XQuAD's "
        "English questions, from the nearest of 120 paragraphs. "
        "XQuAD is taken from SQuAD, which Flan was trained on, so the reader may have met these "
        "questions or others on the same subjects. "
        "Below the F1 scores, it reads four passages. Passages are ranked for its right answers "
        f"(an F1 of {RIGHT} or more). The threshold of support was chosen on "
        f"{sum('support' in row for row in stored['rows']['validation'])} questions about other "
        "articles, with two passages each. `retaug reproduce questions` measures this."
    )
    return lead, table(stored)


def _rate(hits: Sequence[bool]) -> Interval:
    """Wilson's interval, since resampling would call a few hits out of a few certain."""
    from scipy.stats import binomtest

    found = binomtest(sum(hits), len(hits))
    return Interval(found.statistic, *found.proportion_ci(method="wilson"))

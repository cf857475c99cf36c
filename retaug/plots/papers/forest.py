"""The data of a forest plot: each claim's difference and its interval, beside the published one."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from retaug.evaluation.metrics import LOWER_IS_BETTER
from retaug.papers.claims import Claim, Finding

Data = dict[str, Any]
Link = Callable[[Claim], str | None]  # where a click on a claim leads

# By dataset and metric. Each has a scale of its own.
_GROUPS = {
    ("flickr8k", "cider"): "Captions: gain in CIDEr",
    ("flickr8k", "d_pw"): "Captions: change in the gap, d_pw",
    ("flickr8k", "retrieved_share"): "Captions: rise in the neighbor's share",
    ("imdb", "accuracy"): "Reviews: gain in accuracy",
    ("habeas", "bleu4"): "Code comments: gain in BLEU-4",
    ("habeas", "d_pw"): "Code comments: change in the gap, d_pw",
    ("pmnist", "accuracy"): "Digits: gain in accuracy",
}


def forest_plot(name: str, findings: Sequence[Finding], link: Link | None = None) -> Data:
    by_scale = groupby(findings, lambda finding: (finding.claim.dataset, finding.claim.metric))
    groups = []
    for (dataset, metric), members in by_scale:
        rows = [_row(finding, link) for finding in members]
        values = [value for row in rows for value in (*row["difference"], row["published"] or 0)]
        reach = _round_number(max(map(abs, values)))
        groups.append(
            {
                "title": _GROUPS[dataset, metric],
                "claims": rows,
                "ticks": [-reach, -reach / 2, 0, reach / 2, reach],
                "digits": 4 if metric == "accuracy" else 3,
                "lowerIsBetter": metric in LOWER_IS_BETTER,  # its axis is mirrored
            }
        )
    return {
        "figure": "claims",
        "name": f"claims-{name}",
        "title": "Each claim's difference here with its 95% interval, beside the published one",
        "groups": groups,
    }


def _row(finding: Finding, link: Link | None) -> Data:
    claim = finding.claim
    return {
        "key": "-".join((claim.dataset, claim.metric, claim.variant, claim.control)),
        "text": claim.text,
        "difference": list(finding.difference),
        "published": finding.published,
        "verdict": finding.verdict,
        "href": link(claim) if link else None,
        "note": {"title": claim.text, "sentence": finding.basis},
    }


def _round_number(least: float) -> float:
    """The next number from `least` on whose half is round too: 0.01, 0.02, 0.04, 0.06, 0.1 ..."""
    unit = 10.0 ** math.floor(math.log10(least))
    return round(next(n * unit for n in (1, 2, 3, 4, 6, 8, 10) if n * unit >= least), 6)

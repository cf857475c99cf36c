"""What changes between two decoders' exposure bias, and whether that is more than chance."""

import math
from typing import NamedTuple

from retaug.evaluation import comparison
from retaug.evaluation.intervals import Interval
from retaug.evaluation.metrics import TITLES
from retaug.evaluation.results import load_results
from retaug.exposure.measuring import Exposure
from retaug.store.cards import Card

_MEASURES = ("d_pw", "d_pw_ratio", "classifier_accuracy")


class Change(NamedTuple):
    before: Interval
    after: Interval
    clear: bool  # whether the 95% interval of the difference leaves out zero

    @property
    def fell(self) -> bool:
        return self.clear and self.after.value < self.before.value

    def worded(self, lower: str = "lower", higher: str = "higher") -> str:
        if not self.clear:
            return "not clearly different"
        direction = lower if self.fell else higher
        if not self.before.value:
            return direction
        return f"{abs(self.after.value / self.before.value - 1):.0%} {direction}"


class Changes(NamedTuple):
    by_metric: dict[str, Change]
    seeds: tuple[int, int] | None  # of each model; None if the examples could not be paired


def changes(first: Exposure, second: Exposure, cards: tuple[Card, Card] | None = None) -> Changes:
    """With the models' cards, it judges as Results does: example by example, and over all seeds.
    Without, it has only each side's own interval, which is more cautious."""
    pair = [load_results(card) for card in cards or ()]
    if any(
        len(one.ids) != len(side.distances)
        for one, side in zip(pair, (first, second), strict=False)
    ):
        pair = []  # measured on a sample
    paired, found = comparison.paired_metrics(*pair) if pair else [], {}
    for metric in (*_MEASURES, first.metric):
        if (before := first.scores.get(metric)) and (after := second.scores.get(metric)):
            margin = math.hypot(before.high - before.low, after.high - after.low) / 2
            clear = abs(after.value - before.value) > margin
            if metric in paired:
                verdict = comparison.compare(pair[0], pair[1], metric).verdict
                lower = (verdict == "better") != (metric == first.metric)
                # The shipped weights may go against the mean of all seeds.
                clear = verdict != "too close to call" and lower == (after.value < before.value)
            found[metric] = Change(before, after, clear)
    return Changes(found, (len(pair[0].seeds), len(pair[1].seeds)) if pair else None)


def answer(found: Changes, metric: str, output_noun: str) -> str:
    """To follow the words that name the second model."""
    gap, quality = found.by_metric["d_pw"], found.by_metric[metric]
    sentence = (
        f"the gap is {gap.worded('smaller', 'larger')}, and the score of the {output_noun}s "
        f"({TITLES[metric]}) is {quality.worded()}."
    )
    if gap.fell and not (relative := found.by_metric["d_pw_ratio"]).fell:
        crowding = "But all states have crowded together: allowing for that, the gap is"
        return f"{sentence} {crowding} {relative.worded('smaller', 'larger')}."
    return sentence

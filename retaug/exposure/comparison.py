"""What changes between two decoders' exposure bias, and whether that is more than chance."""

from typing import NamedTuple

from retaug.evaluation import comparison
from retaug.evaluation.intervals import Interval, unpaired_difference
from retaug.evaluation.metrics import TITLES
from retaug.evaluation.results import load_results
from retaug.exposure.measuring import Exposure
from retaug.store.cards import Card

_MEASURES = ("d_pw", "d_pw_ratio", "classifier_accuracy")


class Change(NamedTuple):
    """One measure, of the first model and of the second."""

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
    """How each measure changes from the first model to the second.

    With the models' cards, it judges as Results does: example by example, and over all seeds.
    Without them it has only each side's own interval, which is more cautious.
    """
    pair = [load_results(card) for card in cards or ()]
    if [len(results.ids) for results in pair] != [len(first.distances), len(second.distances)]:
        pair = []  # an exposure that was measured on a sample does not match the results
    paired = comparison.paired_metrics(*pair) if pair else []
    by_metric = {}
    for metric in (*_MEASURES, first.metric):
        if metric not in first.scores or metric not in second.scores:
            continue
        before = first.scores[metric]
        after = second.scores[metric]
        difference = unpaired_difference(before, after)
        if metric in paired:
            compared = comparison.compare(pair[0], pair[1], metric)
            difference = compared.across_seeds or compared.difference
        # The shipped weights may go against the mean of all seeds.
        agrees = (difference.value < 0) == (after.value < before.value)
        by_metric[metric] = Change(before, after, difference.leaves_out_zero and agrees)
    return Changes(by_metric, (len(pair[0].seeds), len(pair[1].seeds)) if pair else None)


def answer(changed: Changes, metric: str, output_noun: str) -> str:
    """The page's answer, to follow the words that name the second model."""
    gap = changed.by_metric["d_pw"]
    relative = changed.by_metric["d_pw_ratio"]
    quality = changed.by_metric[metric]
    sentence = (
        f"the gap is {gap.worded('smaller', 'larger')}, and the score of the {output_noun}s "
        f"({TITLES[metric]}) is {quality.worded()}."
    )
    if gap.fell and not relative.fell:
        crowding = "But all states have crowded together: allowing for that, the gap is"
        return f"{sentence} {crowding} {relative.worded('smaller', 'larger')}."
    return sentence

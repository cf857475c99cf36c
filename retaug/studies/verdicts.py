"""Reads a finished study from its collection's stored results, and says what it found."""

from dataclasses import dataclass

import numpy as np

from retaug.analysis import metrics
from retaug.store.cards import CARD, read_card
from retaug.store.collections import Collection
from retaug.studies.comparison import Comparison, compare
from retaug.studies.results import Results, load_results, load_rivals

_ANSWERS = {
    "better": "{} helps here.",
    "worse": "{} hurts here.",
    "too close to call": "{} makes no clear difference here.",
}
_AGAINST_RIVAL = {
    "better": "The cheap rival ({}) wins: it beats the best network.",
    "worse": "The best network beats the best cheap rival ({}).",
    "too close to call": "No network clearly beats the cheap rival ({}).",
}


@dataclass(frozen=True)
class Study:
    dataset: str
    arms: dict[str, dict[str, float]]  # each arm's test scores, averaged over its seeds
    comparisons: list[Comparison]
    verdict: str


def read_study(collection: Collection) -> Study | None:
    """None until every arm and a rival have been scored."""
    folders = [collection.folder / name for name in collection.task.arms]
    cards = [read_card(folder) for folder in folders if (folder / CARD).is_file()]
    rivals = load_rivals(collection)
    lacks_rival = not rivals and collection.task.rivals
    if lacks_rival or sum(bool(card.scores) for card in cards) < len(folders):
        return None
    networks = {card.folder.name: load_results(card) for card in cards}
    comparisons, sentences = [], []
    for topic, control, variant in collection.task.contrasts:
        comparisons.append(compare(networks[control], networks[variant]))
        sentences.append(_ANSWERS[comparisons[-1].verdict].format(topic))
    if rivals:
        best = max(cards, key=lambda card: card.validation_score)
        rival = max(rivals, key=lambda results: results.scores[comparisons[0].metric])
        comparisons.append(compare(networks[best.folder.name], rival))
        sentences.append(_AGAINST_RIVAL[comparisons[-1].verdict].format(rival.title))
    arms = {r.name.rpartition("/")[2]: _mean_scores(r) for r in (*networks.values(), *rivals)}
    return Study(collection.name, arms, comparisons, " ".join(sentences))


def _mean_scores(results: Results) -> dict[str, float]:
    seeds = [metrics.scores(columns) for columns in results.seeds]
    return {name: float(np.mean([seed[name] for seed in seeds])) for name in seeds[0]}

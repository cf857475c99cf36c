"""Reads a finished study from its collection's stored results, and says what it found."""

import shlex
from dataclasses import dataclass

import numpy as np

from retaug.evaluation import metrics
from retaug.evaluation.comparison import Comparison, Verdict, compare
from retaug.evaluation.metrics import TITLES
from retaug.evaluation.results import Results, load_baselines, load_results
from retaug.store.cards import CARD, Card, installed, read_card
from retaug.store.collections import Collection

_EFFECTS = {
    "better": "helps",
    "worse": "hurts",
    "too close to call": "makes no clear difference",
}
_STANDINGS = {"better": "is clearly below", "worse": "is clearly above"}
_BEST = "best"
RUN_IT = "Run it with: "


@dataclass(frozen=True)
class Study:
    dataset: str
    arms: dict[str, dict[str, float]]  # each arm's test scores, averaged over its seeds
    comparisons: list[Comparison]
    verdict: str
    models: dict[str, str]  # by arm, what `load` takes; a baseline that is no model has none
    recommended: str  # an arm


def read_study(collection: Collection) -> Study | None:
    """None until it is finished. One whose baselines are stored scores needs no finalists."""
    task, stored = collection.task, load_baselines(collection)
    names = (*task.arms, f"{_BEST}-control", _BEST, *task.finalists)
    folders = (collection.folder / name for name in dict.fromkeys(names))
    found = [read_card(folder) for folder in folders if (folder / CARD).is_file()]
    cards = {card.folder.name: card for card in found if card.scores}
    needed = (
        task.arms if stored or not task.baselines else [*task.arms, *(task.finalists or ["copy"])]
    )
    if not cards.keys() >= set(needed):
        return None
    arms = {name: load_results(card) for name, card in cards.items()}
    arms |= {one.name.rpartition("/")[2]: one for one in stored}
    comparisons, clauses = [], []
    for topic, control, variant in (*task.contrasts, ("Retrieval", f"{_BEST}-control", _BEST)):
        if {control, variant} <= arms.keys():
            comparisons.append(compare(arms[control], arms[variant]))
            whom = "the best model" if variant == _BEST else "the plain LSTM"
            clauses.append((topic, comparisons[-1].verdict, whom))
    chosen, metric = _recommended(cards, arms), comparisons[0].metric
    models = {name: _loadable(card) for name, card in cards.items()}
    advice = (
        f"Use {cards[chosen].name}, whose {TITLES[metric]} is {arms[chosen].scores[metric]:.3f}"
    )
    if baselines := [n for n in arms if n != chosen and n in (*task.baselines, *task.cheap)]:
        baseline = max(baselines, key=lambda name: arms[name].scores[metric])
        comparisons.append(compare(arms[chosen], arms[baseline]))
        standing = _STANDINGS.get(comparisons[-1].verdict, "is too close to call against")
        theirs = arms[baseline].scores[metric]
        advice += f"; that {standing} the {theirs:.3f} of the simple baseline {baseline}"
    line = task.command.format(shlex.quote(models[chosen]))
    verdict = (
        f"{_sentence(clauses)}, by {TITLES[metric]}{_gap_clause(arms)}. {advice}. {RUN_IT}{line}"
    )
    scores = {name: _mean_scores(one) for name, one in arms.items()}
    return Study(collection.name, scores, comparisons, verdict, models, chosen)


def _sentence(clauses: list[tuple[str, Verdict, str]]) -> str:
    """Each clause is a topic, what it did, and to which model."""
    parts = []
    for topic in dict.fromkeys(topic for topic, _, _ in clauses):
        effects = {_EFFECTS[verdict]: whom for own, verdict, whom in clauses if own == topic}
        apart = ", but ".join(f"{effect} in {whom}" for effect, whom in effects.items())
        parts.append(f"{topic} {apart if len(effects) > 1 else next(iter(effects))}")
    return f"{', and '.join(parts)} here"


def _gap_clause(arms: dict[str, Results]) -> str:
    """What ARNet is meant to do, which the score of the outputs does not show."""
    if "arnet" not in arms or "d_pw" not in arms["arnet"].scores:
        return ""
    verdict = compare(arms["arnet-control"], arms["arnet"], "d_pw").verdict
    effect = {"better": "narrows", "worse": "widens"}.get(verdict, "does not clearly change")
    return f"; ARNet {effect} the gap between the states of training and of use (d_pw)"


def _recommended(cards: dict[str, Card], arms: dict[str, Results]) -> str:
    """The highest of many close scores is mostly luck, so `best` stays unless clearly beaten."""
    if _BEST not in cards or not cards[_BEST].variant.parts:
        measure = cards.get(_BEST, next(iter(cards.values()))).recipe.select_by
        alike = [name for name, card in cards.items() if card.recipe.select_by == measure]
        return max(alike, key=lambda name: cards[name].validation_score)
    if not cards[_BEST].data.cross_validated:  # a test split chooses nothing
        return _BEST
    top = max(cards, key=lambda name: arms[name].scores[arms[name].metric])
    return top if compare(arms[_BEST], arms[top]).verdict == "better" else _BEST


def _loadable(card: Card) -> str:
    found = installed().get(card.name)
    return card.name if found and found.resolve() == card.folder else str(card.folder)


def _mean_scores(results: Results) -> dict[str, float]:
    seeds = [metrics.scores(columns) for columns in results.seeds]
    return {name: float(np.mean([seed[name] for seed in seeds])) for name in seeds[0]}

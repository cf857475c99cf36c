"""Reads a finished study from its collection's stored results, and says what it found."""

import shlex
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from retaug.evaluation import metrics
from retaug.evaluation.comparison import Comparison, compare
from retaug.evaluation.metrics import TITLES
from retaug.evaluation.results import Results, load_baselines, load_results
from retaug.store.cards import CARD, Card, installed, read_card
from retaug.store.collections import Collection

RUN_IT = "Run it with: "
_BEST = "best"
_BEST_CONTROL = "best-control"
# How each verdict of a comparison is put: of an idea, of the model to use, and of ARNet's gap.
_EFFECTS = {"better": "helps", "worse": "hurts", "too close to call": "makes no clear difference"}
_STANDINGS = {
    "better": "is clearly below",
    "worse": "is clearly above",
    "too close to call": "is too close to call against",
}
_GAPS = {"better": "narrows", "worse": "widens", "too close to call": "does not clearly change"}


@dataclass(frozen=True)
class Study:
    dataset: str
    arms: dict[str, dict[str, float]]  # each arm's test scores, averaged over its seeds
    comparisons: list[Comparison]
    verdict: str
    models: dict[str, str]  # by arm, what `load` takes; a baseline that is no model has none
    recommended: str  # an arm
    finding: str  # the verdict without its advice


class _Answer(NamedTuple):
    """What an idea, such as retrieval, did for one model."""

    topic: str
    model: str  # in words
    comparison: Comparison


def read_study(collection: Collection) -> Study | None:
    """The collection's study; None until it is finished."""
    task = collection.task
    cards = _scored_cards(collection)
    baselines = load_baselines(collection)
    needed = set(task.arms)
    if task.baselines and not baselines:  # then they are trained as models, and come last
        needed.update(task.finalists or ["copy"])
    if not needed <= cards.keys():
        return None
    arms = {name: load_results(card) for name, card in cards.items()}
    arms |= {baseline.name.rpartition("/")[2]: baseline for baseline in baselines}
    answers = []
    for topic, control, variant in (*task.contrasts, ("Retrieval", _BEST_CONTROL, _BEST)):
        if control in arms and variant in arms:
            model = "the best model" if variant == _BEST else "the plain LSTM"
            answers.append(_Answer(topic, model, compare(arms[control], arms[variant])))
    comparisons = [answer.comparison for answer in answers]
    metric = comparisons[0].metric
    finding = f"{_sentence(answers)}, by {TITLES[metric]}{_gap_clause(arms)}"

    chosen = _recommended(cards, arms)
    score = {name: results.scores[metric] for name, results in arms.items()}
    advice = f"Use {cards[chosen].name}, whose {TITLES[metric]} is {score[chosen]:.3f}"
    simple = [name for name in arms if name != chosen and name in (*task.baselines, *task.cheap)]
    if simple:
        rival = max(simple, key=score.__getitem__)
        comparisons.append(compare(arms[chosen], arms[rival]))
        standing = _STANDINGS[comparisons[-1].verdict]
        advice += f"; that {standing} the {score[rival]:.3f} of the simple baseline {rival}"

    models = {name: _loadable(card) for name, card in cards.items()}
    command = task.command.format(shlex.quote(models[chosen]))
    verdict = f"{finding}. {advice}. {RUN_IT}{command}"
    means = {name: _mean_scores(results) for name, results in arms.items()}
    return Study(collection.name, means, comparisons, verdict, models, chosen, finding)


def _scored_cards(collection: Collection) -> dict[str, Card]:
    """The study's finished models, by arm."""
    task = collection.task
    cards = {}
    for name in (*task.arms, _BEST_CONTROL, _BEST, *task.finalists):
        if (collection.folder / name / CARD).is_file():
            cards[name] = read_card(collection.folder / name)
    return {name: card for name, card in cards.items() if card.scores}


def _sentence(answers: list[_Answer]) -> str:
    """The models are named only where a topic did not do the same for all."""
    clauses = []
    for topic in dict.fromkeys(answer.topic for answer in answers):
        model_by_effect = {
            _EFFECTS[answer.comparison.verdict]: answer.model
            for answer in answers
            if answer.topic == topic
        }
        if len(model_by_effect) == 1:
            effects = list(model_by_effect)
        else:
            effects = [f"{effect} in {model}" for effect, model in model_by_effect.items()]
        clauses.append(f"{topic} {', but '.join(effects)}")
    return f"{', and '.join(clauses)} here"


def _gap_clause(arms: dict[str, Results]) -> str:
    """What ARNet is meant to do, which the score of the outputs does not show."""
    if "arnet" not in arms or "d_pw" not in arms["arnet"].scores:
        return ""
    effect = _GAPS[compare(arms["arnet-control"], arms["arnet"], "d_pw").verdict]
    return f"; ARNet {effect} the gap between the states of training and of use (d_pw)"


def _recommended(cards: dict[str, Card], arms: dict[str, Results]) -> str:
    """The highest of many close scores is mostly luck, so `best` stays unless clearly beaten."""
    if _BEST not in cards or not cards[_BEST].variant.parts:
        measure = cards.get(_BEST, next(iter(cards.values()))).recipe.select_by
        comparable = [name for name, card in cards.items() if card.recipe.select_by == measure]
        return max(comparable, key=lambda name: cards[name].validation_score)
    if not cards[_BEST].data.cross_validated:  # a test split chooses nothing
        return _BEST
    highest = max(cards, key=lambda name: arms[name].scores[arms[name].metric])
    return highest if compare(arms[_BEST], arms[highest]).verdict == "better" else _BEST


def _loadable(card: Card) -> str:
    """The model's name if that leads to it, and else its folder."""
    named = installed().get(card.name)
    return card.name if named and named.resolve() == card.folder else str(card.folder)


def _mean_scores(results: Results) -> dict[str, float]:
    seeds = [metrics.scores(columns) for columns in results.seeds]
    return {name: float(np.mean([seed[name] for seed in seeds])) for name in seeds[0]}

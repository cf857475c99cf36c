"""The search for lambda: its rule, a small real sweep, and those that ship."""

import pytest

import retaug
from retaug import plots
from retaug.evaluation.results import load_results
from retaug.exposure import sweep
from retaug.exposure.measuring import exposure_path
from retaug.exposure.sweep import Trial
from retaug.own_data import study
from retaug.store.cards import find_card
from retaug.training.preparation import Setup, open_dataset, prepare
from retaug.training.runs import Run
from tests.made_up import write_classes

SHIPPED = ["pmnist/arnet", "everyday/arnet"] + [
    f"{d}/{v}" for d in ("flickr8k", "habeas") for v in sweep.CONTROLS
]


def trials(*rows):
    """The control's seeds have a mean of 0.5 and a spread of 0.04. Test scores would mislead."""
    control = [Trial(0, seed, {"cider": s}, {}) for seed, s in enumerate((0.48, 0.5, 0.52))]
    return control + [
        Trial(strength, seed, {"cider": score, "d_pw": gap}, {"cider": 1, "d_pw": 1 - gap})
        for strength, seed, score, gap in rows
    ]


def test_the_rule_takes_the_smallest_gap_that_costs_no_more_than_the_spread():
    tried = [(0.1, 0, 0.55, 0.3), (0.2, 0, 0.461, 0.2), (0.3, 0, 0.459, 0.1), (0.3, 1, 0.5, 0.1)]
    assert sweep.chosen(trials(*tried), "cider") == 0.2
    assert sweep.chosen(trials((0.1, 0, 0.4, 0.3), (0.2, 0, 0.3, 0.2)), "cider") == 0.1
    digits = [Trial(s, 0, {"accuracy": a}, {}) for s, a in enumerate((0.9, 0.91, 0.92, 0.9))]
    assert sweep.chosen(digits, "accuracy") == 2


@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_lambda_is_the_rules_choice(name):
    card = find_card(name)
    found, own = sweep.read_sweep(card), card.variant.strength("arnet")
    assert {trial.strength for trial in found} == {0, *sweep.STRENGTHS[card.data.source]}
    assert sweep.chosen(found, card.data.task.metric) == own
    (test,) = (trial.test for trial in found if (trial.strength, trial.seed) == (own, 0))
    assert test == pytest.approx({metric: card.scores[metric] for metric in test})


def test_a_sweep_is_trained_once_and_feeds_the_figures(tmp_path, monkeypatch):
    dataset = open_dataset(write_classes(tmp_path / "files"), retaug.TableOptions())
    collection = prepare(dataset, Setup())
    monkeypatch.setattr(sweep, "SEEDS", 2)
    monkeypatch.setitem(sweep.STRENGTHS, "own", (10.0,))
    runs = [Run("encdec", epochs=1), Run("encdec-control"), Run("encdec-arnet")]
    _, control, arnet = study.reproduce(dataset, collection, runs)
    own = arnet.variant.strength("arnet")
    steps = [(trial.strength, trial.seed) for trial in sweep.read_sweep(arnet)]
    assert steps == [(0, 0), (own, 0), (10, 0), (0, 1)]
    assert len(load_results(control).seeds) == 2
    assert not list(collection.folder.glob(".enc*"))

    model = retaug.load(arnet.folder)
    found, stored = model.ladder(), model.exposure()
    assert found[own] == stored and found[10].gap != stored.gap
    assert stored.gap.d_pw_strangers.value == pytest.approx(arnet.scores["d_pw_strangers"])
    assert stored.recovery.cost.value == pytest.approx(arnet.scores["mistake_cost"])
    line = plots.gap_against_quality([stored], found, published=True).data[0]
    assert list(line.x) == [one.published_gap.d_pw.value for one in found.values()]
    exposure_path(arnet).unlink()
    assert model.exposure() == stored  # measured afresh

    monkeypatch.setattr("retaug.training.sweep.trained_weights", None)
    assert study.reproduce(dataset, collection, runs)[2] == arnet

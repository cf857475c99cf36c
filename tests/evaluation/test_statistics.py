import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from pycocoevalcap.bleu.bleu import Bleu

from retaug import RetaugError
from retaug.analysis import projections
from retaug.data.dataset import Example
from retaug.evaluation import comparison, metrics
from retaug.evaluation.intervals import mean_interval
from retaug.evaluation.results import Results
from retaug.exposure import discrepancy
from retaug.networks.decoder import Trace, shifted
from tests.made_up import frozen, photo_at, split_of, tiny, tiny_card

CAPTIONS = ["a dog runs on the grass", "two children play", "a man rides a red bike down a hill"]
REFERENCES = [
    ["A dog runs on the green grass .", "The dog's ball"],
    ["Two children play in the snow .", "Kids , playing outside today"],
    ["A man rides a bike down a hill .", "A cyclist"],
]


def test_bleu_agrees_with_the_reference_tool():
    theirs, _ = Bleu().compute_score(*metrics.as_scored(CAPTIONS, REFERENCES), verbose=0)
    ours = metrics.scores(metrics.caption_columns(CAPTIONS, REFERENCES))
    assert [ours[f"bleu{n}"] for n in (1, 2, 3, 4)] == pytest.approx(theirs)
    assert ours["bleu1"] == pytest.approx(17 / 18 * math.exp(1 - 19 / 18))


def test_label_scores_by_hand():
    probabilities = np.array([[0.75, 0.25]] * 3 + [[0, 1]], np.float32)
    scores = metrics.scores(metrics.label_columns(probabilities, np.array([0, 0, 1, 1])))
    expected = {"accuracy": 0.75, "f1": (4 / 5 + 2 / 3) / 2, "calibration_error": 0.25 / 4}
    assert scores == pytest.approx(expected)


def test_an_interval_has_the_textbook_width():
    values = np.random.default_rng(1).normal(5, 2, 400)
    _, low, high = mean_interval(values)
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_discrepancy_by_hand():
    u, v = np.array([[1, 0], [0, 1]], np.float32), np.array([[0, 1], [1, 0]], np.float32)
    assert discrepancy.cosine_distance(u, v).tolist() == [1, 1]
    assert discrepancy.mean_centroid(u, v).value == pytest.approx(0, abs=1e-6)


def test_the_two_runs_part_only_after_the_first_different_word():
    model = frozen(tiny("caption", "baseline"))
    explanation = model.explain(photo_at(0), prefix="cat dog good")
    paths = model.paths(explanation, "cat bad good")
    assert paths.forced_words == ["cat", "bad", "good", "<end>"]
    assert paths.gaps[:2].tolist() == pytest.approx([0, 0], abs=1e-6) and paths.gaps[2] > 1e-3


class Counting(torch.nn.Module):
    """A decoder whose state at step t is (1, the word that it read)."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def forward(self, source, retrieved, words):
        read = shifted(words).float()
        return Trace(read, read, torch.stack([torch.ones_like(read), read], -1), {})


def test_paths_end_states_and_the_gap_at_each_step_by_hand():
    model = tiny("caption", "baseline")
    examples = [Example("", "", ("cat dog", "unused")), Example("", "", ("bad",))]
    reader, split = replace(model.reader, network=Counting()), split_of(model, examples, [0, 0])
    paths = discrepancy.split_paths(reader, split, ["cat", "good cat dog"])
    # The start token is word 2; cat, dog, good and bad are 4 to 7.
    assert [path.forced[:, 1].tolist() for path in paths] == [[2, 4, 5], [2, 7]]
    assert [path.free[:, 1].tolist() for path in paths] == [[2, 4], [2, 6, 4, 5]]
    u, v = discrepancy.end_states(paths)
    assert (u.tolist(), v.tolist()) == ([[1, 5], [1, 7]], [[1, 4], [1, 5]])
    first, second = discrepancy.gap_by_step(paths)  # no third step: no input has it in both runs
    apart = 1 - (1 + 7 * 6) / math.sqrt(50 * 37)
    assert first == pytest.approx((0, 0, 0), abs=1e-6)
    assert second == pytest.approx((apart / 2, 0, apart), abs=1e-6)


def test_a_map_of_a_handful_of_points_keeps_their_distances():
    points = projections.umap(np.array([[0, 0, 0], [3, 0, 0], [0, 0, 4]], np.float32))
    assert np.linalg.norm(points[1] - points[2]) == pytest.approx(5)


def results(*shifts):
    """A seed for each shift, all on the same hard and easy examples."""
    base = np.random.default_rng(0).gamma(2, 0.25, 500)
    seeds = [
        {"cider": base + np.random.default_rng(n).normal(shift, 0.05, 500), "length": base}
        for n, shift in enumerate(shifts, int(1000 * shifts[0]) + 1)
    ]
    for seed in seeds:
        seed["d_pw"] = seed["cider"]
    card = tiny_card("caption", "baseline")
    return Results(f"at {shifts[0]}", "", card.data, card, {}, [""] * 500, [], seeds[0], seeds, {})


def test_pairing_finds_a_difference_smaller_than_either_interval():
    first, second = results(0.0), results(0.02)
    assert comparison.interval(first, "cider").high > comparison.interval(second, "cider").low
    found = comparison.compare(first, second)
    assert found.verdict == "better" and found.difference.low < 0.02 < found.difference.high
    assert "does not allow for the spread between seeds" in found.summary
    assert comparison.compare(second, first).verdict == "worse"
    assert comparison.compare(first, second, "d_pw").verdict == "worse"


def test_seed_spread_can_take_a_verdict_away():
    noisy = comparison.compare(results(0.0, 0.04, 0.02), results(0.03, 0.01, 0.05))
    assert noisy.difference.low > 0 and noisy.verdict == "too close to call"
    # Student's t for 4 degrees of freedom, times the standard error of a difference of means.
    margin = noisy.across_seeds.high - noisy.across_seeds.value
    assert margin == pytest.approx(2.776 * 0.02 * math.sqrt(2 / 3), rel=0.15)
    assert comparison.compare(results(0.0, 0.0, 0.0), results(0.03, 0.03, 0.03)).verdict == "better"


def test_a_baseline_is_not_charged_for_seeds():
    network, once = results(0.0, 0.01, 0.02), results(0.04)
    assert comparison.compare(network, once).verdict == "too close to call"
    assert comparison.compare(network, replace(once, card=None)).verdict == "better"


def test_models_of_other_data_are_not_compared():
    first = results(0.0)
    with pytest.raises(RetaugError, match="different test examples"):
        comparison.compare(first, replace(first, data=replace(first.data, data_digest="other")))

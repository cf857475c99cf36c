"""The measures of exposure bias, on decoders whose states can be worked out by hand."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from retaug import RetaugError, plots
from retaug.analysis import discrepancy, projections, recovery
from retaug.data.dataset import Example
from retaug.evaluation import metrics
from retaug.networks.decoder import Trace, shifted
from retaug.retrieval.vocabulary import PAD
from retaug.tasks.splits import Split
from tests.made_up import frozen, photo_at, tiny


class Echo(torch.nn.Module):
    """Its state is the word that it just read, one-hot. After "bad", which is word 7, it gives the
    next word a probability of 1/8, and otherwise of 1/2."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def forward(self, source, retrieved, words):
        read = shifted(words)
        likely = torch.where(read == 7, 1 / 8, 1 / 2).log() * (words != PAD)
        return Trace(likely, likely, torch.eye(8)[read], {})


def split_of(*references):
    features = SimpleNamespace(take=lambda rows: np.zeros((len(rows), 4, 2), np.float16))
    examples, count = [Example("", "", (text,)) for text in references], len(references)
    return Split(examples, features, np.zeros((count, 1), int), np.zeros(count))


def test_strangers_by_hand():
    u = np.array([[1, 0], [0, 2], [-1, 0]], np.float32)
    v = np.array([[3, 0], [1, 0], [0, 1]], np.float32)
    columns = discrepancy.pair_columns(u, v)
    assert columns["d_pw"].tolist() == [0, 1, 1]
    assert columns["d_pw_strangers"].tolist() == [(0 + 1) / 2, (1 + 0) / 2, (2 + 2) / 2]
    assert metrics.scores(columns) == pytest.approx(
        {"d_pw": 2 / 3, "d_pw_strangers": 1, "d_pw_ratio": 2 / 3}
    )


def test_crowding_lowers_the_gap_but_not_the_ratio():
    u, noise = np.random.default_rng(0).normal(size=(2, 200, 64)).astype(np.float32)
    spread, crowded = (
        metrics.scores(discrepancy.pair_columns(u + shift, u + noise + shift)) for shift in (0, 4)
    )
    assert crowded["d_pw"] < spread["d_pw"] / 5
    assert crowded["d_pw_ratio"] == pytest.approx(spread["d_pw_ratio"], rel=0.2)


def test_the_published_protocol_takes_padded_states_with_dropout():
    model = replace(tiny("caption", "baseline"), network=Echo())
    u = discrepancy.forced_as_published(model, split_of("cat dog good", *["bad"] * 99))
    assert not u[0, :6].any() and not u[1:, PAD + 1 :].any()  # "good", and then padding
    assert u[1:, PAD].mean() == pytest.approx(1 - model.variant.network.dropout, abs=0.15)


def test_recovery_by_hand():
    model = replace(tiny("caption", "baseline"), network=Echo())
    mistakes = recovery.split_mistakes(model, split_of("cat", "bad", "cat cat cat", "?"))
    # With two words in all the references, the wrong one is always the other.
    assert [mistake.wrong for mistake in mistakes[:3]] == ["bad", "cat", "bad"]
    lost = math.log(4)
    assert recovery.costs(mistakes) == pytest.approx([lost, -lost, lost, 0])
    assert mistakes[0].later_words == ["<end>"] and mistakes[0].distances.tolist() == [1]
    # <start>, cat, cat, cat: of the six pairs of states, three are 1 apart and three alike.
    later = len(mistakes[2].later_words)
    assert later == 3 - mistakes[2].place
    assert mistakes[2].distances.tolist() == [2, 0, 0][:later]
    found = recovery.summary(mistakes[:3])
    assert found.losses[0].value == found.cost.value == pytest.approx(lost / 3)
    assert found.distances[0].value == pytest.approx((1 + 1 + 2) / 3)
    assert {found.typical.row, found.worst.row} == {0, 2}


def test_a_model_goes_on_from_a_mistake_as_from_a_forced_beginning():
    model = frozen(tiny("caption", "icr-weighted"))
    explanation = model.explain(photo_at(0))
    found = model.mistake(explanation, "Cat, dog good bad.", 1, "BAD")
    assert found.later_words == ["good", "bad", "<end>"] and found.distances.min() > 0
    for prefix, ending in (("cat dog", found.clean_ending), ("cat bad", found.wrong_ending)):
        assert f"{prefix} {ending}".strip() == model.explain(explanation, prefix=prefix).output
    same = model.mistake(explanation, "zebra dog good", 1, "dog")
    assert same.cost == pytest.approx(0, abs=1e-6) and same.clean_ending == same.wrong_ending


@pytest.mark.parametrize(
    ("reference", "place", "word", "message"),
    [
        ("cat dog", 2, "bad", "from 0 to 1"),
        ("cat dog", -1, "bad", "from 0 to 1"),
        ("cat dog", 0, "zebra", "does not know 'zebra'"),
        ("cat dog", 0, "bad dog", "has 2 words"),
        ("cat dog", 0, "?", "has 0 words"),
        ("cat " * 26, 0, "bad", "26 words; use 25"),
    ],
)
def test_a_mistake_that_cannot_be_made_is_refused(reference, place, word, message):
    model = frozen(tiny("caption", "baseline"))
    with pytest.raises(RetaugError, match=message):
        model.mistake(model.explain(photo_at(0)), reference, place, word)


def test_a_map_is_turned_onto_another_but_keeps_its_size():
    like = np.array([[2, 0], [0, 1], [-2, -1]], np.float32)
    assert projections.turned(like[:, ::-1] / 2, like) == pytest.approx(like / 2, abs=1e-6)


def test_a_maps_mean_line_is_as_long_as_the_gap():
    points = [(0, 0), (0, 1), (1, 0), (3, 1)]  # lines of length 1 and 3
    gap = SimpleNamespace(points=points, d_pw=SimpleNamespace(value=0.5))
    _, forced, free = plots.state_map(SimpleNamespace(gap=gap, outputs=["a", "b"])).data
    lengths = np.hypot(np.subtract(forced.x, free.x), np.subtract(forced.y, free.y))
    assert lengths == pytest.approx([0.25, 0.75])

"""The measures of exposure bias, on decoders whose states can be worked out by hand."""

import math
import shutil
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch

from retaug import RetaugError, plots
from retaug.analysis import projections
from retaug.data.dataset import Example
from retaug.evaluation import metrics
from retaug.evaluation.intervals import Interval
from retaug.evaluation.results import load_results
from retaug.exposure import discrepancy, measuring, recovery
from retaug.exposure.comparison import answer, changes
from retaug.networks.decoder import Trace, shifted
from retaug.plots.maps import state_maps
from retaug.retrieval.vocabulary import PAD
from retaug.store.arrays import load_arrays, save_arrays
from retaug.store.cards import RESULTS, find_card, readable_cards
from retaug.tasks import CODE, PHOTOS
from tests.made_up import frozen, photo_at, split_of, tiny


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


def echo():
    model = tiny("caption", "baseline")
    return replace(model.reader, network=Echo())


def captioned(*references):
    examples = [Example("", "", (text,)) for text in references]
    return split_of(tiny("caption", "baseline"), examples, [0] * len(examples))


def test_the_unpaired_distance_by_hand():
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
    model = echo()
    u = discrepancy.forced_as_published(model, captioned("cat dog good", *["bad"] * 100))
    u, alone = u[:100], u[100]
    assert not alone[:7].any()  # in the next batch, so it ends on its own word
    assert not u[0, :6].any() and not u[1:, PAD + 1 :].any()  # "good", and then padding
    assert u[1:, PAD].mean() == pytest.approx(1 - model.variant.network.dropout, abs=0.15)


def test_recovery_by_hand():
    model = echo()
    mistakes = recovery.split_mistakes(model, captioned("cat", "bad", "cat cat cat", "?"))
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


def test_the_classifier_finds_a_shift_that_crowding_cannot_hide_and_none_in_noise():
    u, v = np.random.default_rng(0).normal(size=(2, 200, 16)).astype(np.float32)
    shift = 2 * np.eye(16, dtype=np.float32)[0]
    assert discrepancy.classifier_accuracy(u, v).value == pytest.approx(0.5, abs=0.07)
    for crowding in (0, 50):  # two unit normals that are 2 apart: 84% at best
        found = discrepancy.classifier_accuracy(u + crowding, v + shift + crowding)
        assert found.value == pytest.approx(0.83, abs=0.05)


def test_each_map_is_fitted_to_both_kinds_of_state_together(monkeypatch):
    monkeypatch.setattr(projections, "FEWEST_POINTS", 100)
    monkeypatch.setattr(projections, "umaps", lambda sets: [*map(projections.pca, sets)])
    model = replace(tiny("caption", "baseline"), reader=echo())
    split = captioned(*["cat", "dog"] * 25)
    outputs = ["good"] * 50
    columns = metrics.caption_columns(outputs, [example.targets for example in split.examples])
    found = measuring.Runs.of(model, split, outputs).exposure("Echo", columns)
    assert found.distances == [1] * 50 and found.classifier_accuracy.value == 1
    for projection in ("pca", "tsne", "umap"):  # apart, each cloud would be centered on zero
        _, forced, free = plots.state_map(found, projection=projection).data
        centers = np.mean([forced.x, forced.y], 1) - np.mean([free.x, free.y], 1)
        assert len(free.x) == 50 and np.hypot(*centers) > 1
        _, as_published, _ = plots.state_map(found, projection=projection, published=True).data
        assert len(as_published.x) == 50 and as_published.x != forced.x


def with_points(points, d_pw):
    stored = measuring.read_exposure(find_card("flickr8k/arnet"))
    gap = replace(stored.gap, points=points, d_pw=Interval(d_pw, d_pw, d_pw))
    return replace(stored, gap=gap, outputs=["a", "b"], distances=[d_pw] * 2)


def lines(drawn):
    _, forced, free = drawn.data
    return np.hypot(np.subtract(forced.x, free.x), np.subtract(forced.y, free.y))


@pytest.mark.parametrize(("d_pw", "kept"), [(0.1, "25%"), (0.25, "10%")])
def test_a_map_is_never_scaled_and_says_what_it_keeps(d_pw, kept):
    drawn = plots.state_map(with_points([(0, 0), (0, 0.1), (0.1, 0), (0.3, 0.1)], d_pw))
    assert lines(drawn) == pytest.approx([0.1, 0.3])  # their mean square, halved, is 0.025
    assert drawn.layout.xaxis.title.text == f"PCA keeps about {kept} of the gap"
    assert (drawn.layout.yaxis.scaleanchor, drawn.layout.yaxis.scaleratio) == ("x", 1)


def test_two_maps_share_a_frame_that_cuts_off_no_point():
    small = np.array([(0, 0), (0, 0.1), (0.1, 0), (0.3, 0.1)])
    left, right = state_maps([with_points(one.tolist(), 0.2) for one in (small, -3 * small)])
    assert lines(right) == pytest.approx(3 * lines(left))
    assert left.layout.xaxis.range == right.layout.xaxis.range
    assert right.layout.xaxis.range[1] > max(right.data[2].x) == pytest.approx(0.9)


def test_the_words_of_a_path_do_not_cover_each_other():
    states = np.array([[1, 0, 0]] * 3 + [[0, 1, 0]], np.float32)  # three points in one place
    words = ["espresso", "wooden", "table", "<end>"]
    labels = plots.path_map(discrepancy.Paths(words, words, states, states)).layout.annotations
    together = [label for label in labels if "end" not in label.text]
    assert len(labels) == 8 and len({(label.x, label.y) for label in together}) == 1
    for a, b in combinations(together, 2):  # letters are under 6 pixels wide, and lines 15 high
        assert abs(a.ay - b.ay) >= 15 or abs(a.ax - b.ax) >= 3 * len(a.text + b.text)


def test_a_map_that_was_not_kept_is_refused():
    other = measuring.read_exposure(find_card("flickr8k/arnet"), 0.3)
    with pytest.raises(RetaugError, match="has no such map; use pca"):
        plots.state_map(other, projection="tsne")


def test_every_shipped_decoder_is_measured_on_its_own_weights():
    writers = [card for card in readable_cards().values() if card.data.task in (PHOTOS, CODE)]
    for card in writers:
        stored, results = measuring.read_exposure(card), load_results(card)
        scored = results.columns["d_pw"][: len(stored.distances)]
        assert stored.distances == pytest.approx(scored, abs=2e-3), card.name
        assert stored.outputs == results.outputs[: measuring.SHOWN]
        assert stored.maps.keys() == {"tsne", "umap"} and stored.classifier_accuracy
    assert len(writers) > 40


def test_an_older_file_gets_its_distances_and_its_umap_from_the_results(tmp_path):
    card = find_card("flickr8k/arnet")
    stored, notes = measuring.read_exposure(card), load_arrays(measuring.exposure_path(card))[1]
    older = replace(card, folder=tmp_path)
    new = ("distances", "maps", "published_maps", "classifier_accuracy")
    save_arrays(measuring.exposure_path(older), {}, **{n: notes[n] for n in notes if n not in new})
    shutil.copy(card.folder / RESULTS, tmp_path)
    maps = {"umap": stored.maps["umap"]}
    assert measuring.read_exposure(older) == replace(
        stored, maps=maps, published_maps={}, classifier_accuracy=None
    )


def test_a_change_is_called_one_only_beyond_its_interval():
    cards = find_card("flickr8k/arnet-control"), find_card("flickr8k/arnet")
    control, arnet = map(measuring.read_exposure, cards)
    found = changes(control, arnet, cards)
    assert found.seeds == (3, 3) and answer(found, "cider", "caption") == (
        "the gap is 9% smaller, and the score of the captions (CIDEr) is not clearly different."
    )
    found = changes(control, measuring.read_exposure(cards[1], 1.0))
    assert found.seeds is None and "classifier_accuracy" not in found.by_metric
    assert [found.by_metric[m].worded() for m in ("d_pw", "cider")] == ["39% lower", "25% lower"]


def test_a_gap_that_shrinks_only_by_crowding_is_called_so():
    card = find_card("habeas/arnet")
    control = measuring.read_exposure(find_card("habeas/arnet-control"))
    said = answer(changes(control, measuring.read_exposure(card, 1.0)), "bleu4", "comment")
    assert said.startswith("the gap is 57% smaller") and said.endswith("the gap is 15% larger.")

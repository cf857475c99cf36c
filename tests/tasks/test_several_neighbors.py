"""What the best models add: several neighbors, their words, a vote, and tuned keys."""

import numpy as np
import pytest
import torch

import retaug
from retaug.retrieval.targets import keywords_of
from retaug.retrieval.tuning import tune_on_labels
from retaug.retrieval.vocabulary import SPECIAL, Vocabulary
from retaug.training.soap import Soap
from tests.made_up import frozen, photo_at, text_at, tiny, topic_rows, write_table


def evenly(task):
    """Attends alike to all that it retrieves."""
    untrained = tiny(task, "best")
    untrained.reader.network.augmentation.key.weight.data.zero_()
    return frozen(untrained)


def test_all_neighbors_that_are_read_are_listed():
    model = retaug.load("imdb/best")
    explanation = model.explain("A slow and lovely film.")
    ids = [neighbor["id"] for neighbor in explanation.to_dict()["neighbors"]]
    assert len(ids) == 64
    assert len(model.explain(explanation, neighbor=ids[4:]).given.neighbors) == 60


def test_the_share_divides_among_the_neighbors_and_their_words():
    model = evenly("caption")
    explanation = model.explain(photo_at(0), k=2)
    assert [n.share for n in explanation.given.neighbors] == pytest.approx([1 / 4, 1 / 4, 2 / 4])
    assert explanation.neighbors == explanation.given.neighbors  # all three, though k is 2
    assert explanation.word_map.words == ("dog", "cat", "bad")
    assert explanation.word_map.weights[0] == pytest.approx([2 / 4, 1 / 4, 1 / 4])
    assert retaug.plots.neighbor_bars(explanation).data[0].y == pytest.approx([1 / 4, 1 / 4, 2 / 4])
    assert [row[0] for row in retaug.plots.word_map(explanation).data[0].z] == [0.5, 0.25, 0.25]
    assert model.example("e2").keywords == ("bad", "dog")


def test_a_swap_replaces_all_the_neighbors():
    model = evenly("caption")
    assert model.explain(photo_at(0), neighbor="e0").word_map.words == ("cat",)
    assert model.explain(photo_at(0), target="Good, good!").word_map.words == ("good",)
    edited = model.relabel_example("e2", "good").remove_example("e1")
    assert edited.explain(photo_at(0)).word_map.words == ("cat", "good")
    without = model.explain(photo_at(0), neighbor="none")
    assert without.word_map is None and np.isfinite(without.hidden).all()
    effect = model.effects(model.explain(photo_at(0), prefix="cat"))[0]
    alone = model.explain(photo_at(0), neighbor="none", prefix="cat").tokens[0]
    assert effect.without_neighbor == pytest.approx(alone.probability, abs=1e-6)
    assert effect.probability != pytest.approx(alone.probability, abs=1e-6)


def test_a_classifier_hears_how_the_vote_went_and_not_just_who_won():
    model = evenly("label")
    explanation = model.explain(text_at(0), k=1)
    assert (
        explanation.given.target,
        len(explanation.given.neighbors),
        len(explanation.neighbors),
    ) == ("yes", 3, 3)
    unanimous = (model.explain(explanation, target=label) for label in ("no", "yes"))
    low, high = sorted(one.probabilities["yes"] for one in unanimous)
    assert low + 1e-3 < explanation.probabilities["yes"] < high - 1e-3


def test_the_vote_by_hand():
    untrained = tiny("label", "best")
    for weight in untrained.reader.network.emit.parameters():
        weight.data.zero_()
    untrained.reader.network.vote_weight.fill_(1)
    model = frozen(untrained)
    assert model.explain(text_at(0)).probabilities["yes"] == pytest.approx((2 / 3 + 0.03) / 1.06)
    assert model.explain(text_at(0), neighbor="none").probabilities["yes"] == 0.5


def test_telling_words_are_shared_by_a_photos_captions_and_rare_elsewhere():
    words = Vocabulary(
        [*SPECIAL, "a", "dog", "snow", "runs"], np.eye(8, dtype=np.float32), "caption"
    )
    photos = [["a dog runs", "a dog in snow", "snow dog dog"], *[["a dog"]] * 2, *[["a"]] * 5]
    assert words.sentence(keywords_of(photos, words)[0]) == "dog snow runs a"


def test_a_stored_key_does_not_know_its_own_label():
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in random.integers(900, size=40)) for _ in range(300)]
    keys, labels = random.normal(size=(300, 4)).astype(np.float32), random.integers(2, size=300)
    tuning, stored = tune_on_labels(keys, texts, labels, np.arange(300))
    by_heart = tuning.keys(keys, texts)
    assert np.mean((by_heart[:, -1] > 0) == labels) > 0.9
    assert np.mean((stored[:, -1] > 0) == labels) < 0.6  # the labels are noise
    np.testing.assert_allclose(stored[:, :-1], by_heart[:, :-1])


def test_soap_gets_further_than_adam_on_a_skewed_problem():
    torch.manual_seed(0)
    turn = torch.linalg.qr(torch.randn(16, 16))[0]
    inputs, goal = torch.randn(200, 16) * torch.logspace(0, -2, 16) @ turn, torch.randn(3, 16)

    def error(optimizer):
        (weight,) = optimizer.param_groups[0]["params"]
        for step in range(300):
            optimizer.param_groups[0]["lr"] = 0.05 * (1 - step / 300)
            optimizer.zero_grad()
            (inputs[step % 4 :: 4] @ (weight - goal).T).square().mean().backward()
            optimizer.step()
        return (weight - goal).norm().item()

    soap = error(Soap([torch.zeros(3, 16, requires_grad=True)], 0, 0))
    assert soap < error(torch.optim.Adam([torch.zeros(3, 16, requires_grad=True)])) / 1.5


def test_best_trains_on_a_users_table(tmp_path):
    model = retaug.train(write_table(tmp_path / "topics.csv", topic_rows()), "best")
    assert model.scores["accuracy"] > 0.9 and model.card.started_from == "imdb/best"
    explanation = model.explain("the snow and the wind with some rain")
    assert explanation.output == explanation.neighbors[0].label == "weather"
    added = model.add_example(explanation, "sport").explain(explanation).neighbors[0]
    assert (added.label, added.distance) == ("sport", pytest.approx(0, abs=1e-5))


def test_best_trains_on_a_users_photos(balls):
    model = retaug.train(balls, "best", epochs=3)
    explanation = model.explain(balls / "0.png")
    assert "ball" in explanation.output and "red" in explanation.word_map.words

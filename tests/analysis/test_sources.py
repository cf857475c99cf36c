"""Shapley values: by hand on a model with a known rule, and by brute force on real networks."""

from itertools import permutations

import numpy as np
import pytest
import torch

import retaug
from retaug import Answer, RetaugError
from retaug.data.sets import samples
from tests.made_up import frozen, photo_at, text_at, tiny


class Rule:
    """Says "positive" with 0.2; a text adds 0.1, any positive example 0.6, each negative -0.02."""

    def answer(self, source, examples, words):
        labels = [example.target for example in examples]
        p = 0.2 + 0.1 * (source != "...") + 0.6 * ("positive" in labels)
        p -= 0.02 * labels.count("negative")
        return Answer(words, [1 - p, p])


@pytest.fixture(scope="module")
def rule():
    return retaug.wrap(Rule(), "imdb/sar-avg")


def test_neighbors_that_repeat_each_other_share_the_credit(rule):
    explanation = rule.explain("Fine.", target=["positive", "positive", "negative", "positive"])
    found = rule.sources(explanation)
    assert found.values[0] == pytest.approx([0.1, 0.2, 0.2, -0.02, 0.2], abs=1e-6)
    assert (found.prior[0], found.errors, found.subsets) == (pytest.approx(0.2), None, 32)
    record = found.added_to(explanation.to_dict())
    assert list(record["sources"]) == ["input", "typed 1", "typed 2", "typed 3", "typed 4"]


def test_sampled_values_add_up_and_lie_within_their_errors_of_the_true_ones(rule):
    explanation = rule.explain("Fine.", target=["positive", "negative"] * 5)
    found = rule.sources(explanation, budget=1000)
    true = np.array([0.1, *[0.12, -0.02] * 5])
    assert found.subsets <= 1000 and found.probabilities[0] == pytest.approx(0.8, abs=1e-5)
    assert (np.abs(found.values[0] - true) <= 3 * found.errors[0] + 1e-5).all()
    assert (found.errors[0, 1::2] > 0.01).all() and (found.errors[0, ::2] < 1e-6).all()
    assert "source_errors" in found.added_to(explanation.to_dict())
    with pytest.raises(RetaugError, match="budget"):
        rule.sources(explanation, budget=0)


@pytest.mark.parametrize(
    ("task", "variant"), [("caption", "best"), ("caption", "everyday+best"), ("label", "best")]
)
def test_the_values_are_the_mean_gain_over_all_orders(task, variant):
    model = frozen(tiny(task, variant))
    explanation = model.explain(*([photo_at(1)] if task == "caption" else [text_at(1)]))
    gains = np.zeros((len(explanation.words), 4))
    for order in permutations(range(4)):
        given = [order[:size] for size in range(5)]
        contexts = [
            explanation.context.keeping(sorted(n - 1 for n in one if n), 0 not in one)
            for one in given
        ]
        gains[:, order] += np.diff(explanation.under(contexts), axis=0).T / 24
    exact, sampled = model.sources(explanation), model.sources(explanation, budget=15)
    np.testing.assert_allclose(exact.values, gains, atol=1e-6)
    np.testing.assert_allclose(sampled.probabilities, exact.probabilities, atol=1e-6)
    assert np.abs(gains).max() > 1e-4 and sampled.errors is not None


@pytest.mark.parametrize("name", ["everyday/best", "imdb/best", "habeas/best", "flickr8k/baseline"])
def test_the_parts_add_up_to_each_words_probability(name):
    model = retaug.load(name)
    explanation = model.explain(samples.sample(model.task.samples[0]))
    found = model.sources(explanation)
    own = [token.probability for token in explanation.tokens if token.probability]
    own = own or [explanation.probabilities[explanation.output]]
    np.testing.assert_allclose(found.probabilities, own, atol=1e-3)
    assert found.names == ("input", *explanation.context.ids)
    if name == "everyday/best":
        assert found.subsets == 512 and found.errors is None and found.met_withheld
        assert "sources" in found.added_to(explanation.to_dict())["tokens"][0]


def test_a_context_scores_as_the_answer_with_those_neighbors_does():
    model = retaug.load("everyday/best")
    explanation = model.explain(samples.photo_path("cat"))
    kept = explanation.context.keeping([1, 4, 5])
    again = model.explain(explanation, neighbor=kept.ids, prefix=explanation.output)
    forced = [token.probability for token in again.tokens[: len(explanation.tokens)]]
    np.testing.assert_allclose(explanation.under([kept])[0], forced, atol=1e-4)


def test_a_training_key_never_gets_its_own_target_from_the_public_memory():
    keys, targets = torch.tensor([[0.0], [1], [5]]), torch.eye(3)
    memory = retaug.nn.Memory(keys, targets)
    assert memory.retrieve(keys).argmax(1).tolist() == [1, 0, 1]
    assert memory.retrieve(keys + 0.1).argmax(1).tolist() == [0, 1, 2]
    assert memory.retrieve(keys + 0.1, rows=torch.arange(3)).argmax(1).tolist() == [1, 0, 1]

"""Swaps, effects, controls and edits, on models whose dependence on the neighbor is known."""

import math

import numpy as np
import pytest
import torch

import retaug
from retaug import RetaugError
from retaug.data.dataset import Example
from retaug.edits import Edit
from retaug.evaluation.attention import rank_correlation
from retaug.evaluation.evaluator import evaluate
from retaug.retrieval.vocabulary import END
from retaug.store import edits
from tests.made_up import WIDTH, frozen, photo_at, split_of, text_at, tiny


def blank(task, name):
    untrained = tiny(task, name, normalized=False)
    for weight in untrained.reader.network.parameters():
        weight.data.zero_()
    return untrained


@pytest.fixture
def copier():
    """Level 2 is an even split and the text's states are zero: log-odds of yes are +-2."""
    untrained = blank("label", "sar-avg")
    untrained.reader.network.retrieval = tiny(
        "label", "sar-attention-only"
    ).reader.network.retrieval
    untrained.reader.network.augmentation.project.weight.data[0, 6:] = torch.tensor([4.0, -4.0])
    untrained.reader.network.emit[1].weight.data[1, 0] = 1
    return frozen(untrained)


@pytest.fixture
def deaf():
    """Gives the neighbor half of its attention, and hears nothing of it."""
    untrained = tiny("label", "sar-avg")
    untrained.reader.network.augmentation.project.weight.data.zero_()
    untrained.reader.network.augmentation.attention.score.weight.data.zero_()
    return frozen(untrained)


@pytest.fixture
def parrot():
    """Writes the word that its initial memory holds, and stops."""
    untrained = blank("caption", "icr-weighted")
    network = untrained.reader.network
    network.augmentation.project.weight.data = 4 * torch.eye(WIDTH)
    network.word_gates.bias.data[:] = 20  # all gates open
    network.word_gates.bias.data[2 * WIDTH : 3 * WIDTH] = 0
    network.word_gates.weight.data[2 * WIDTH + END, END + 1 :] = (
        5  # any word charges the end's unit
    )
    network.emit[1].weight.data = 10 * torch.eye(WIDTH)
    network.emit[1].weight.data[END, END] = 40
    return frozen(untrained)


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def test_the_copier_follows_every_kind_of_swap(copier):
    explanation = copier.explain(text_at(0.2), k=2)
    assert [(n.id, n.label, n.used) for n in explanation.neighbors] == [
        ("e0", "no", True),
        ("e1", "yes", False),
    ]
    assert explanation.probabilities == pytest.approx({"no": sigmoid(2), "yes": sigmoid(-2)})
    far = copier.explain(explanation, k=2, neighbor="e2")
    assert (far.output, far.neighbors[-1].used) == ("yes", True)
    assert far.given.neighbor.distance == pytest.approx(4.8)
    assert copier.explain(explanation, target="YES").output == "yes"
    assert copier.explain(explanation, neighbor="none").probabilities["yes"] == pytest.approx(
        sigmoid(2 / 3)
    )
    drawn = [copier.explain(explanation, neighbor="random", seed=seed) for seed in range(12)]
    assert {(one.given.neighbor.id, one.output) for one in drawn} == {
        ("e0", "no"),
        ("e1", "yes"),
        ("e2", "yes"),
    }


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_a_forced_share_scales_the_neighbors_say(copier, share):
    explanation = copier.explain(text_at(0), share=share)
    assert (explanation.retrieved_share, explanation.probabilities["no"]) == pytest.approx(
        (share, sigmoid(4 * share))
    )


def test_the_effect_is_credited_to_the_path_that_carries_it(copier, parrot):
    (label,) = copier.effects(copier.explain(text_at(0)))
    assert label.without_initial_memory == label.probability == pytest.approx(sigmoid(2))
    assert label.without_attention == label.without_neighbor == pytest.approx(sigmoid(-2 / 3))
    (word,) = parrot.effects(parrot.explain(photo_at(0)))
    assert word.text == "cat" and word.without_attention == word.probability > 0.99
    assert word.without_initial_memory == word.without_neighbor < 0.3


def test_a_share_can_come_with_no_effect(deaf):
    explanation = deaf.explain(text_at(0))
    (effect,) = deaf.effects(explanation)
    assert explanation.retrieved_share == 0.5
    assert effect.without_neighbor == pytest.approx(effect.probability)


def test_the_parrot_repeats_any_caption_and_goes_on_from_a_forced_word(parrot):
    explanation = parrot.explain(photo_at(0))
    assert (explanation.output, explanation.regions.shape, explanation.hidden.shape) == (
        "cat",
        (1, 2, 2),
        (1, WIDTH),
    )
    assert parrot.explain(explanation, neighbor="e1").output == "dog"
    assert parrot.explain(explanation, target="Good!").output == "good"
    forced = parrot.explain(explanation, prefix="bad")
    assert forced.output == "bad" and forced.tokens[0].probability < 0.01
    assert (
        forced.to_dict()["forced_prefix"] == "bad" and "forced_prefix" not in explanation.to_dict()
    )
    assert next(iter(forced.tokens[0].runners_up)) == "cat"
    assert list(parrot.explain(explanation, beam=3).probabilities)[0] == "cat"  # noqa: RUF015


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"neighbor": "e9"}, "no example 'e9'"),
        ({"neighbor": "e1", "target": "dog"}, "one of them"),
        ({"target": "xylophone"}, "knows no word"),
        ({"prefix": "xylophone"}, "cannot write"),
        ({"share": 1.5}, "from 0 to 1"),
        ({"k": 0}, "1 to 100"),
        ({"beam": 0}, "1 to 10"),
    ],
)
def test_bad_options_name_their_cause(parrot, options, message):
    with pytest.raises(RetaugError, match=message):
        parrot.explain(photo_at(0), **options)


def test_a_model_without_retrieval_refuses_a_swap():
    with pytest.raises(RetaugError, match="reads no neighbor"):
        frozen(tiny("label", "baseline")).explain(text_at(0), neighbor="e1")


def test_the_copiers_controls(copier):
    examples = [Example("", "good", (label,)) for label in ("no", "yes", "yes", "yes")]
    split = split_of(copier, examples, [0, 0, 1, 2])
    controls = evaluate(copier, split, full=True).notes["controls"]
    assert controls["true"] == controls["copy"] == {"accuracy": 0.75, "changed": 0}
    assert controls["oracle"] == {"accuracy": 1, "changed": 0.25}
    assert controls["opposite"] == {"accuracy": 0.25, "changed": 1}
    assert controls["absent"] == {"accuracy": 0.75, "changed": 0.5}


def test_a_rank_correlation_sees_a_relation_and_its_absence():
    shares = list(np.linspace(0, 1, 40).reshape(20, 2))
    assert rank_correlation(shares, [s**3 for s in shares]) == pytest.approx((1, 1, 1))
    assert rank_correlation(shares, [0 * s for s in shares]) == (0, 0, 0)


def test_random_neighbors_are_as_many_as_it_reads_and_differ_by_input():
    model = retaug.load("imdb/best")
    first, second = (model.explain(text * 30, neighbor="random") for text in ("Good. ", "Bad. "))
    assert len(set(first.context.ids)) == len(set(second.context.ids)) == model.card.neighbors
    assert len({*first.context.ids} & {*second.context.ids}) < 5
    assert model.explain(first, neighbor="random").context.ids == first.context.ids


def test_attributions_add_up_to_the_change_in_log_odds():
    model = frozen(tiny("label", "baseline"))
    explanation = model.explain(text_at(0, "good cat bad dog good"))
    texts = [explanation.encoded, text_at(0, "x x x x x")]  # unknown words are zero vectors
    outputs = explanation.reader.generate(texts, [explanation.context] * 2, explanation.steering)
    odds = [math.log(p / (1 - p)) for p in (o.probabilities[explanation.output] for o in outputs)]
    found = model.attribution(explanation)
    assert sum(found.scores) == pytest.approx(odds[0] - odds[1], abs=2e-3)
    assert {round(curve[0], 5) for curve in found.curves.values()} == {
        round(explanation.probabilities[explanation.output], 5)
    }


def test_striking_removes_just_those_words(deaf):
    assert deaf.explain(text_at(0, "Good, <b>cat")).without([0, 3]).split() == [",", "<b>"]


def test_edits_change_answers_but_never_the_model_they_came_from(copier):
    near = text_at(0.1)
    removed, relabelled = copier.remove_example("e0"), copier.relabel_example("e0", "yes")
    added = relabelled.add_example(near, "no")
    outputs = [model.explain(near).output for model in (removed, relabelled, added, copier)]
    assert outputs == ["yes", "yes", "no", "no"]
    assert added.example(added.explain(near).neighbors[0].id).text == near.content
    assert added.undo().explain(near).output == "yes"
    ((before, after),) = removed.changes([near, text_at(5)])
    assert (before.output, after.output) == ("no", "yes")
    with pytest.raises(RetaugError, match="no example 'e0'"):
        removed.relabel_example("e0", "no")
    with pytest.raises(RetaugError, match="add one first"):
        removed.remove_example("e1")


def test_saved_edits_come_back_whole(parrot):
    edited = (
        parrot.relabel_example("e0", "good").add_example(photo_at(3), "bad").remove_example("e2")
    )
    edited.save_edits("mine")
    loaded = parrot.load_edits("mine")
    assert [loaded.explain(photo_at(place)).output for place in (0, 1, 5)] == ["good", "dog", "bad"]
    assert loaded.photo("added-photo at 3").size == (224, 224)
    with pytest.raises(RetaugError, match="cannot be a name"):
        edited.save_edits("../elsewhere")
    with pytest.raises(RetaugError, match="those saved are: mine"):
        parrot.load_edits("other")
    with pytest.raises(RetaugError, match="not a file of memory edits"):
        edits.from_json(parrot.card.data, b'{"format": 1}')


def test_edits_that_do_not_fit_are_kept_in_their_order(copier):
    foreign = Edit("remove", "of another memory")
    edits.save(copier.card.data, "mixed", [Edit("relabel", "e0", "yes"), foreign])
    loaded = copier.load_edits("mixed")
    assert loaded.explain(text_at(0.1)).output == "yes" and "are kept: 1" in loaded.notes[-1]
    loaded.undo().remove_example("e1").save_edits("later")
    assert edits.load(copier.card.data, "later") == (foreign, Edit("remove", "e1"))


def test_saving_never_replaces_other_edits_unasked(copier):
    first, other = copier.remove_example("e0"), copier.remove_example("e1")
    first.save_edits("work")
    with pytest.raises(RetaugError, match="Other edits are saved as 'work'"):
        other.save_edits("work")
    assert copier.load_edits("work").edits == first.edits
    first.relabel_example("e1", "no").save_edits("work")  # these go on from the saved ones
    other.save_edits("work", overwrite=True)
    assert copier.load_edits("work").edits == other.edits

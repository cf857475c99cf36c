"""The one evaluator, on a model whose rule is known and on shipped ones."""

import math

import pytest

import retaug
from retaug import Answer, RetaugError
from retaug.data.dataset import Example
from retaug.evaluation.attention import agreement
from retaug.papers import attention
from retaug.pretrained import results
from retaug.store.cards import find_card
from retaug.tasks import REVIEWS
from tests.made_up import topic_rows, write_table


class Majority:
    def answer(self, source, examples, words):
        votes = [0.1 + sum(example.target == word for example in examples) for word in words]
        return Answer(words, [vote / sum(votes) for vote in votes])


def test_a_vote_is_as_good_as_its_neighbors(tmp_path):
    table = write_table(tmp_path / "topics.csv", topic_rows())
    found = retaug.experiment(retaug.wrap(Majority(), "imdb/sar-avg"), table)
    accuracy = {name: scores["accuracy"] for name, scores in found.controls.items()}
    assert found.scores["accuracy"] == accuracy["wrong 1"] == 1 and accuracy["wrong 4"] == 0
    assert found.by_neighbors[0]["accuracy"] == pytest.approx(1 / 3)
    assert 0.15 < accuracy["random"] < 0.55 and found.majority_written == (1, 1, 1)
    value, low, high = found.difference(0)
    assert value == pytest.approx(-2 / 3) and high - low == pytest.approx(0.195, abs=0.03)
    assert found.interval(0).low == pytest.approx(1 + low)  # paired with a constant
    frame = found.to_frame()
    assert len(frame) == 90 and (frame["output"] == frame["references"]).all()
    (line,) = retaug.plots.score_by_neighbors(found).data
    assert list(line.y) == pytest.approx([1 / 3, 1, 1, 1]) and line.error_y.array[0] > 0.05


def test_a_named_test_split_is_all_that_is_scored_and_is_never_retrieved(tmp_path):
    rows = [(*row, "test" if n < 15 else "train") for n, row in enumerate(topic_rows(60))]
    table = write_table(tmp_path / "t.csv", rows, ("text", "label", "split"))
    read = set()

    class Watched(Majority):
        def answer(self, source, examples, words):
            read.update(example.text for example in examples)
            return super().answer(source, examples, words)

    model = retaug.wrap(Watched(), "imdb/sar-avg")
    before, after = (retaug.experiment(m, table) for m in (model, model.with_memory(table)))
    tests = {text for text, _, _ in rows[:15]}
    assert {case.input for case in before.cases} == {case.input for case in after.cases} == tests
    assert before.by_neighbors == after.by_neighbors and read and not read & tests
    assert before.note == after.note and "15 of their 60" in after.note


@pytest.mark.parametrize("first", ["hf:some/model", None])
def test_compare_names_the_command_that_scores_a_model_without_a_test_split(first):
    with pytest.raises(RetaugError, match="`retaug evaluate --data`"):
        retaug.compare(first or retaug.wrap(Majority(), "imdb/sar-avg"), "imdb/best")


def test_scores_belong_to_the_model_as_it_is(tmp_path):
    rows = [(*row, "test" if n < 15 else "train") for n, row in enumerate(topic_rows(60))]
    model = retaug.train(write_table(tmp_path / "t.csv", rows, ("text", "label", "split")), "copy")
    labels = sorted({label for _, label, _ in rows})
    shifted = [(text, labels[labels.index(label) - 1]) for text, label, _ in rows[15:]]
    misled = model.with_memory(write_table(tmp_path / "wrong.csv", shifted))
    assert (model.scores["accuracy"], misled.scores["accuracy"]) == (1, 0)
    assert retaug.evaluate(misled)["accuracy"] == misled.controls["true"]["accuracy"] == 0
    found = retaug.compare(model, misled, metric="accuracy")
    assert (found.difference.value, found.verdict) == (-1, "worse")

    folded = retaug.train(write_table(tmp_path / "all.csv", topic_rows(60)), "copy")
    with pytest.raises(RetaugError, match="has no test split"):
        retaug.evaluate(folded.remove_example(folded.memory.ids[0]))


class Honest:
    """Each neighbor adds what its place says, and gets attention in that order, or the reverse."""

    def __init__(self, order):
        self.order, self.worth = order, {}

    def answer(self, source, examples, words):
        parts = [self.worth.setdefault(e.text, 0.1 / (1 + len(self.worth) % 4)) for e in examples]
        attention = [0.5, *(0.1 + self.order * part / 2 for part in parts)]
        return Answer(words, [0.6 + sum(parts), 0.4 - sum(parts)], [attention] * 2)


@pytest.mark.parametrize("order", [1, -1])
def test_attention_that_tells_the_truth_is_told_from_attention_that_does_not(order):
    model = retaug.wrap(Honest(order), "imdb/sar-avg")
    examples = [Example("", text, ("negative",)) for text in ("A war film.", "A cartoon.")]
    found = agreement(
        model, model.look_up(REVIEWS.own_dataset("", {"test": examples}, None), examples)
    )
    assert (found["ranking"].value, found["by_sources"].value) == pytest.approx((order, 1))
    whole = 0.6 + 0.1 + 0.1 / 2 + 0.1 / 3 + 0.1 / 4
    worst, least = (math.log(whole / (0.6 + left)) for left in (0.1 / 4, 0.1))
    assert found["by_attention"].value == pytest.approx(1 if order > 0 else least / worst, abs=1e-4)


@pytest.mark.parametrize("table", [attention, results])
def test_the_stored_tables_are_of_the_shipped_weights(table):
    ours = {name: row for name, row in table.stored().items() if not name.startswith("hf:")}
    assert {"everyday/best", "imdb/best"} <= ours.keys()
    for name, row in ours.items():
        assert row["weights_digest"] == find_card(name).weights_digest

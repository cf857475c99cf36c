"""The protocol, with readers simple enough to be worked by hand."""

import pytest

import retaug
from retaug import Answer, RetaugError
from retaug.data.sets import samples


class Counter:
    """Each label gets one vote, and one more from each example that has it."""

    def answer(self, source, examples, words):
        votes = [1 + sum(example.target == label for example in examples) for label in words]
        return Answer(words, [vote / sum(votes) for vote in votes])


class Parrot:
    """Says its first example's caption, and looks at that example alone."""

    def answer(self, source, examples, words):
        known = examples[0].target.split() if examples else ["nothing"]
        attention = [[0.25, 0.5, *[0] * len(examples)][: 1 + len(examples)]] * len(words or known)
        return Answer(
            words or known, [0.8 if w in known else 0.1 for w in words or known], attention
        )


def test_a_classifier_without_attention_gets_swaps_effects_edits_and_exports():
    model = retaug.wrap(Counter(), "imdb/sar-avg", name="counter")
    explanation = model.explain("A fine film.", target=["positive", "Positive", "negative"], read=3)
    assert explanation.probabilities == pytest.approx({"positive": 0.6, "negative": 0.4})
    assert (
        model.effects(explanation)[0].without_neighbor == 0.5
        and explanation.retrieved_share is None
    )

    one = model.explain(explanation, read=1)
    assert [e.effect for e in model.neighbor_effects(one)] == pytest.approx([2 / 3 - 1 / 2])
    other = next(label for label in model.labels if label != one.output)
    assert model.relabel_example(one.neighbors[0].id, other).explain(one, read=1).output == other
    assert "counter" in retaug.plots.to_html(model.explain(explanation), model)
    with pytest.raises(RetaugError, match="no attention"):
        retaug.plots.attention_bars(explanation)
    with pytest.raises(RetaugError, match="no test split"):
        retaug.evaluate(model)


def test_a_captioner_gets_shares_and_an_effect_for_each_word():
    model = retaug.wrap(Parrot(), "everyday/best")
    explanation = model.explain(samples.photo_path("cat"), read=2)
    assert "cat" in explanation.output and explanation.retrieved_share == 0.5
    assert explanation.attention["rest"].tolist() == [0.25] * len(explanation.tokens)
    first, second = model.neighbor_effects(explanation)
    assert (first.share, second.share, second.effect) == (1, 0, 0)
    assert max(first.words) == pytest.approx(0.7) and len(first.words) == len(explanation.tokens)
    assert [bar.name for bar in retaug.plots.attention_bars(explanation).data][:2] == [
        "Photo",
        "Neighbors",
    ]
    assert model.explain(explanation, neighbor="none").output == "nothing"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda words: [0.5, 0.5], "returns an Answer"),
        (lambda words: Answer(words, [0.5]), r"shape \(1,\)"),
        (lambda words: Answer(words, [-1.2, 3.4]), "from 0 to 1"),
        (lambda words: Answer(words, [0.5, 0.5], [[1], [1]]), "attention have the shape"),
    ],
)
def test_a_wrong_answer_is_named(answer, reason):
    class Wrong:
        def answer(self, source, examples, words):
            return answer(words)

    with pytest.raises(RetaugError, match=reason):
        retaug.wrap(Wrong(), "imdb/sar-avg").explain("A film.")

"""The live view's data, and the page that holds it."""

import json
from dataclasses import replace

import pytest

from retaug import plots
from retaug.plots.live.cards import wording
from retaug.plots.live.data import Row, comparison_data, view_data
from retaug.questions.verdicts import SentenceEffect
from retaug.retrieval.catalog import Content
from tests.made_up import frozen, photo_at, text_at, tiny


@pytest.fixture(scope="module")
def captioner():
    return frozen(tiny("caption", "best"))


@pytest.fixture(scope="module")
def classifier():
    return frozen(tiny("label", "sar-avg"))


def places(data):
    return [(card.get("number"), card.get("id"), card["place"]) for card in data["cards"]]


def test_both_bars_are_the_models_own_numbers_and_add_up(captioner):
    explanation = captioner.explain(photo_at(0), read=3, prefix="cat dog")
    sources = captioner.sources(explanation)
    (answer,) = json.loads(json.dumps(view_data(explanation, sources)))["answers"]
    for word, token, values in zip(
        answer["words"], explanation.tokens, sources.values, strict=True
    ):
        shares = {part["kind"]: part["value"] for part in word["attention"]}
        assert shares == {"input": 1 - token.retrieved_share, "neighbors": token.retrieved_share}
        assert sum(word["on_neighbors"]) == pytest.approx(token.retrieved_share, abs=1e-4)
        assert word["measured"]["values"] == pytest.approx(values, abs=1e-5)
    assert not answer["sampled_subsets"] and answer["conditions"] == [
        "forced to begin with “cat dog”"
    ]
    sampled = view_data(explanation, captioner.sources(explanation, budget=12))["answers"][0]
    assert sampled["sampled_subsets"] and len(sampled["words"][0]["measured"]["errors"]) == 4


def test_a_neighbor_keeps_its_number_and_what_is_brought_in_comes_first(captioner):
    before = captioner.explain(photo_at(0), k=2, read=2)
    dropped = captioner.explain(before, k=2, neighbor="e1")
    assert places(view_data(dropped, before=before)) == [(1, "e0", None), (2, "e1", 0)]
    assert plots.neighbor_bars(dropped).data[0].x == (2,)
    far = captioner.explain(before, k=2, neighbor="e2")
    for earlier in (before, None):
        assert places(view_data(far, before=earlier)) == [
            (3, "e2", 0),
            (1, "e0", None),
            (2, "e1", None),
        ]
    typed = view_data(captioner.explain(before, k=2, target="a dog"), before=before)["cards"][0]
    assert (typed["title"], typed["excerpt"], typed["place"]) == ("Your own", "a dog", 0)


def test_a_card_has_a_sentence_and_keywords_without_function_words():
    keywords = ("sofa", "of", "'s", "cat")
    said = wording(Content("1.jpg", description="a cat", keywords=keywords), answer=["A", "Cat."])
    assert (said["excerpt"], said["by_model"]) == ("a cat", True)
    assert wording(Content("1.jpg", keywords=keywords), answer=["cat"])["chips"] == ["cat", "sofa"]
    assert said["holds"] == ["cat"]
    assert not wording(Content("1.jpg", captions=("A cat .",), description="a cat"))["by_model"]
    text = (
        "We went there on a rainy Sunday afternoon. Wow. The score is wonderful from start to end."
    )
    review = wording(Content("f00", text, "positive"), {"wonderful": 0.6, "rainy": 0.1, "wow": 1})
    assert review["excerpt"] == "The score is wonderful from start to end." and review["texts"] == [
        text
    ]


def test_a_passage_has_its_title_and_its_sentences_values(classifier, monkeypatch):
    explanation = classifier.explain(text_at(0), k=1)
    passage = Content("e0", "One. Two.", origin="notes.pdf, page 3")
    monkeypatch.setattr(type(explanation.reader), "entries", lambda *_: [passage])
    sentences = {"e0": [SentenceEffect((0, 4), [0.5]), SentenceEffect((5, 9), [-0.25])]}
    (card,) = view_data(explanation, sentences=sentences)["cards"]
    assert card["title"] == "notes.pdf, page 3"
    assert card["sentences"] == [
        {"text": "One.", "values": [0.5]},
        {"text": "Two.", "values": [-0.25]},
    ]


def test_what_was_not_read_is_folded_away(classifier):
    text = "good " * 1999 + "cat"
    explanation = classifier.explain(text_at(0, text))
    pieces = view_data(explanation)["answers"][0]["pieces"]
    assert "".join(piece["text"] for piece in pieces) == text
    assert [p["token"] for p in pieces if "token" in p] == [*range(100), *range(1700, 2000)]
    assert [p["folded"] for p in pieces if "folded" in p] == ["1,600 words not read"]
    unweighed = [
        replace(t, attention=None, unread=n >= 3) for n, t in enumerate(explanation.tokens)
    ]
    (answer,) = view_data(replace(explanation, tokens=unweighed))["answers"]
    assert answer["pieces"][-1]["folded"] == "1,997 words not read"
    assert answer["words"][0]["on_input"] is None


def test_an_answer_that_is_spelt_otherwise_than_its_words_is_shown_so(captioner):
    explanation = captioner.explain(photo_at(0), prefix="cat")
    assert view_data(explanation)["answers"][0]["spelt"] is None
    spelt = replace(explanation, output="C.A.T.", probabilities={"C.A.T.": 1.0})
    assert view_data(spelt)["answers"][0]["spelt"] == "C.A.T."


def test_a_refusal_stands_in_place_of_the_answer(classifier):
    refused = replace(classifier.explain(text_at(0)), refusal="That is not English.")
    (answer,) = view_data(refused)["answers"]
    assert (answer["refusal"], answer["words"]) == ("That is not English.", [])
    assert "<title>That is not English.</title>" in plots.to_html(refused, classifier)


def test_a_comparison_marks_what_differs_and_invents_no_attention(captioner):
    plain = frozen(tiny("caption", "baseline"))
    first = captioner.explain(photo_at(0), prefix="cat dog")
    second = plain.explain(photo_at(0), prefix="good good")
    one, two = comparison_data([Row("A", "", first), Row("B", "", second)])["answers"]
    assert not any(word["changed"] for word in one["words"]) and two["words"][0]["changed"]
    assert two["words"][0]["attention"] == [] and two["words"][0]["on_input"]


def test_no_text_can_end_the_script_of_an_export_or_a_notebook(classifier):
    explanation = classifier.explain(text_at(0, "good </script><!-- <img src=x onerror=alert(1)>"))
    explanation = replace(explanation, refusal=None)
    for page in (plots.to_html(explanation, classifier), explanation._repr_html_()):
        assert page.count("</script>") == 1 and "<img" not in page and "<!--" not in page
        assert '"prior": ' in page and "http" not in page.replace("http://www.w3.org/2000/svg", "")

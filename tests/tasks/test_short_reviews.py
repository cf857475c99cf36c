"""Sentences: how they are chosen, learned, kept in the memory, and tested in CheckList's manner."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import retaug
from retaug.common.errors import RetaugError
from retaug.data.dataset import Dataset, Example
from retaug.data.sets import imdb, sentences
from retaug.data.sets.behavior import TESTS, cases, has_a_form
from retaug.data.sets.sentences import Opinions, Sentence, WithSentences, denied
from retaug.data.text import text_id
from retaug.evaluation import behavior
from retaug.readers.base import UNSTEERED
from retaug.retrieval.ngrams import learn_ngrams
from retaug.store.cards import readable_cards
from retaug.tasks import REVIEWS
from retaug.training import runs
from retaug.training import sentences as second_stage
from retaug.training.preparation import Setup, prepare

WORDS = Opinions({"awful"}, {"awful", "superb"})
GERMAN = "Dieser Film war eine Katastrophe. Die Handlung ist langweilig, die Musik ist schlecht."


@pytest.fixture(scope="module")
def best():
    return retaug.load("imdb/best")


def review(text, *label, film=None):
    return Example(text_id(text), text, label, film)


def of_length(tokens):
    return " ".join(("a dull story that drags and never ends well " * 9).split()[:tokens])


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("This movie is good.", "positive"),
        ("This movie is not good.", "negative"),
        ("It was boring.", "negative"),
        ("It wasn't boring at all.", "positive"),
        ("not bad", "positive"),
        ("I can't recommend it.", "negative"),
    ],
)
def test_a_negation_turns_the_label(best, text, label):
    assert best.explain(text).output == label


def test_the_neighbors_do_not_undo_negations(best):
    forms = ("This movie is not {}.", "It's far from {}.", "The acting is never {}.")
    labels = {"good": "negative", "funny": "negative", "bad": "positive", "dull": "positive"}
    for form, (word, label) in product(forms, labels.items()):
        explanation = best.explain(form.format(word))
        assert explanation.output == best.explain(explanation, neighbor="none").output == label


def test_a_line_retrieves_sentences_and_a_longer_text_reviews(best):
    short, long = (best.explain(of_length(n)).given.neighbors for n in (50, 51))
    assert not any("-" in neighbor.id for neighbor in long)
    for entry in best.examples([neighbor.id for neighbor in short]):
        assert len(entry.text.split()) <= 16
        assert entry.text in best.example(entry.id.partition("-")[0]).text


def test_every_sentence_of_the_memory_can_be_shown_and_none_has_a_tests_form(best):
    ids = [name for name in best.memory.ids if "-" in name]
    texts = [entry.text for entry in best.examples(ids)]
    assert [*map(text_id, texts)] == list(best.memory.contents[-len(ids) :])
    assert not any(map(has_a_form, texts))
    assert all(has_a_form(case.text) for case in cases() if case.test != "A typo")


def test_short_and_long_texts_in_one_batch_get_the_answers_they_get_alone(best):
    alone = [best.explain(of_length(n)) for n in (51, 3, 50, 70)]
    together = alone[0].reader.generate(
        [one.encoded for one in alone], [one.context for one in alone], UNSTEERED
    )
    for one, other in zip(alone, together, strict=True):
        assert other.probabilities == pytest.approx(one.probabilities, abs=1e-5)


def test_a_withheld_text_leaves_the_answer_to_the_neighbors(best):
    for label in best.labels:
        explanation = best.explain(of_length(70), target=[label] * 8)
        contexts = [explanation.context.keeping(range(n), withheld=True) for n in (0, 8)]
        nothing, eight = np.exp(
            explanation.reader.score(explanation.encoded, contexts, [label], UNSTEERED)
        )
        assert 0.3 < nothing < 0.7 and eight > 0.8


def test_edits_reach_both_parts_of_the_memory(best):
    for text in ("The popcorn was stale.", of_length(60)):
        nearest = best.explain(text).neighbors[0].id
        edited = best.remove_example(nearest).add_example(text, "positive")
        found = edited.explain(text).neighbors
        assert found[0].id.startswith("added-") and found[0].distance < 0.01
        assert nearest not in [neighbor.id for neighbor in found]


@pytest.mark.parametrize(
    "text", [GERMAN, "Der Film ist nicht gut.", "Этот фильм ужасен", "बहुत खराब फिल्म", "qwzx vbnmk"]
)
def test_a_text_of_unknown_words_gets_no_label(best, text):
    explanation = best.explain(text)
    assert "words are unknown to imdb/best" in explanation.to_dict()["refusal"]
    assert explanation.probabilities == {"negative": 0.5, "positive": 0.5}


@pytest.mark.parametrize(
    "text",
    [
        "Timothée Chalamet and Zendaya are superb in Dune",
        "Oppenheimer sucks",
        "10/10",
        "Loved it 😍😍😍 https://example.com/a",
    ],
)
def test_new_names_and_numbers_are_no_reason_to_refuse(best, text):
    assert best.explain(text).refusal is None


def test_sentences_come_from_no_test_review_and_have_no_tests_form():
    train = review(
        "Mr. Lee is superb.\nIt is not awful. Superb, but long. He left. Not me!", "positive"
    )
    test = review("Simply awful.", "negative")
    unlabelled = [test.input, "What a superb comedy. Awful acting."]
    dataset = Dataset("", [train], [], [test], task="label", unlabelled=unlabelled)
    found = sentences.chosen(dataset, WORDS)
    assert {one.text: one.kind for one in found} == {
        "Mr. Lee is superb.": "plain",
        "It is not awful.": "denied blame",
        "Superb, but long.": "turn",
        "Not me!": "negated",
        "Awful acting.": "plain",
    }
    shown = WithSentences({train.id: train})
    assert all(shown.get(one.id).input == one.text for one in found if one.review == train)
    assert shown.get(f"{train.id}-9") is shown.get(f"{train.id}-x") is None


def test_a_missed_negation_is_left_out_only_if_the_review_disagrees():
    source = review("Any.")
    missed = Sentence("", "I can't recommend it.", "negated", source, 0.99)
    blamed = Sentence("", "Not awful.", "denied blame", source, 0.01)
    plain = Sentence("", "Superb.", "plain", source, 0.99)
    assert sentences.trusted([missed, blamed, plain], {source.id: False}) == [blamed, plain]
    assert sentences.trusted([missed, blamed, plain], {source.id: True}) == [missed, plain]


def test_a_rewritten_sentence_has_the_opposite_label_exactly_if_it_is_negated():
    sure = [Sentence("", t, "plain", review(t), 0.01) for t in ("It was very awful.", "Awful.")]
    assert not denied([sure[0]._replace(positive=0.4)], WORDS)
    found = {(one.text, round(one.positive, 2)) for one in denied(sure * 2000, WORDS)}
    assert len(found) == len(dict(found))  # no text has both labels
    praise = "It wasn't awful.|Not awful.|It was anything but awful.|Not once was it awful."
    blame = "It was nothing but awful.|All of it was awful.|I would call it awful."
    for texts, positive in ((f"{praise}|I can't call it awful.", 0.99), (blame, 0.01)):
        assert {(text, positive) for text in texts.split("|")} < found
    negation = re.compile(
        r"n't|\b(?:not|cannot|no|none|nobody|nowhere|never|hardly|scarcely|few"
        r"|nothing in|far from|anything but|less than)\b"
    )
    for text, positive in found:
        negated = len(negation.findall(text.lower())) % 2  # "never less than" affirms
        assert positive == (0.99 if negated else 0.01), text


def test_a_negated_word_is_another_ngram_until_the_clause_ends():
    texts = ["dull", "not dull", "not long, dull"]
    plain, marked = (learn_ngrams(texts * 3, kind, 1)[1] for kind in ("trigrams", "negation"))
    assert (plain @ plain.T).toarray()[0, :3] == pytest.approx([1, 3**-0.5, 9**-0.5])
    assert (marked @ marked.T).toarray()[0, :3] == pytest.approx([1, 0, 9**-0.5])


def test_a_constant_answer_fails_half_of_the_labelled_cases_and_no_invariance():
    answers = {text: "positive" for case in cases() for text in (case.text, case.like)}
    assert list(behavior.Behavior(answers).passed.values()) == [0.5] * 4 + [1, 1]
    typo = cases()[-1]
    assert sorted(typo.text) == sorted(typo.like) and typo.text != typo.like
    changed = behavior.Behavior(answers | {typo.text: "negative"})
    assert changed.failures("A typo") == [(typo, "negative")]


def test_each_review_model_gives_its_stored_behavior():
    cards = [card for card in readable_cards().values() if card.data.source == "imdb"]
    assert len(cards) == 10
    for card in cards:
        assert (card.folder / "behavior.json").is_file()
        assert behavior.behavior_of(card) == retaug.load(card.name).behavior(), card.name
    assert list(behavior.behavior_of(cards[0]).passed) == list(TESTS)
    with pytest.raises(RetaugError, match="need the labels negative and positive"):
        retaug.load("pmnist/baseline").behavior()


def test_both_stages_train_and_each_lstm_learns_its_own_texts(monkeypatch):
    """This teacher contradicts the reviews' labels, so an answer tells which LSTM gave it."""
    things = ("plot", "cast", "music", "ending", "script", "pace", "hero", "camera")
    reviews = [
        review(
            f"The {a} is {word}. The {b} is {word}. {f'and the {word} {a} ' * 11}",
            label,
            film=a + b,
        )
        for a, b in product(things, things)
        for word, label in (("superb", "positive"), ("awful", "negative"))
    ]
    splits = reviews[:112], reviews[112:120], reviews[120:]
    dataset = Dataset("imdb", *splits, task="label", has_labels=True)
    splits[1].append(review("A superb villain. An awful villain.", "positive", film="other"))
    monkeypatch.setattr(
        imdb, "training_examples", lambda: WithSentences({e.id: e for e in reviews})
    )
    monkeypatch.setattr(
        second_stage, "teacher", lambda texts: np.array(["awful" in t for t in texts], float)
    )
    monkeypatch.setattr("retaug.training.sentences.denied", lambda found, words: [*found] * 20)
    monkeypatch.setitem(second_stage.SECOND_STAGE, "batch", 16)
    variant = REVIEWS.variant("best", "imdb")
    small = replace(variant, network=replace(variant.network, width=16))
    monkeypatch.setitem(REVIEWS.dataset_variants["imdb"], "best", small)
    card = runs.trained_weights(
        dataset, prepare(dataset, Setup(), small), runs.Run("best", epochs=2)
    )
    assert (len(card.history), len(card.sentence_history)) == (2, 6)
    model = retaug.Model.of(card)
    assert model.explain(reviews[-2].input).output == "positive"
    assert model.explain("The music is superb!").output == "negative"
    assert len(model.memory) == 112 + 16

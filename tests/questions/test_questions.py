"""Questions, with a reader that can be worked by hand, tiny transformers, and the default once."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import retaug
from retaug import Answer, RetaugError
from retaug.evaluation.metrics import answer_f1
from retaug.pretrained import transformer
from retaug.pretrained.transformer import Pretrained
from retaug.questions import documents_sample, stored_answers
from retaug.questions.logs import Logged
from retaug.questions.reader import gains
from retaug.questions.verdicts import summary
from tests.pretrained import tiny

WHEN = "When was the mill built?"
MILL, INN, POND = "The mill is old. It was built in 1850.", "The inn has beds.", "Ducks swim here."


class Copier:
    """A word has 0.81 if a passage holds it, and else 0.01. It writes the first number."""

    def answer(self, source, examples, words):
        known = [word.strip(".") for example in examples for word in example.text.split()]
        words = words or [next(filter(str.isdigit, known), "never")]
        return Answer(words, [0.81 if word.strip(".") in known else 0.01 for word in words])


@pytest.fixture
def model():
    return retaug.answerer([MILL, INN, POND], Copier())


def test_an_answer_is_owed_to_its_passage_and_within_it_to_its_sentence(model):
    explanation = model.explain(WHEN)
    sources, verdict = model.sources(explanation), model.verdict(explanation)
    assert explanation.output == "1850" and sources.subsets == 8 and sources.errors is None
    assert [*sources.prior, *sources.values[0]] == pytest.approx([0.01, 0, 0.8, 0, 0], abs=1e-6)
    assert [(one.origin, one.used) for one in verdict.passages][:1] == [("text 1", True)]
    assert explanation.tokens[0].support == pytest.approx(np.log(81))
    assert verdict.status == "supported" and not verdict.unsupported
    found = model.sentence_effects(explanation, verdict.passages[0].id)
    assert {MILL[slice(*span)]: round(value, 6) for span, (value,) in found} == {
        "The mill is old.": 0,
        "It was built in 1850.": 0.8,
    }


def test_passages_that_repeat_each_other_share_the_credit_in_the_order_given():
    model = retaug.answerer(reader=Copier())
    explanation = model.explain(WHEN, passages=[INN, MILL, POND, MILL], answer="In 1850 by Tom.")
    verdict = model.verdict(explanation)
    assert [one.text for one in verdict.passages] == [INN, MILL, POND, MILL]
    assert [one.effect for one in verdict.passages] == pytest.approx([0, 0.1, 0, 0.1], abs=1e-6)
    assert [one.id for one in explanation.neighbors] == [one.id for one in verdict.passages]
    assert verdict.unsupported == ["Tom."] and verdict.given
    assert model.sources(explanation).errors is None


def test_four_passages_that_all_hold_the_answer_share_it_and_only_the_first_adds_anything():
    model = retaug.answerer(reader=Copier())
    passages = model.verdict(model.explain(WHEN, passages=[MILL] * 4)).passages
    assert [passage.effect for passage in passages] == pytest.approx([0.2] * 4, abs=1e-6)
    assert [passage.adds for passage in passages] == [True, False, False, False]


def test_a_word_that_follows_from_another_gains_as_much_but_not_past_a_full_stop():
    words = ["the", "mill", "Ada", "Penrose.", "Paris"]
    found = gains(words, WHEN, np.log([1, 1, 0.9, 0.9, 0.9]), np.log([1, 1, 0.009, 0.9, 0.9]))
    assert found[:2] == [None, None] and found[2:] == pytest.approx([np.log(100)] * 2 + [0])


def test_a_log_is_summed_up_by_status_and_by_rank(model):
    rows = [
        Logged("1", WHEN, (INN, MILL), None, ("Never", "in 1850")),
        Logged("2", WHEN, (MILL,), "1850 Tom", ("1850 Tom",)),
        Logged("3", WHEN, (INN, POND, ""), "1850"),
        Logged("4", WHEN, ()),
        Logged("5", WHEN, (MILL,), "I don't know."),
        Logged("6", WHEN, (MILL,), ""),
    ]
    verdicts = [model.judge(row) for row in rows]
    summed = summary(verdicts)
    assert summed.statuses == {"supported": 1, "unsupported": 3, "declined": 1, "no claim": 1}
    assert summed.on_no_passage == 2 and verdicts[5].output == ""
    assert summed.ranks == [(1, 1, 3), (2, 1, 2), (3, 0, 1)]
    assert summed.f1 == pytest.approx((2 / 3 + 1) / 2)


def test_passages_are_a_memory_that_is_edited_saved_and_may_be_empty(model, tmp_path):
    mill = model.explain(WHEN).neighbors[0].id
    edited = model.relabel_example(mill, MILL.replace("1850", "1902"))
    assert edited.explain(WHEN).output == "1902" and model.explain(WHEN).output == "1850"
    assert edited.example(mill).origin == "text 1, edited"
    assert model.relabel_example(mill, "Rain.").explain("Rain?").neighbors[0].id == mill
    edited.save_edits("later")
    retaug.save_memory("town", [MILL, INN, POND], passages=True)
    assert retaug.answerer("town", Copier()).load_edits("later").explain(WHEN).output == "1902"

    empty = retaug.answerer(reader=Copier())
    assert empty.explain(WHEN).tokens[0].doubtful
    one = empty.add_example(MILL)
    assert one.explain(WHEN).output == one.explain(MILL).output == "1850"
    assert one.remove_example(one.memory.ids[0]).explain(WHEN).output == "never"
    assert "1850" in retaug.plots.to_html(one.explain(WHEN), one)

    (path := tmp_path / "asked.csv").write_text(f"question,reference\n{WHEN},1850\nWho?,Ann\n")
    found = retaug.experiment(model, path, neighbors=[])
    assert found.by_neighbors == {0: {"answer_f1": 0}, 4: {"answer_f1": 0.5}}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"passages": MILL}, "a list of texts"),
        ({"answer": " "}, "no words"),
        ({"target": "x"}, "pass passages"),
    ],
)
def test_a_wrong_option_is_named(model, options, reason):
    with pytest.raises(RetaugError, match=reason):
        model.explain(WHEN, **options)


def test_f1_is_squads():
    assert answer_f1("The Denver Broncos!", ["Broncos", "Carolina"]) == pytest.approx(2 / 3)


def test_the_stored_answers_are_the_default_readers():
    stored = stored_answers.over_samples()
    question = documents_sample.QUESTIONS[0]
    model = retaug.answerer([one.input for one in documents_sample.PASSAGES])
    found, kept = model.explain(question), stored.explain(question)
    assert found.output == kept.output == "Ada Penrose" and found.context.ids == kept.context.ids
    assert [t.support for t in found.tokens] == pytest.approx(
        [t.support for t in kept.tokens], 1e-3
    )
    with pytest.raises(RetaugError, match="cannot read the script of passage 2"):
        model.explain(question, passages=[MILL, "灯台は一八七四年に建てられた。"])


@pytest.mark.parametrize(
    ("passages", "reason"),
    [(["a" * 19_000_000], "1,000,000 characters at most"), ([MILL] * 101, "100 passages at most")],
)
def test_too_much_to_read_is_refused_before_it_is_encoded(model, monkeypatch, passages, reason):
    monkeypatch.setattr("retaug.retrieval.encoders.TextEncoder.encode", None)
    with pytest.raises(RetaugError, match=reason):
        model.explain(WHEN, passages=passages)


def test_a_model_must_fit_into_the_gpu_that_it_goes_to(tmp_path, monkeypatch):
    folder = tiny.saved(tmp_path)
    monkeypatch.setattr(transformer, "device", lambda: torch.device("cuda"))
    gpu = SimpleNamespace(total_memory=1000)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: gpu)
    with pytest.raises(RetaugError, match="the GPU has"):
        Pretrained(folder)
    gpu.total_memory = 10**9
    assert Pretrained(folder).name == folder

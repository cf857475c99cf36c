"""The measurements on RAGTruth and XQuAD: on files that can be worked by hand, and as stored."""

import json
import lzma

import pytest

import retaug
from retaug.questions import claims, ragtruth, results, xquad
from retaug.questions.results import Judged
from retaug.questions.task import LEAST_GAIN, QUESTIONS
from retaug.store.arrays import load_json
from tests.questions.test_questions import INN, MILL, WHEN, Copier


@pytest.fixture
def packed(tmp_path, monkeypatch):
    """Writes a file of the data folder."""
    monkeypatch.setenv("RETAUG_DATA", str(tmp_path))

    def write(name, text):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(lzma.compress(text.encode()))

    return write


def test_ragtruth_is_split_by_question_and_judged_as_a_log_is(packed, tmp_path):
    answers = {
        "It was built in 1850.": [],
        "I don\N{RIGHT SINGLE QUOTATION MARK}t know.": [],
        "It was built by Tom Blake in 1902.": [[16, 33, "baseless"]],
        "The mill is old.": [[0, 16, "conflict"]],  # which the judge misses
    }
    row = {"user_input": WHEN, "retrieved_contexts": [MILL]}
    lines = [
        json.dumps(row | {"group": group, "response": answer, "spans": spans})
        for answer, spans in answers.items()
        for group in (7, 3)
    ]
    packed(ragtruth.FILE, "\n".join(lines))
    model = retaug.answerer(reader=Copier())
    (out := tmp_path / "out.json").write_text('{"format": 2, "rows": {"test": [{}]}}')  # not ours
    stored = ragtruth.reproduce(model, out)

    test = stored["rows"]["test"]
    assert {row["group"] for row in stored["rows"]["validation"]} == {3}
    assert [(row["group"], row["new_words"]) for row in test] == [(7, 0), (7, 0), (7, 3), (7, 0)]
    logged = [answer.logged for answer in ragtruth.read(tmp_path / ragtruth.FILE)["test"]]
    assert [row["support"] for row in test] == [model.judge(row).support for row in logged]
    by_claims, by_words = results.ragtruth_table(stored).rows
    assert [cell[:4] for cell in by_claims.values()][1:] == ["0.50", "0.00", "0.88"]
    assert [cell[:4] for cell in by_words.values()][1:] == ["0.50", "0.00", "0.75"]


def test_xquad_marks_the_right_answer_only_without_its_paragraph(packed, tmp_path):
    class Attending(Copier):
        def answer(self, source, examples, words):
            answer = super().answer(source, examples, words)
            attention = [[0] + [example.text == INN for example in examples]] * len(answer.words)
            return retaug.Answer(answer.words, answer.probabilities, attention)

    asked = [{"id": name, "question": WHEN, "answers": [{"text": "1850"}]} for name in "ab"]
    article = {"paragraphs": [{"context": MILL, "qas": asked}, {"context": INN, "qas": []}]}
    packed(xquad.FILE, json.dumps({"data": [article, article]}))
    model = retaug.answerer(reader=Attending())
    rows = xquad.reproduce(model, tmp_path / "out.json", {"validation": 1, "test": 1})["rows"]
    assert rows["validation"][0]["gain"] == pytest.approx({"with": 4.39, "without": 0}, abs=0.01)
    (row,) = rows["test"]
    assert (row["f1"]["0"], row["f1"]["4"]) == (0, 1)
    assert row["marked"] == {"with": False, "without": True}
    assert row["first"] == {"effect": True, "attention": False, "similarity": True}


def test_the_stored_results_are_of_the_numbers_in_use_which_validation_chose():
    short = load_json(results.XQUAD)
    assert short["least_gain"] == xquad.best_threshold(short["rows"]["validation"]) == LEAST_GAIN

    long = load_json(results.RAGTRUTH)
    assert long["reader"] == short["reader"] == QUESTIONS.default_model
    assert long["new_words"] == claims.NEW_WORDS
    assert long["benefit_of_doubt"] == claims.BENEFIT_OF_DOUBT
    judged = Judged.by_claims(long["rows"]["validation"])
    stricter = judged._replace(suspicion=judged.suspicion + 0.1)
    assert judged.false_alarms() <= results.FALSE_ALARMS < stricter.false_alarms()

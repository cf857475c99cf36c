import json
from urllib.parse import urlencode

import pytest

import retaug
from retaug.common import hub
from retaug.questions import documents_sample, stored_answers
from retaug.ui import external_models, live
from tests.questions.test_questions import INN, MILL, POND, WHEN, Copier


@pytest.fixture
def copier(monkeypatch):
    """In the default reader's place."""

    model = stored_answers.over_samples(Copier())
    monkeypatch.setattr(external_models, "_over_samples", lambda: model)


def test_the_samples_need_no_download_and_anything_else_says_its_size(app, monkeypatch):
    monkeypatch.setattr(hub, "is_here", lambda name: name != hub.ANSWERER)
    stored_answers._downloaded.cache_clear()
    tab = app("questions", owner=False).sees("a download of 990 MB")
    assert tab.answer == "Ada Penrose"
    tab.click("Measure the sentences of the passages that it used")
    sentences = [one for card in tab.view["cards"] for one in card["sentences"]]
    assert "Ada Penrose" in max(sentences, key=lambda one: one["values"][0])["text"]
    for question in documents_sample.QUESTIONS[1:]:
        assert tab.click(question).view and not tab.texts("[role=alert]")
    tab.click("An answer from elsewhere").sees("as a stand-in")
    marked = [word["text"] for word in tab.view["answers"][0]["words"] if word["doubtful"]]
    assert "Thomas" in marked and "1874" not in marked and not tab.texts("[role=alert]")
    tab.type("The question", "Why?").sees("download the reader first")


def test_pasted_passages_are_asked_edited_and_browsed(app, copier):
    tab = app("questions").type("Or paste a text", MILL).click("Ask about these")
    assert tab.sees("Type a question").type("Question", WHEN).answer == "1850"
    tab.type("Its text", "Built in 1902.").click("Use this text").sees("its answer is: 1850")
    assert tab.answer == tab.reload().answer == "1902"
    assert tab.click("Undo the last edit").answer == "1850"
    assert [box.value for box in tab.test.text_area if box.label == "Its text"] == [MILL]
    assert tab.click("Remove this passage").answer == "never"
    assert tab.type("A new passage", "It dates from 1777.").click("Add it").answer == "1777"
    assert tab.click("Browse the passages").sees("It dates from 1777").page == "neighbors"
    app("neighbors?dataset=question-answering").sees("Ada Penrose")


def test_a_log_lists_the_least_supported_first_and_opens_it(app, copier):
    rows = [
        {"question": WHEN, "contexts": [INN, MILL], "answer": said} for said in ("1850", "1066")
    ]
    tab = app("questions?view=log").upload("log.jsonl", "\n".join(map(json.dumps, rows)).encode())
    tab.click("Judge them").sees("resting on no passage: 1").sees("faithful ones by mistake")
    assert [row["output"] for row in tab.table(-2)] == ["1066", "1850"] and tab.answer == "1066"
    assert tab.view["answers"][0]["judgement"]["headline"] == "This answer rests on no passage."
    assert tab.choose("Open an answer", "line 1").answer == tab.reload().answer == "1850"


def test_more_documents_join_or_replace_the_first_and_edits_stay_with_their_own(app, copier):
    def read(tab):
        return {card["texts"][0] for card in tab.view["cards"] if card["place"] is not None}

    tab = app("questions").upload("inn.txt", INN.encode()).click("Ask about these")
    tab.type("Question", WHEN).type("A new passage", "It dates from 1777.").click("Add it")
    tab.upload("mill.txt", MILL.encode()).click("Add to my documents")
    assert read(tab) == {INN, MILL, "It dates from 1777."}
    tab.type("Or paste a text", POND).click("Replace my documents")
    assert read(tab) == {POND}


def test_a_dropped_passage_stays_dropped_when_another_is_added_or_that_is_undone(app, copier):
    def dropped(tab):
        return [card["id"] for card in tab.view["cards"] if card["usual"] and card["place"] is None]

    first, *others = [card["id"] for card in app("questions").view["cards"] if card["usual"]]
    tab = app("questions?" + urlencode({"swap": "chosen", "neighbor": "\n".join(others)}))
    tab.type("A new passage", "The first keeper of the lighthouse came in 1777.").click("Add it")
    assert tab.answer == "1777" and dropped(tab) == [first]
    assert dropped(tab.click("Undo the last edit")) == [first]


def test_an_uploaded_table_is_read_with_all_its_columns_and_a_web_page_without_tags(app, copier):
    table = b"name,price,description\nRye,4,A dark loaf with seeds.\nBun,1,A small and sweet one."
    tab = app("questions").upload("loaves.csv", table).click("Ask about these")
    tab.upload("mill.html", f"<h1>Mill</h1><p>{MILL}".encode()).click("Add to my documents")
    read = {card["texts"][0] for card in tab.type("Question", WHEN).view["cards"]}
    assert {"name: Rye; price: 4; description: A dark loaf with seeds.", f"Mill:\n{MILL}"} < read


def test_a_citation_stays_in_the_row_of_its_sentence(app, copier):
    answer = "It was lit in 1874 (Source: guide.pdf). 1. Dogs travel free [3]."
    tab = app("questions?view=elsewhere").type(
        "Your system's answer", answer.replace(" 1.", "\n1.")
    )
    rows = tab.view["answers"][0]["judgement"]["sentences"]
    assert [answer.split()[row["end"] - 1] for row in rows] == ["guide.pdf).", "[3]."]


def test_results_has_what_was_measured(app):
    tab = app("results?dataset=question-answering").sees("may have met these questions")
    assert tab.table(0)[1]["Judge"].startswith("Counting new words")
    assert tab.table(1)[0]["Measure"] == "F1 with no passage"


def test_a_long_answer_is_measured_anew_when_only_its_passage_changes():
    model = retaug.answerer(reader=Copier())
    answer = "unlikely " * 40 + "1850"  # whose probability is 0 at 32 bits

    def name(passage, question=WHEN):
        explanation = model.explain(question, passages=[passage], answer=answer)
        return live._fingerprint(model, explanation)

    opening = "The mill is old. " * 100  # all that the encoder reads
    assert name(opening + "1850") == name(opening + "1850") != name(opening + "1902")
    assert name(MILL) != name(MILL, WHEN.lower())

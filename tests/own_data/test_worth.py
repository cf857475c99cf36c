"""The audit by test cases: blame, mend and prove."""

import csv
import io
import math

import numpy as np
import pytest

import retaug
from retaug import Answer, RetaugError
from retaug.common import hub
from retaug.edits import MAX_EDITS, Edit
from retaug.own_data import SAMPLE_CASES, SAMPLE_ENTRIES
from retaug.own_data.trial import with_truth
from retaug.own_data.vote import worth_to_entries
from tests.cli.conftest import run  # noqa: F401
from tests.made_up import topic_rows, write_table

TOWNS = {"Arden": "1801", "Brill": "1822", "Corve": "1843"}
PASSAGES = [f"The town of {town} was founded in {year}." for town, year in TOWNS.items()]
FALSE = "The town of Arden was founded in 1999."
QUESTIONS = [
    (question.format(town), year)
    for town, year in TOWNS.items()
    for question in ("When was {} founded?", "In which year did {} begin?")
]


class YearReader:
    """A year's probability is its share of the passages on the town. A tie goes to the later."""

    def __init__(self, patience=math.inf):
        self.asked = 0
        self.patience = patience

    def answer(self, source, examples, words):
        self.asked += 1
        if self.asked > self.patience:
            raise KeyboardInterrupt
        years = [e.text[-5:-1] for e in examples if e.text.split()[3] in source]
        words = words or [max(years, default="unknown")]
        return Answer(words, [years.count(word) / max(len(years), 1) for word in words])


@pytest.fixture
def questions(tmp_path):
    return write_table(tmp_path / "questions.csv", QUESTIONS, ("question", "reference"))


def test_the_vote_weighs_each_neighbor_by_its_cosine():
    model = retaug.load("vote").with_memory(topic_rows(30))
    explanation = model.explain("a goal in the rain")
    weights = dict.fromkeys(model.labels, 0.0)
    for neighbor in explanation.given.neighbors:
        weights[neighbor.label] += math.exp((1 - neighbor.distance**2 / 2) / 0.05)
    shares = {label: weight / sum(weights.values()) for label, weight in weights.items()}
    assert len(explanation.context) == 8 and 0.5 < max(shares.values()) < 0.99
    assert explanation.probabilities == pytest.approx(shares, abs=0.01)
    sources = model.sources(explanation)
    assert (sources.prior[0], sources.values[0, 0]) == pytest.approx((1 / 3, 0), abs=1e-6)
    assert model.explain(explanation, target="cooking").output == "cooking"


def test_an_entrys_worth_to_the_others_is_what_the_sources_of_their_labels_sum_to():
    model = retaug.load("vote").with_memory([*topic_rows(15), ("a goal at the match", "cooking")])
    entries = list(model.examples(model.memory.ids))
    expected = dict.fromkeys(model.memory.ids, 0.0)
    for entry in entries[1:]:
        sources = model.sources(with_truth(model, model.encode(entry.text), entry.label))
        for name, value in zip(sources.names[1:], sources.values[0, 1:], strict=True):
            expected[name] += value
    worth = worth_to_entries(model, without={entries[0].id})
    assert worth == pytest.approx(expected, abs=0.02)
    assert min(worth, key=worth.get) == entries[-1].id


def test_a_false_passage_has_the_worth_that_is_worked_by_hand(questions):
    model = retaug.answerer(reader=YearReader())
    audited = retaug.audit([*PASSAGES, FALSE], test=questions, model=model)
    # In each of two cases it adds nothing before the true passage, and takes a half after it.
    worths = {entry.text: entry.worth for entry in audited.entries}
    assert worths == pytest.approx(dict(zip([*PASSAGES, FALSE], [1.5, 2, 2, -0.5], strict=True)))
    worst = audited.entries[0]
    assert [(case.truth, case.output) for case in worst.broke] == [("1801", "1999")] * 2
    assert audited.explain(worst.broke[0]).output == "1801"
    assert audited.mended.explain("When was Arden founded?").output == "1801"
    proof = audited.proof
    assert (proof.before, proof.after, len(proof.fixed)) == (pytest.approx(4 / 6), 1, 2)
    assert proof.verdict == "too few cases"
    (row,) = csv.DictReader(io.StringIO(audited.cleaned().decode("utf-8-sig")))
    assert (row["where"], row["passage"]) == ("text 4", FALSE)


def test_a_case_cannot_prove_the_removal_that_it_alone_chose(tmp_path):
    """Nor can its copy. The same removal, made by hand, is labelled so."""
    rows = [QUESTIONS[0], QUESTIONS[0], *QUESTIONS[2:]]
    questions = write_table(tmp_path / "questions.csv", rows, ("question", "reference"))
    model = retaug.answerer(reader=YearReader())
    audited = retaug.audit([*PASSAGES, FALSE], test=questions, model=model)
    assert [entry.text for entry in audited.entries if entry.remove] == [FALSE]
    assert audited.proof.after == audited.proof.before and not audited.proof.fixed
    by_hand = audited.prove(
        [Edit("relabel", audited.entries[0].id, "The town of Arden began in 1801.")]
    )
    assert (by_hand.verdict, len(by_hand.fixed)) == ("chosen by hand", 2)


def test_a_language_models_run_goes_on_where_it_stopped(questions, monkeypatch):
    def audit(reader):
        model = retaug.answerer(reader=reader, name="hf:years")
        return retaug.audit([*PASSAGES, FALSE], test=questions, model=model)

    monkeypatch.setattr(hub, "version", lambda name: "1")
    with pytest.raises(KeyboardInterrupt):
        audit(YearReader(patience=60))
    resumed = audit(rest := YearReader())
    monkeypatch.setattr(hub, "version", lambda name: "2")
    assert audit(whole := YearReader()).entries == resumed.entries
    assert 0 < rest.asked < whole.asked - 30


def test_the_command_writes_the_table_back_and_its_edits_serve_compare(run, tmp_path):  # noqa: F811
    audit = ("audit", SAMPLE_ENTRIES, "--test", SAMPLE_CASES, "--cleaned", tmp_path / "clean.csv")
    code, lines, _ = run(*audit, "--save-edits", "mended", "--json")
    *entries, proof, doubt_proof = lines
    assert code == 0 and proof["proof"]["verdict"] == "better"
    assert proof["proof"]["after"] > doubt_proof["proof"]["after"] > proof["proof"]["before"]
    with (tmp_path / "clean.csv").open(encoding="utf-8-sig") as file:
        kept = [row["message"] for row in csv.DictReader(file)]
    assert len(kept) == 100 - len(entries) and not {entry["text"] for entry in entries} & {*kept}
    assert "exists already" in run(*audit)[2][-1]

    given = ("vote", "--memory", SAMPLE_ENTRIES, "--data", SAMPLE_CASES, "--edits", "mended")
    (comparison,) = run("compare", *given, "--metric", "accuracy", "--json")[1]
    cleaned = retaug.load("vote").with_memory(tmp_path / "clean.csv")
    after = retaug.evaluate(cleaned, data=SAMPLE_CASES)["accuracy"]
    assert comparison["difference"]["value"] == pytest.approx(after - proof["proof"]["before"])
    assert run("evaluate", *given, "--json")[1][0]["metrics"]["accuracy"] == after


def test_an_encoding_holds_for_the_memory_too(run, tmp_path):  # noqa: F811
    table = tmp_path / "entries.csv"
    table.write_text("text;label\nThe lamp is out;Électricité\nThe tap drips;Eau\n", "cp1252")
    given = ("--model", "vote", "--memory", table, "--encoding", "cp1252", "--json")
    assert run("classify", "no lamp works", *given)[1][0]["output"] == "Électricité"


def test_a_table_that_names_its_test_rows_keeps_them_out_of_the_memory(tmp_path):
    rows = [(*row, "test" if n < 9 else "train") for n, row in enumerate(topic_rows(30))]
    table = write_table(tmp_path / "t.csv", rows, ("text", "label", "split"))
    audited = retaug.audit(table, test=table)
    assert (len(audited.entries), len(audited.cases)) == (21, 9)
    assert audited.cleaned().count(b'"test"') == 9
    with pytest.raises(RetaugError, match="reads no neighbor"):
        retaug.audit([("good", "positive"), ("bad", "negative")], test=table, model="imdb/baseline")


def test_columns_named_as_for_questions_hold_labels_if_the_answers_repeat(tmp_path):
    columns = "input", "expected"
    table = write_table(tmp_path / "table.csv", topic_rows(30), columns)
    cases = write_table(tmp_path / "cases.csv", topic_rows(6, seed=5), columns)
    assert retaug.audit(table, test=cases).model.labels == ["cooking", "sport", "weather"]


def test_any_number_of_entries_can_be_removed():
    model = retaug.load("vote")
    edits = [Edit("remove", name) for name in model.memory.ids[: MAX_EDITS + 1]]
    assert not np.isin([edit.id for edit in edits], model.with_edits(edits).memory.ids).any()

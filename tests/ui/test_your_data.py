"""Your data: from a table to its audit, its study, a test of a model and a scored batch."""

import csv
import gzip
import io
import json
import shutil
import zipfile
from pathlib import Path

import openpyxl
import pytest
from PIL import Image

import retaug
from retaug.analysis import projections
from retaug.common import hub
from retaug.common.files import workspace
from retaug.own_data import jobs
from retaug.questions import stored_answers
from retaug.store.collections import collections
from retaug.ui import external_models, show
from tests.made_up import topic_rows, write_table
from tests.own_data.test_worth import FALSE, PASSAGES, QUESTIONS, YearReader

LABELS = {"cooking": "<b>*food*</b>", "sport": "=sport()", "weather": ":red[sky] $1 $2 #000001"}
TEST = "Test it, with and without retrieval"
REVIEWS = [
    *((f"A {word} film, I loved it.", "positive") for word in ("great", "superb", "fine", "warm")),
    *((f"An {word} film, I hated it.", "negative") for word in ("awful", "empty", "ugly", "inane")),
    ("A boring and terrible waste of time.", "negitive"),
    ("Wonderful, brilliant and moving. The best film ever.", "negative"),
]


def table():
    """Its examples begin in line 3. Line 93 repeats that one, and line 94 has no text."""
    rows = [(text, LABELS[label]) for text, label in topic_rows()]
    lines = [f"{text};{label}" for text, label in [*rows, rows[0], ("", "x")]]
    return "\r\n".join(["Exported messages", "Message;Class", *lines]).encode()


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def audited(tab):
    return tab.test.data_editor[0].value.to_dict("records")


def edit_first_row(tab, cells):
    """As the browser does it. AppTest has no verb for it."""
    states = tab.test._tree.get_widget_states()
    edits = {"edited_rows": {"0": cells}, "added_rows": [], "deleted_rows": []}
    states.widgets.add(id=tab.test.data_editor[0].proto.id, string_value=json.dumps(edits))
    return tab.run(states)


@pytest.fixture
def studied(tmp_path):
    """A workspace with a finished study of the dataset `topics`."""
    shutil.unpack_archive(Path(__file__).parents[1] / "released" / "format2.zip", tmp_path)


def test_the_audit_and_the_fixes_outlive_a_reading_option_a_reload_and_another_tab(app):
    def cleaned():
        text = tab.download("my-topics-cleaned.csv").decode("utf-8-sig")
        return list(csv.reader(io.StringIO(text), delimiter=";"))

    tab = app("your_data").upload("my topics.csv", table())
    tab.sees("Read 91 texts with 3 labels").sees("Skipped: 1")
    assert {row["Label"] for row in tab.table(1)} == set(LABELS.values())
    before = cleaned()
    tab.click("Audit the data").choose("Drop every", "duplicate").type("Find a row", "line 4")
    assert (audited(tab)[0]["Where"], before[3][1]) == ("line 4", "'=sport()")
    edit_first_row(tab, {"Label": LABELS["cooking"]}).sees("To drop: 1. Labelled anew: 1.")
    expected = [*before[:3], [before[3][0], LABELS["cooking"]], *before[4:92], *before[93:]]
    assert cleaned() == expected

    tab.choose("Encoding", "Western (cp1252)").sees("To drop: 1. Labelled anew: 1.")
    assert "Labelled anew" not in tab.choose("Label column", "None").text
    tab.choose("Label column", "Class")
    other = tab.new_tab("your_data").click("Use another file")
    assert "my topics.csv" not in other.upload("b.csv", table()).text
    tab.click("Your studies").click("Check your entries").reload().sees("my topics.csv")
    assert tab.sees("To drop: 1. Labelled anew: 1.") and cleaned() == expected

    found = {row["Example"] for row in audited(tab.type("Find a row", "Snow  RAIN"))}
    assert found == {text for text, _ in topic_rows() if {"rain", "snow"} <= set(text.split())}
    assert len(found) > 1


def test_the_sample_is_blamed_mended_and_proved_and_goes_on_in_edit_memory(app):
    tab = app("your_data").sees("model-written").sees("The answers get better")
    worst = audited(tab)[0]
    assert list(worst)[:2] == ["Example", "Label"] and worst["Drop"] and worst["Worth"] < -1
    assert (worst["Example"], worst["Label"]) == (
        "I forgot my password and cannot log in.",
        "payment",
    )
    assert tab.sees("The model answered “payment”").answer.startswith("account")
    dropped = {row["Example"] for row in audited(tab) if row["Drop"]}
    kept = {row["message"] for row in rows_of(tab.download("support-messages-cleaned.csv"))}
    assert len(kept) == 100 - len(dropped) and not kept & dropped
    assert "your own changes" not in tab.text

    edit_first_row(tab, {"Label": "account"}).sees("this is no proof").sees("Labelled anew: 1.")
    tab.click("Go on in Edit memory")
    assert (tab.page, tab.query["model"], tab.query["memory"]) == ("edit_memory", "vote", "yours")
    assert not tab.sees("from payment to account").texts("[role=alert]")


def test_a_table_is_checked_by_its_test_cases(app, tmp_path):
    rows = topic_rows(60)
    rows[7] = rows[7][0], "cooking"
    entries = write_table(tmp_path / "topics.csv", rows).read_bytes()
    cases = write_table(tmp_path / "cases.csv", topic_rows(30, seed=5)).read_bytes()
    tab = app("your_data").upload("topics.csv", entries).upload("cases.csv", cases, "test cases")
    assert "model-written" not in tab.click("Check the entries").reload().text
    assert [row["Where"] for row in audited(tab) if row["Drop"]] == ["line 9"]
    tab.sees("30 cases are too few to tell").click(TEST).sees("Scores on 30 examples")


def test_a_visitors_documents_are_mended_and_no_answer_is_stored(app, tmp_path, monkeypatch):
    model = retaug.answerer(reader=YearReader(), name=stored_answers.CARD.name)
    monkeypatch.setattr(external_models, "_over_samples", lambda: model)
    monkeypatch.setattr(hub, "is_here", lambda name: True)
    passages = "\n".join(["text", *PASSAGES, FALSE]).encode()
    cases = write_table(tmp_path / "q.csv", QUESTIONS, ("question", "reference")).read_bytes()
    tab = app("your_data", owner=False).upload("q.csv", cases, "test cases")
    tab.sees("Bring the documents").upload("towns.csv", passages).click("Check the entries")
    assert [row["passage"] for row in rows_of(tab.download("passages.csv"))] == [FALSE]
    assert tab.sees("The model answered “1999”").answer == "1801"
    assert not list(workspace().glob("cache/audits/*"))
    tab.click("Ask about the mended documents").type("Question", "When was Arden founded?")
    assert tab.answer == "1801"


def test_a_fix_follows_its_row_when_the_file_on_disk_is_changed(app, tmp_path):
    rows = topic_rows()
    path = write_table(tmp_path / "topics.csv", rows)
    tab = app("your_data").type("Or a file or folder on this machine", str(path))
    edit_first_row(tab.click("Audit the data").type("Find a row", "line 5"), {"Drop": True})
    write_table(path, rows[1:])
    kept = rows_of(tab.run().download("topics-cleaned.csv"))
    assert [(row["text"], row["label"]) for row in kept] == [*rows[1:3], *rows[4:]]


def test_a_memory_is_browsed_before_any_model_and_a_deleted_study_leaves_no_trace(app, monkeypatch):
    monkeypatch.setattr(projections, "umap", lambda keys: projections.pca(keys[:]))
    tab = app("your_data").upload("my topics.csv", table()).click("Only browse its memory")
    assert tab.page == "neighbors" and not tab.texts("[role=alert]")
    cards = (
        tab.choose("Label", LABELS["weather"])
        .sees("30 examples")
        .texts(".st-key-gallery-all .card")
    )
    texts = [text for text, label in topic_rows() if label == "weather"]
    assert len(cards) == 18 and all(any(text in card for text in texts) for card in cards)
    assert "stadium" not in app(tab.address, owner=False).sees("There is no dataset").text

    collection = collections()["my-topics"]
    try:
        tab.go("your_data?view=studies").sees("has no study").click("Start one").sees("Cancel")
        tab.go("edit_memory?dataset=imdb").click("A study of my-topics is running").click("Cancel")
        assert not jobs.is_running(collection)
    finally:
        jobs.cancel(collection)
    (log,) = workspace().glob("runs/study-*.log")
    log.write_text("Training my-topics/baseline")
    tab.run().sees("Stopped").sees("Resume").click("Delete its study and models")
    assert "Training" not in tab.sees("has no study").text
    assert [path.name for path in collection.folder.iterdir()] == ["shared"]
    tab.click("Delete the whole dataset").sees("No study was started")
    assert not collection.folder.exists()


def test_a_finished_study_leads_to_its_model_and_says_what_an_export_holds(app, studied):
    tab = app("your_data?view=studies&dataset=topics").sees("The export holds all your texts")
    exported = zipfile.ZipFile(io.BytesIO(tab.download("topics.zip"))).namelist()
    assert {"topics/sar-avg/weights.safetensors", "topics/shared/examples.json"} <= set(exported)
    study = retaug.study("topics")
    tab.click("See its errors, class by class").sees("Confusion")
    assert [row["Class"] for row in tab.table()] == list(LABELS)
    tab.go("your_data?view=studies&dataset=topics").click("Score a batch with it")
    assert tab.widget("Model").value == study.models[study.recommended]
    tab.upload("new.csv", b"text\nthe goal and the team\nthe snow and the rain\n")
    scored = rows_of(tab.click("Score 2 inputs").reload().download("scored.csv"))
    assert [row["output"] for row in scored] == ["sport", "weather"]


def test_a_visitor_sees_nothing_of_the_workspace_but_what_is_shared(app, studied, monkeypatch):
    tab = app("your_data", owner=False).upload("t.csv", table()).sees("Only the owner")
    assert "Run the study" not in tab.text and "on this machine" not in tab.text
    for page in ("neighbors", "edit_memory", "results", "compare"):
        assert "topics" not in tab.go(f"{page}?dataset=topics").widget("Dataset").options
    for page in ("reviews?", "your_data?view=score&"):
        tab.go(f"{page}model=topics/sar-avg").sees("There is no model")
    assert "topics" not in tab.go("your_data?view=studies&dataset=topics").text

    monkeypatch.setenv("RETAUG_SHARE", "topics/sar-avg")
    offered = tab.go("your_data?view=score").widget("Model").options
    assert [one.partition(":")[0] for one in offered if "topics" in one] == ["topics/sar-avg"]
    monkeypatch.setenv("RETAUG_SHARE", "topics")
    assert sum("topics" in one for one in tab.run().widget("Model").options) > 1
    assert "Delete" not in tab.go("your_data?view=studies&dataset=topics").text


def test_a_model_is_tested_despite_a_misspelt_label_and_a_failure_opens(app, tmp_path):
    path = write_table(tmp_path / "mine.csv", REVIEWS)
    expected = retaug.experiment("imdb/sar-avg", path)
    tab = app("your_data?model=imdb/sar-avg").upload("mine.csv", path.read_bytes(), "test cases")
    tab.click(TEST).sees("Scores on 9 examples").sees(
        "Line 10: imdb/sar-avg has no label 'negitive'"
    )

    scores = {row["Neighbors"]: row for row in rows_of(tab.download("scores.csv"))}
    title = "Accuracy" if expected.metric == "accuracy" else "Macro F1"
    value, low, high = expected.interval()
    usual = scores["The nearest, as usual"]
    assert (float(usual[title]), usual["Interval"]) == (value, f"({low:.3f} to {high:.3f})")
    assert float(scores["None"]["Against the usual"]) == expected.difference(0).value
    assert len(scores) == len(expected.answers) and all(row["Interval"] for row in scores.values())
    cases = [(row["Where"], row["Answer"]) for row in rows_of(tab.download("examples.csv"))]
    assert cases == [(case.where, case.output) for case in expected.cases]

    assert "Scores on" not in tab.choose("Model", "imdb/baseline:").text
    tab.choose("Model", "imdb/sar-avg:").sees("Scores on 9 examples")
    tab.click("Merge the misspelt labels").click(TEST).sees("Scores on 10 examples")
    tab.sees("1 in all").click("Open")
    assert (tab.page, tab.query["model"]) == ("reviews", "imdb/sar-avg")
    assert tab.answer.startswith("positive") and tab.widget("Your text").value == REVIEWS[-1][0]
    tab.go("your_data?model=imdb/sar-avg").click("Go on in Edit memory")
    assert (tab.page, tab.widget("Model").value) == ("edit_memory", "imdb/sar-avg")


def test_a_table_of_another_task_is_refused_with_a_line(tmp_path):
    path = write_table(tmp_path / "topics.csv", topic_rows(6))
    with pytest.raises(retaug.RetaugError, match="6 rows, such as 'cooking' in line 2"):
        retaug.experiment("imdb/sar-avg", path)


def test_a_refusal_names_the_control_and_an_audit_shows_the_photos(app):
    tab = app("your_data").upload("old.csv", "text,label\ncafé,a\n".encode("cp1252"))
    (refusal,) = tab.texts("[role=alert]")
    assert "“Encoding”" in refusal and "--" not in refusal

    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        for n in range(32):
            Image.new("RGB", (64, 64), (n * 8, 90, 9)).save(photo := io.BytesIO(), "PNG")
            archive.writestr(f"{n}.png", photo.getvalue())
        rows = "".join(f"{n}.png,a plain square\n" for n in range(32))
        archive.writestr("captions.csv", f"image,caption\n{rows}")
    tab.click("Use another file").upload("squares.zip", zipped.getvalue()).sees("Photo column")
    assert tab.table()[0]["Photo"].startswith("data:image/jpeg")
    assert audited(tab.click("Audit the data"))[0]["Photo"].startswith("data:image/jpeg")


def test_the_page_says_what_a_cleaned_workbook_leaves_out(app):
    book = openpyxl.Workbook()
    for row in [("text", "label"), *topic_rows()]:
        book.active.append(row)
    book.save(content := io.BytesIO())
    app("your_data").upload("t.xlsx", content.getvalue()).sees("values in place of formulas")


def test_a_message_loses_the_servers_folders(tmp_path):
    assert show.worded(f"Cannot read {tmp_path / 'in' / 'a.csv'}; see") == "Cannot read a.csv; see"


def test_a_compressed_tables_titles_are_read_and_its_guarded_cells_are_counted(app):
    rows = [f"Note {n};{text};{label};-12,5" for n, (text, label) in enumerate(topic_rows())]
    content = "\n".join(["title;body;label;change", *rows, "Last;a goal;sport;=1+1"])
    tab = app("your_data").upload("t.csv.gz", gzip.compress(content.encode("utf-16")))
    tab.sees("text from 'title' and 'body'").sees("1 cell gets an apostrophe")
    cleaned = rows_of(tab.download("t.csv-cleaned.csv").replace(b'";"', b'","'))
    assert [row["change"] for row in cleaned] == ["-12,5"] * 90 + ["'=1+1"]

import json

import pytest

import retaug
from retaug import api
from retaug.questions.model import Answerer
from tests.questions.test_questions import INN, MILL, POND, WHEN, Copier


@pytest.fixture(autouse=True)
def copier(monkeypatch):
    monkeypatch.setattr(retaug, "answerer", lambda reader: api.answerer(None, Copier()), False)


def test_a_question_is_answered_from_files(run, tmp_path):
    for name, text in {"mill.md": MILL, "inn.txt": INN}.items():
        (tmp_path / name).write_text(text)
    files = ["--passages", tmp_path / "inn.txt", "--passages", tmp_path / "mill.md"]
    code, (line,), _ = run("ask", WHEN, *files, "--sentences", "--json")
    first = line["passages"][0]
    assert (code, line["output"], first["origin"]) == (0, "1850", "mill.md, line 1")
    assert [one["effect"] for one in first["sentences"]] == pytest.approx([0, 0.8], abs=1e-6)
    _, (line,), (caveat,) = run("ask", WHEN, *files, "--answer", "1066", "--json")
    assert line["unsupported"] == ["1066"] and "stand-in" in caveat
    assert "--passages" in run("ask", WHEN)[2][0]


def test_a_log_goes_on_after_a_bad_row_and_after_a_stop(run, tmp_path, monkeypatch):
    rows = [(WHEN, [INN, MILL]), ("?", [INN]), ("Where?", [POND])]
    lines = (json.dumps({"user_input": q, "retrieved_contexts": texts}) for q, texts in rows)
    (log := tmp_path / "log.jsonl").write_text("\n".join(lines))
    asked, judge = [], Answerer.judge

    def stopping(model, row):
        asked.append(row.where)
        if len(asked) == 2:
            raise OSError("stopped")
        return judge(model, row)

    monkeypatch.setattr(Answerer, "judge", stopping)
    assert len(run("ask", "--file", log, "--json")[1]) == 1
    code, found, said = run("ask", "--file", log, "--json", "--csv", tmp_path / "out.csv")
    assert code == 1 and asked == ["line 1", "line 2", "line 2", "line 3"]
    assert [line["output"] for line in found] == ["1850", "never"]
    assert [one["effect"] for one in found[0]["passages"]] == pytest.approx([0, 0.8], abs=1e-6)
    said = "\n".join(said)
    assert "line 2: The text has no words" in said and "resting on no passage: 1" in said
    assert "faithful ones by mistake" in said and "not measured with my-model" in said
    assert "passage 2: in 1 of 1" in said and "line 3: W" in said and "line 1: W" not in said
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 3


def test_a_stopped_log_begins_again_once_the_reader_has_changed(run, tmp_path, monkeypatch):
    (folder := tmp_path / "reader").mkdir()
    (folder / "model.safetensors").write_text("weights")
    copier = api.answerer(None, Copier(), name=f"hf:{folder}")
    monkeypatch.setattr(retaug, "answerer", lambda reader: copier)
    monkeypatch.setattr("retaug.cli.ask.agree_to_download", lambda name: None)
    line = json.dumps({"user_input": WHEN, "retrieved_contexts": [MILL]})
    (log := tmp_path / "log.jsonl").write_text(f"{line}\n{line}")
    asked, judge = [], type(copier).judge

    def stopping(model, row):
        asked.append(row.where)
        if row.where == "line 2":
            raise OSError("stopped")
        return judge(model, row)

    monkeypatch.setattr(type(copier), "judge", stopping)
    run("ask", "--file", log)
    run("ask", "--file", log)
    (folder / "chat_template.jinja").write_text("{{ messages }}")
    run("ask", "--file", log)
    assert asked == ["line 1", "line 2", "line 2", "line 1", "line 2"]

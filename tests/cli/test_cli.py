import csv
import json
import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image

import retaug
from retaug import cli
from retaug.data.sets import samples
from retaug.errors import EncoderError
from retaug.retrieval import siglip
from tests.made_up import write_table

PHOTO = samples.photo_path("cat")


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["retaug", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        out, err = capsys.readouterr()
        lines = out.splitlines()
        parsed = [json.loads(line) for line in lines] if "--json" in arguments else lines
        told = [line for line in err.splitlines() if not line.startswith("Downloading the")]
        return exit.value.code or 0, parsed, told

    return run


def test_models_and_data(run):
    code, lines, _ = run("models", "--json")
    assert code == 0 and [line["name"] for line in lines] == retaug.list_models()
    assert [line["present"] for line in run("data", "--json")[1]] == [False] * 5


def test_caption_goes_on_after_a_bad_file(run, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    (folder / "a.jpg").write_text("not a photo")
    shutil.copy(PHOTO, folder / "b.PNG")
    code, (line,), (complaint,) = run("caption", folder, "--json")
    assert code == 1 and "a.jpg is not a photo" in complaint
    assert (line["input"], line["model"]) == (str(folder / "b.PNG"), "everyday/best")
    assert line["output"] == " ".join(token["text"] for token in line["tokens"])
    assert all(0 < token["retrieved_share"] < 1 for token in line["tokens"])

    third = line["neighbors"][2]
    _, (forced,), _ = run("caption", PHOTO, "--neighbor", third["id"], "--json")
    assert forced["given"]["neighbors"] == [{n: third[n] for n in ("id", "distance", "used")}]
    assert forced["tokens"] != line["tokens"]


def test_classify_a_table_loses_no_row(run, tmp_path):
    texts = [samples.REVIEWS["delighted"], "...", "=HYPERLINK(1) awful dull and boring", "null"]
    table = tmp_path / "t.csv"
    table.write_text(
        "My reviews\n\nid;Review\n" + "".join(f"{n};{t}\n" for n, t in enumerate(texts))
    )
    code, lines, complaints = run(
        "classify", "--file", table, "--json", "--csv", tmp_path / "o.csv"
    )
    assert code == 1 and "line 5: The text has no words" in complaints[-1]
    assert [line["input"] for line in lines] == [texts[0], *texts[2:]]
    assert [line["output"] for line in lines[:2]] == ["positive", "negative"]
    with (tmp_path / "o.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["input"] for row in rows] == [*texts[:2], f"'{texts[2]}", "null"]
    assert rows[1]["error"] and rows[0]["far_from_memory"] in ("True", "False")


def test_comment_goes_on_after_a_bad_file(run, tmp_path):
    source = samples.sample("test")
    (tmp_path / "A.java").write_text("no code")
    (tmp_path / "B.JAVA").write_text(f"// Größe\n{source}", "cp1252")
    code, (line,), complaints = run("comment", tmp_path, "--encoding", "cp1252", "--json")
    assert code == 1 and complaints[0].endswith(
        "A.java: That is not Java code; give the source of a class."
    )
    assert (line["input"], line["model"]) == (str(tmp_path / "B.JAVA"), "habeas/best")
    assert line["output"] == retaug.load(line["model"]).explain(source).output
    assert all(0 < token["retrieved_share"] < 1 for token in line["tokens"])
    assert line["neighbors"][0]["id"].endswith(".java")
    assert "--encoding" in run("comment", tmp_path / "B.JAVA")[2][0]


def test_a_memory_is_saved_listed_used_and_deleted(run, tmp_path):
    (path := tmp_path / "pets.txt").write_text("a tabby named Zorblax\na bus in the rain\n")
    assert run("memory", "save", "pets", path)[0] == 0
    assert run("memory", "--json")[1] == [{"name": "pets", "task": "caption", "entries": 2}]
    assert "zorblax" in run("caption", PHOTO, "--memory", "pets")[1][0]
    assert "zorblax" in run("caption", PHOTO, "--add-memory", path, "--read", 3)[1][0]
    assert run("memory", "delete", "pets")[0] == 0 and run("memory")[1] == []


def test_evaluate_tries_each_number_of_neighbors_on_a_table(run, tmp_path):
    rows = [(samples.REVIEWS["delighted"], "positive"), (samples.REVIEWS["sarcastic"], "positive")]
    table = write_table(tmp_path / "t.csv", [*rows, ("Great fun.", "negative")])
    _, lines, _ = run("evaluate", "imdb/best", "--data", table, "--neighbors", 4, "--json")
    assert [line.get("neighbors") for line in lines[:4]] == [None, 0, 4, 64]
    model, cases = retaug.load("imdb/best"), lines[4:]
    for case in cases:
        probabilities = [model.explain(case["input"], read=n).probabilities for n in (64, 0)]
        (label,) = case["references"]
        assert case["gain"] == pytest.approx(
            probabilities[0][label] - probabilities[1][label], abs=1e-4
        )
    assert len(cases) == 3 and cases == sorted(cases, key=lambda case: case["gain"])


def test_where_the_large_encoder_cannot_be_had_the_older_model_answers(run, tmp_path, monkeypatch):
    def offline(name):
        raise EncoderError("Cannot download it.")

    monkeypatch.setattr(siglip, "photo_tower", offline)
    Image.open(PHOTO).rotate(5).save(own := tmp_path / "own.png")
    code, (line,), (complaint,) = run("caption", own, "--json")
    assert (code, line["model"]) == (0, "flickr8k/best") and "flickr8k/best answers" in complaint
    assert run("caption", own, "--model", "everyday/best")[0] == 1


def test_compare(run):
    _, (line,), _ = run("compare", "imdb/baseline", "imdb/sar-avg", "--json")
    first, second = (retaug.load(line[side]).scores["accuracy"] for side in ("first", "second"))
    found = line["difference"]
    assert (
        found["low"] < found["value"] == pytest.approx(second - first)
        and found["value"] < found["high"]
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["classify", ""], "no words"),
        (["classify"], "either a text or --file"),
        (["classify", "fine", "--model", "imdb/nothing"], "no model 'imdb/nothing'"),
        (["classify", "fine", "--model", "flickr8k/baseline"], "retaug caption"),
        (["classify", "fine", "--neighbor", "0000"], "no example '0000'"),
        (["classify", "--file", "nowhere.csv"], "not a file"),
        (["comment", "Nowhere.java"], "No such file"),
        (["comment", PHOTO, "--model", "pmnist/arnet"], "Digits page"),
        (["data", "fetch", "habeas"], "clone"),
        (["train", "pmnist"], "retaug data fetch pmnist"),
        (["caption", "nowhere.jpg"], "does not exist"),
        (["caption", PHOTO, "--beam", "many"], "--beam"),
        (["evaluate", "imdb/baseline"], "retaug data fetch imdb"),
        (["train", "flickr8k"], "retaug data fetch flickr8k"),
        (["compare", "imdb/baseline", "flickr8k/baseline"], "different test examples"),
        (["classify", "caf\udce9"], "not UTF-8"),
        (["caption", PHOTO, "--memory", "nowhere"], "no memory 'nowhere'"),
        (["data", "fetch", "other"], "no dataset 'other'"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, cause):
    code, lines, (complaint,) = run(*arguments)
    assert code and not lines and cause in complaint


def test_an_encoder_that_cannot_be_fetched_gets_one_line(tmp_path):
    offline = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    Image.open(PHOTO).rotate(5).save(own := tmp_path / "own.png")
    command = [sys.executable, "-m", "retaug", "caption", own, own]
    done = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    (complaint,) = done.stderr.splitlines()
    assert done.returncode == 1 and "Cannot download facebook/dinov2-small" in complaint


def test_starting_the_app_imports_no_reader_of_files():
    code = "import sys, retaug.cli; sys.exit(bool({'numpy', 'PIL', 'psutil'} & {*sys.modules}))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_importing_is_light_and_the_public_names_resolve():
    code = (
        "import sys, retaug, retaug.cli, retaug.ui.models.results; sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    for module in (retaug, retaug.plots, retaug.nn):
        assert all(getattr(module, name) for name in module.__all__)

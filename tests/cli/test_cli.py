import csv
import json
import os
import shutil
import subprocess
import sys

import pytest

import retaug
from retaug import cli
from retaug.data.sets import samples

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
        return exit.value.code or 0, parsed, err.splitlines()

    return run


def test_models_and_data(run):
    code, lines, _ = run("models", "--json")
    assert code == 0 and [line["name"] for line in lines] == retaug.list_models()
    assert [line["present"] for line in run("data", "--json")[1]] == [False] * 4


def test_caption_goes_on_after_a_bad_file(run, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    (folder / "a.jpg").write_text("not a photo")
    shutil.copy(PHOTO, folder / "b.PNG")
    code, (line,), (complaint,) = run("caption", folder, "--json")
    assert code == 1 and "a.jpg is not a photo" in complaint
    assert (line["input"], line["model"]) == (str(folder / "b.PNG"), "flickr8k/best")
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
    assert (line["input"], line["model"]) == (str(tmp_path / "B.JAVA"), "habeas/icr-weighted")
    assert line["output"] == retaug.load(line["model"]).explain(source).output
    assert all(0 < token["retrieved_share"] < 1 for token in line["tokens"])
    assert line["neighbors"][0]["id"].endswith(".java")
    assert "--encoding" in run("comment", tmp_path / "B.JAVA")[2][0]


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
        (["data", "fetch", "other"], "no dataset 'other'"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, cause):
    code, lines, (complaint,) = run(*arguments)
    assert code and not lines and cause in complaint


def test_an_encoder_that_cannot_be_fetched_gets_one_line(tmp_path):
    offline = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "retaug", "caption", PHOTO, PHOTO]
    done = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    (complaint,) = done.stderr.splitlines()
    assert done.returncode == 1 and "Cannot download the encoder facebook/dinov2-small" in complaint


def test_importing_is_light_and_the_public_names_resolve():
    code = (
        "import sys, retaug, retaug.cli, retaug.ui.models.results; sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    for module in (retaug, retaug.plots, retaug.nn):
        assert all(getattr(module, name) for name in module.__all__)

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import retaug
from retaug.common.errors import EncoderError
from retaug.data.formats.tables import TableOptions
from retaug.data.sets import samples
from retaug.retrieval import siglip
from retaug.training.preparation import Setup, claim, open_dataset
from tests.made_up import topic_rows, write_table
from tests.pretrained import tiny

PHOTO = samples.photo_path("cat")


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


def test_classify_gives_a_text_that_it_cannot_read_no_label(run):
    _, lines, told = run("classify", "Die Handlung ist langweilig, die Musik ist schlecht.")
    (line,) = [*lines, *told]
    assert line.startswith("Most of this text's words are unknown") and "tive" not in line


def test_classify_a_table_loses_no_row(run, tmp_path):
    texts = [samples.REVIEWS["delighted"], "...", "=HYPERLINK(1) awful dull and boring", "null"]
    table = tmp_path / "t.csv"
    table.write_text(
        "My reviews\n\nid;Review\n" + "".join(f"{n};{t}\n" for n, t in enumerate(texts))
    )
    code, lines, complaints = run("classify", table, "--json", "--csv", tmp_path / "o.csv")
    assert code == 1 and "line 5: The text has no words" in complaints[-1]
    assert [line["input"] for line in lines] == [texts[0], *texts[2:]]
    assert [line["output"] for line in lines[:2]] == ["positive", "negative"]
    with (tmp_path / "o.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["input"] for row in rows] == [*texts[:2], f"'{texts[2]}", "null"]
    assert {row["model"] for row in rows} == {"imdb/best"}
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


@pytest.mark.parametrize("name", ["पालतू", "สัตว์เลี้ยง"])
def test_a_memory_is_saved_listed_and_deleted(run, name):
    Path("pets.txt").write_text("a tabby named Zorblax\na bus in the rain\n")
    assert run("memory", "save", name, "pets.txt")[0] == 0
    assert run("memory", "--json")[1] == [{"name": name, "task": "caption", "entries": 2}]
    assert run("memory", "delete", name)[0] == 0 and run("memory")[1] == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [("word " * 201, "more than 200 words"), ("...", "no entry"), ("\n", "no entry")],
)
def test_a_list_that_no_model_can_use_is_not_saved(run, content, cause):
    Path("list.txt").write_text(content)
    code, _, complaints = run("memory", "save", "mine", "list.txt")
    assert code == 1 and cause in complaints[-1] and not retaug.list_memories()


def test_every_memory_that_is_named_is_used(run):
    for name in ("saved", "first", "second"):
        write_table(Path(f"{name}.csv"), [(f"The {name} film", "positive")])
    run("memory", "save", "mine", "saved.csv", "--labelled")
    flags = ["--memory", "mine", "--add-memory", "first.csv", "--add-memory", "second.csv"]
    _, (line,), _ = run("classify", "A film", "--model", "imdb/sar-avg", *flags, "--json")
    assert len(line["neighbors"]) == 3


def test_added_memories_keep_both_files_of_one_name(run):
    for name in ("Reader", "Writer"):
        Path(name).mkdir()
        Path(name, "Main.java").write_text(f"/** A {name}. */ class Main {{ {name} it; }}")
    flags = ["--model", "habeas/icr-weighted", "--memory", "Reader", "--add-memory", "Writer"]
    _, (line,), _ = run("comment", samples.class_path("cache"), *flags, "--json")
    assert [Path(neighbor["id"]).name for neighbor in line["neighbors"]] == ["Main.java"] * 2


def test_sources_add_up_to_the_probability(run):
    command = ["classify", "A dull film.", "--model", "imdb/sar-avg", "--sources"]
    _, (line,), _ = run(*command, "--json")
    parts, probability = line["sources"], line["probabilities"][line["output"]]
    assert list(parts) == ["input", line["neighbors"][0]["id"]]
    assert line["prior"] + sum(parts.values()) == pytest.approx(probability, abs=1e-4)
    readable = f"{probability:.2f} = prior {line['prior']:.2f}  input {parts['input']:+.2f}"
    assert readable in run(*command)[1][1]

    _, (line,), _ = run("caption", PHOTO, "--model", "flickr8k/icr-weighted", "--sources", "--json")
    for token in line["tokens"]:
        total = token["prior"] + sum(token["sources"].values())
        assert total == pytest.approx(token["probability"], abs=1e-3)


def test_a_folder_wins_over_the_dataset_that_was_made_of_it(run):
    def opened(*labels):
        for n, (text, label) in enumerate(topic_rows()):
            if label in labels:
                Path("reviews", label).mkdir(parents=True, exist_ok=True)
                Path("reviews", label, f"{n}.txt").write_text(text)
        dataset = open_dataset("reviews", TableOptions())
        return len(dataset.labels), claim(dataset, Setup()).name

    assert opened("cooking", "sport") == (2, "reviews")
    assert opened("weather") == (3, "reviews-2")
    assert "holds your training examples" in " ".join(run("export", "reviews", "out")[2])


@pytest.mark.parametrize(
    "command",
    ["train imdb", "evaluate imdb/baseline --data imdb", "classify fine --memory imdb"],
)
def test_a_path_with_a_public_datasets_name_is_ambiguous(run, command):
    Path("imdb").mkdir()
    write_table(Path("imdb/t.csv"), topic_rows())
    code, _, (complaint,) = run(*command.split())
    assert code == 1 and "write ./imdb" in complaint
    assert open_dataset("./imdb", TableOptions()).name == "imdb-data"


def test_evaluate_tries_each_number_of_neighbors_on_a_table(run, tmp_path):
    rows = [(samples.REVIEWS["delighted"], "positive"), (samples.REVIEWS["sarcastic"], "positive")]
    table = write_table(tmp_path / "t.csv", [*rows, ("Great fun.", "negative")])
    _, lines, _ = run("evaluate", "imdb/best", "--data", table, "--neighbors", 4, "--json")
    assert [line.get("neighbors") for line in lines[:4]] == [None, 0, 4, 64]
    model, cases = retaug.load("imdb/best"), [line for line in lines if "gain" in line]
    for case in cases:
        probabilities = [model.explain(case["input"], read=n).probabilities for n in (64, 0)]
        (label,) = case["references"]
        assert case["gain"] == pytest.approx(
            probabilities[0][label] - probabilities[1][label], abs=1e-4
        )
    assert len(cases) == 3 and cases == sorted(cases, key=lambda case: case["gain"])


def test_without_the_large_encoder_no_other_model_answers_unasked(run, monkeypatch):
    def offline(name):
        raise EncoderError("Cannot download it.")

    monkeypatch.setattr(siglip, "photo_tower", offline)
    Image.open(PHOTO).rotate(5).save("own.png")
    code, lines, (complaint,) = run("caption", "own.png", "own.png")
    assert (code, lines) == (1, []) and "--model flickr8k/best" in complaint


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
        (["classify", "nowhere.csv"], "not a file"),
        (["classify", PHOTO], "with --file"),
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


def test_imports_are_light_and_the_public_names_resolve(tmp_path):
    code = f"""
import sys, retaug.cli
assert not {{"numpy", "PIL", "psutil"}} & {{*sys.modules}}, "the app would start late"
sys.argv = ["retaug", "data", "show", {str(write_table(tmp_path / "t.csv", topic_rows()))!r}]
try:
    retaug.cli.main()
except SystemExit as ended:
    assert not ended.code
import retaug.ui.results
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    for module in (retaug, retaug.plots, retaug.nn):
        assert all(getattr(module, name) for name in module.__all__)


def test_a_labelled_table_gives_a_pretrained_classifier_its_labels(run, tmp_path):
    model, table = f"hf:{tiny.saved(tmp_path / 'tiny')}", write_table(Path("t.csv"), topic_rows(9))
    status, (answer,), _ = run("classify", "rain", "--model", model, "--memory", table, "--json")
    assert status == 0 and set(answer["probabilities"]) == {"cooking", "sport", "weather"}
    assert answer["neighbors"][0]["label"] == "weather"

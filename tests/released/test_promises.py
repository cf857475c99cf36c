"""What was released keeps working. Everything here was recorded at commit 72261a4."""

import json
import shutil
from pathlib import Path

import pytest

import retaug
from tests.released import surface
from tests.released.answers import RECORDED, answers, inputs

ANSWERS = json.loads(RECORDED.read_text("utf-8"))
TEXT, PHOTO = "the snow and the wind with some rain", inputs("flickr8k")[0]


def check(model, sources, recorded):
    found, seen = answers(model, sources)
    assert found.keys() == recorded.keys()
    for case, expected in recorded.items():
        assert found[case]["words"] == expected["words"], (model.name, case)
        for name, numbers in expected["numbers"].items():  # processors round differently
            close = pytest.approx(numbers, abs=2e-3, rel=1e-3)
            assert found[case]["numbers"][name] == close, (model.name, case, name)
    return seen


@pytest.mark.parametrize("dataset", ["flickr8k", "imdb", "habeas", "pmnist"])
def test_the_shipped_models_answer_as_they_did(dataset):
    sources, names = inputs(dataset), [name for name in ANSWERS if name.startswith(dataset)]
    assert names
    for name in names:
        sources = check(retaug.load(name), sources, ANSWERS[name])


def test_every_public_name_argument_flag_and_page_is_still_there():
    released, now = set(surface.RECORDED.read_text("utf-8").splitlines()), set(surface.surface())
    assert released - now == set()
    functions = {line.partition("(")[0] for line in released}
    demanded = [line for line in now - released if line.endswith("required")]
    assert [line for line in demanded if line.partition("(")[0] in functions] == []


@pytest.fixture
def expected(tmp_path):
    """Unpacks a workspace of format 1 as the test's own, with an export beside it."""
    shutil.unpack_archive(Path(__file__).with_name("workspace.zip"), tmp_path)
    return json.loads((tmp_path / "expected.json").read_text("utf-8"))


def test_a_stored_study_opens_and_is_not_trained_again(expected, capsys):
    for name in ("topics/baseline", "topics/sar-avg", "topics/best"):
        check(retaug.load(name), [TEXT], expected["answers"][name])
    study = retaug.study("topics")
    assert study.verdict.split(". ")[0] == expected["study"]["verdict"].split(". ")[0]
    assert retaug.load(study.models[study.recommended]).labels
    for arm, scores in expected["study"]["arms"].items():
        assert study.arms[arm] == pytest.approx(scores)
    assert "Training" not in capsys.readouterr().err


def test_stored_edits_apply_as_they_did(expected):
    for name, recorded in expected["edited"].items():
        source = TEXT if name.startswith("topics") else PHOTO
        check(retaug.load(name).load_edits("mine"), [source], recorded)


def test_an_export_opens_with_its_photos(expected, tmp_path):
    for name in ("icr-weighted", "icr-arnet"):
        model = retaug.load(tmp_path / "export" / "balls" / name)
        (seen,) = check(model, [PHOTO], expected["answers"][name])
        assert model.photo(seen.neighbors[0].id).size == (224, 224)
        assert "ball" in model.example(seen.neighbors[0].id).captions[0]

"""What was released keeps working: the shipped models' answers, and what users stored.

Each zip is a workspace that a release wrote, with what that release's own models answered:
format1.zip by commit 72261a4, format2.zip by 8cccf6f, and format2-extended.zip by ecfd981.
"""

import json
import shutil
from pathlib import Path

import pytest

import retaug
from tests.released.answers import CLASSES, RECORDED, answers, inputs

ANSWERS = json.loads(RECORDED.read_text("utf-8"))
TEXT, (PHOTO, CAT) = "the snow and the wind with some rain", inputs("flickr8k")


def check(model, sources, recorded):
    found, explanations = answers(model, sources)
    for case in recorded.keys() - {"random"}:  # each input now has a draw of its own
        assert found[case]["words"] == recorded[case]["words"], (model.name, case)
        for name, numbers in recorded[case]["numbers"].items():  # processors round differently
            close = pytest.approx(numbers, abs=2e-3, rel=1e-3)
            assert found[case]["numbers"][name] == close, (model.name, case, name)
    return explanations


@pytest.mark.parametrize("dataset", sorted({name.partition("/")[0] for name in ANSWERS}))
def test_the_shipped_models_answer_as_they_did(dataset):
    sources = inputs(dataset)
    for name in (name for name in ANSWERS if name.startswith(dataset)):
        sources = check(retaug.load(name), sources, ANSWERS[name])


@pytest.fixture
def expected(request, tmp_path):
    """Unpacks a released workspace as the test's own."""
    shutil.unpack_archive(Path(__file__).with_name(f"format{request.param}.zip"), tmp_path)
    return json.loads((tmp_path / "expected.json").read_text("utf-8"))


def formats(*numbers):
    return pytest.mark.parametrize("expected", numbers, indirect=True)


@formats(1, 2, "2-extended")
def test_a_stored_study_opens_and_is_not_trained_again(expected, capsys):
    for name in (name for name in expected["answers"] if name.startswith("topics")):
        check(retaug.load(name), [TEXT], expected["answers"][name])
    study = retaug.study("topics")
    assert study.verdict.startswith(expected["study"]["verdict"].split(". ")[0])
    assert retaug.load(study.models[study.recommended]).labels
    for arm, scores in expected["study"]["arms"].items():
        assert study.arms[arm] == pytest.approx(scores)
    assert "Training" not in capsys.readouterr().err


@formats(1, 2, "2-extended")
def test_stored_edits_apply_as_they_did(expected):
    for name, recorded in expected["edited"].items():
        model = retaug.load(name).load_edits("mine")
        if name == "everyday/best":  # its weights are newer than these edits
            removed, relabelled, added = model.edits
            assert removed.id not in model.memory.ids
            assert model.example(relabelled.id).captions == ("a sleepy kitten",)
            assert model.explain(CAT).neighbors[0].id == added.id
            assert "biscuit" in model.explain(CAT).output.lower()
        else:
            check(model, [TEXT if model.labels else PHOTO], recorded)


@formats(1)
def test_an_export_opens_with_its_photos(expected, tmp_path):
    for name in ("icr-weighted", "icr-arnet"):
        model = retaug.load(tmp_path / "export" / "balls" / name)
        (explanation,) = check(model, [PHOTO], expected["answers"][name])
        assert model.photo(explanation.neighbors[0].id).size == (224, 224)
        assert "ball" in model.example(explanation.neighbors[0].id).captions[0]


@formats(2)
def test_a_model_that_copies_opens(expected):
    check(retaug.load("classes/best"), CLASSES[:1], expected["answers"]["classes/best"])


@formats("2-extended")
def test_saved_passages_open_with_their_edits(expected):
    model = retaug.answerer("harbour").load_edits("mine")
    assert {name: model.example(name).text for name in model.memory.ids} == expected["passages"]


@formats(2, "2-extended")
def test_saved_memories_open(expected):
    model = retaug.load("topics/sar-avg").with_memory("notes")
    check(model, [TEXT], expected["memories"]["topics/sar-avg"])
    pets = retaug.load("everyday/best").with_memory("pets")
    assert pets.example(pets.explain(CAT).neighbors[0].id).captions == ("Biscuit the ginger cat",)

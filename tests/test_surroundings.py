"""What can go wrong outside retaug: devices, the hub, the clock, and damaged files."""

import json
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest
import torch
from PIL import Image

import retaug
from retaug import RetaugError
from retaug.common import hub
from retaug.common.files import SHIPPED_MODELS, data_folder, workspace, write_json
from retaug.data.sets import flickr8k
from retaug.own_data import jobs
from retaug.retrieval import encoders
from retaug.retrieval.encoders import Features
from retaug.store.arrays import load_arrays, save_arrays
from retaug.store.cards import find_card, readable_cards
from tests.made_up import topic_rows, write_table
from tests.publisher import publishing


def test_a_gpu_that_cannot_compute_is_passed_over_and_a_named_device_is_obeyed(monkeypatch):
    monkeypatch.setattr(encoders, "_device", encoders._device.__wrapped__)
    if not torch.cuda.is_available():
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        assert encoders.device().type == "cpu"
    monkeypatch.setenv("RETAUG_DEVICE", "abacus")
    with pytest.raises(RetaugError, match="RETAUG_DEVICE is 'abacus'"):
        encoders.text_network.__wrapped__(hub.TEXT_ENCODER)


def test_a_photo_is_scaled_as_its_encoder_says(tmp_path):
    write_json(
        tmp_path / "preprocessor_config.json", {"image_mean": [1, 0, 0], "image_std": [2] * 3}
    )
    green = Image.new("RGB", (9, 9), (0, 255, 0))
    assert encoders.pixels(str(tmp_path), [green])[0, :, 0, 0].tolist() == [-0.5, 0.5, 0]


def test_each_failure_to_load_an_encoder_has_its_own_cause(tmp_path, monkeypatch):
    with pytest.raises(RetaugError, match="Cannot load"):
        encoders.photo_network(str(tmp_path))
    with publishing() as nothing:
        url = (
            f"http://127.0.0.1:{nothing.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        )
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", url)
        with pytest.raises(RetaugError, match="offers no such model"):
            encoders.photo_network("nobody/nothing")
    with pytest.raises(RetaugError, match="does not answer"):
        encoders.photo_network("nobody/nothing")


@pytest.fixture
def copy(tmp_path):
    for name in ("shared", "baseline"):
        shutil.copytree(SHIPPED_MODELS / "imdb" / name, workspace() / "models" / "mine" / name)
    return find_card("mine/baseline")


def test_an_encoder_that_has_changed_is_noticed(copy):
    key = load_arrays(probe := copy.data.per_encoder("probe"))[0]["key"]
    save_arrays(probe, {"key": np.roll(key, 1)})
    with pytest.raises(RetaugError, match="no longer gives the keys"):
        retaug.load("mine/baseline").explain("Fine.")


def test_zeroed_results_are_not_believed(copy):
    content = (path := copy.folder / "test.safetensors").read_bytes()
    path.write_bytes(content[:-30_000] + bytes(30_000))
    with pytest.raises(RetaugError, match="differ from its stored results"):
        retaug.compare("imdb/baseline", "mine/baseline")
    save_arrays(path, {"answer": np.ones(99, np.int16)})
    path.write_bytes(path.read_bytes()[:-2] + bytes(2))
    with pytest.raises(RetaugError, match="damaged"):
        load_arrays(path)


@pytest.mark.parametrize("wrong", [[], {"scores": "high"}, {"history": [1]}, {"data": {"task": 1}}])
def test_a_card_of_the_wrong_shape_costs_only_its_own_model(copy, wrong):
    card = copy.folder / "card.json"
    card.write_text(json.dumps(wrong and json.loads(card.read_text()) | wrong))
    assert set(retaug.list_models()) - set(readable_cards()) == {"mine/baseline"}


def test_half_a_feature_cache_is_made_anew():
    class Lengths(encoders.Encoder):
        def encode(self, inputs):
            return np.array([[len(text)] * 99 for text in inputs], np.float16)

    def keys():
        return Features(Lengths("lengths"), ["a", "bb"], ["a", "bb"].__getitem__).keys()[:, 0]

    keys()
    (chunk,) = workspace().rglob("*.npy")
    chunk.write_bytes(chunk.read_bytes()[:200])
    assert keys().tolist() == [1, 2]


@pytest.mark.parametrize(
    "wrong", [{"vectors": "typo.vec"}, {"seed": 2**64}, {"epochs": 1.5}, {"name": "../up"}]
)
def test_a_refused_training_leaves_nothing_behind(tmp_path, wrong):
    with pytest.raises(RetaugError):
        retaug.train(write_table(tmp_path / "t.csv", topic_rows()), **wrong)
    assert list(workspace().glob("models/*")) == []


@pytest.mark.parametrize(
    "wrong", [{"k": 2.5}, {"seed": "1"}, {"share": "half"}, {"neighbor": 3}, {"read": -1}]
)
def test_an_argument_of_the_wrong_type_is_refused(wrong):
    with pytest.raises(RetaugError):
        retaug.load("imdb/sar-avg").explain("Fine.", **wrong)


def test_a_study_is_known_by_its_command_whatever_the_clock_says(copy):
    waiting = [sys.executable, "-c", "print(flush=True); input()"]
    for words, expected in ((["study", str(copy.data.folder)], True), ([], False)):
        with psutil.Popen(
            [*waiting, *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as child:
            child.stdout.readline()
            write_json(jobs._record(copy.data), {"pid": child.pid, "created": 0})
            assert jobs.is_running(copy.data) == expected
            child.kill()


def test_a_linked_folder_of_captions_gives_way_to_a_copy_with_photos(tmp_path):
    for folder in (tmp_path / "linked", data_folder() / "flickr8k"):
        folder.mkdir(parents=True)
        (folder / "captions.txt").write_text("image,caption\n1.jpg,One\n")
    flickr8k.use_copy(tmp_path / "linked")
    assert flickr8k.find().folder.name == "linked"
    (data_folder() / "flickr8k" / "Images").mkdir()
    assert flickr8k.is_complete()

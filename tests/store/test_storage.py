import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import retaug
from retaug import RetaugError
from retaug.common.files import SHIPPED_MODELS
from retaug.store import arrays as storage
from retaug.store.checkpoints import load_memory, save_memory


def test_a_large_matrix_takes_a_byte_a_value_and_loses_half_a_step_at_most(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(50, 400)).astype(np.float32)
    matrix[3] = 7
    arrays = {"large": matrix, "small": matrix[:2]}
    storage.save_arrays(path := tmp_path / "a.safetensors", arrays, names=["é"])
    loaded, notes = storage.load_arrays(path)
    assert notes == {"names": ["é"], "format": storage.FORMAT} and path.stat().st_size < 25_000
    assert (loaded["small"] == matrix[:2]).all()
    assert (np.abs(loaded["large"] - matrix).max(1) <= np.ptp(matrix, axis=1) / 510 + 1e-5).all()


@pytest.fixture
def copy(tmp_path):
    for name in ("shared", "baseline"):
        shutil.copytree(SHIPPED_MODELS / "imdb" / name, tmp_path / "imdb" / name)
    return tmp_path / "imdb" / "baseline"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": storage.FORMAT + 1}, "upgrade retaug"),
        ({"shared_digest": "other"}, "other word vectors or another memory"),
        (
            {"variant": {"title": "", "network": {"kind": "classifier", "width": 64}}},
            "weights.safetensors is missing or damaged",
        ),
        ({"scores": [1]}, "card.json is missing or damaged"),
        ({"data": {}}, "card.json is missing or damaged"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(copy, change, message):
    card = copy / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(RetaugError, match=message):
        retaug.load(copy)


@pytest.mark.parametrize("ending", [b"", bytes(100)])
def test_a_model_opens_by_path_unless_it_is_cut_off_or_altered(copy, ending):
    assert retaug.load(copy).scores == retaug.load("imdb/baseline").scores
    weights = copy / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100] + ending)
    with pytest.raises(RetaugError, match="damaged"):
        retaug.load(copy)


def test_a_memory_built_with_another_encoder_is_refused(copy):
    (path,) = (copy.parent / "shared").glob("memory-*-v2.safetensors")
    save_memory(replace(load_memory(path), encoder="another"), path)
    with pytest.raises(RetaugError, match="its memory was built with another"):
        retaug.load(copy)

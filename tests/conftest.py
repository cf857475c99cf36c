import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from retaug import subjects  # noqa: F401
from retaug.common.files import data_folder
from retaug.data.sets import imdb
from retaug.data.sets.public import PUBLIC
from tests.made_up import draw_photos, write_table

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

read_imdb = cache(imdb.read)  # it takes half a minute
DATA = data_folder()
HAS_DATA = all(dataset.is_complete() for dataset in PUBLIC.values())


def unavailable(reason):
    """`.ci/run` allows no skip where it has found the datasets and a browser."""
    (pytest.fail if os.environ.get("RETAUG_TESTS_SKIP_NOTHING") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch) -> Path:
    """Every test starts with an empty workspace and no datasets."""
    monkeypatch.setenv("RETAUG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RETAUG_DATA", str(tmp_path / "data"))
    return tmp_path


@pytest.fixture(autouse=True)
def no_slow_starts(monkeypatch):
    """Java and UMAP take up to a minute to start, so only their own tests wait for them."""
    monkeypatch.setattr("retaug.analysis.projections.FEWEST_POINTS", 2000)  # PCA below it
    monkeypatch.setattr("retaug.evaluation.evaluator.meteor", lambda *_: {})


@pytest.fixture(scope="session")
def data_path():
    if not HAS_DATA:
        unavailable("needs the datasets: see `retaug data`, or set RETAUG_DATA")
    return DATA


@pytest.fixture
def datasets(data_path, folders, monkeypatch):
    monkeypatch.setenv("RETAUG_DATA", str(data_path))
    monkeypatch.setattr(imdb, "read", read_imdb)
    monkeypatch.setitem(PUBLIC, "imdb", replace(PUBLIC["imdb"], read=read_imdb))


@pytest.fixture(scope="session")
def features_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("features")


@pytest.fixture
def balls(folders, features_cache):
    """A folder of captioned photos, which each encoder sees only once in a session."""
    (home := folders / "home" / "cache").mkdir(parents=True)
    (home / "features").symlink_to(features_cache)
    folder = folders / "balls"
    write_table(folder / "captions.csv", draw_photos(folder).items(), ("image", "caption"))
    return folder

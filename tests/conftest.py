import os
from pathlib import Path

import pytest
from hypothesis import settings

from retaug.data.sets.public import PUBLIC
from retaug.folders import data_folder

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in two processes
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

DATA = data_folder()
HAS_DATA = all(dataset.is_complete() for dataset in PUBLIC.values())


def unavailable(reason):
    """In CI everything must be there, so a skip would hide a broken set-up."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch) -> Path:
    """Every test starts with an empty workspace and no datasets."""
    monkeypatch.setenv("RETAUG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RETAUG_DATA", str(tmp_path / "data"))
    return tmp_path


@pytest.fixture(scope="session")
def data_path():
    if not HAS_DATA:
        unavailable("needs the datasets: see `retaug data`, or set RETAUG_DATA")
    return DATA


@pytest.fixture
def datasets(data_path, folders, monkeypatch):
    monkeypatch.setenv("RETAUG_DATA", str(data_path))

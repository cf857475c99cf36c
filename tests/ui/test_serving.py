"""The server as a whole: a cold start under several visitors, and working without the network."""

import json
import re
import subprocess
import sys
import threading

import pytest
from huggingface_hub import constants
from playwright.sync_api import expect

import retaug
from retaug.common import hub
from retaug.common.files import APP_ROOT
from retaug.data.sets import samples
from retaug.ui import background
from tests.publisher import publishing
from tests.ui.conftest import PATIENCE, Visit, serving
from tests.ui.tabs import Tab

TWO_THREADS = """
import sys, threading, time
from retaug.common.imports import import_once
load = import_once if sys.argv[1] == "in turn" else __import__
first = threading.Thread(target=load, args=("figures.maps",))
first.start()
while "figures" not in sys.modules:
    time.sleep(0.001)
load("figures.bars")
first.join()
figures = sys.modules["figures"]
assert figures.draw and figures.bars.draw
"""
ANSWER_ALL = """
import json, sys, retaug
print(json.dumps([retaug.load(name).explain(one).output for name, one in json.loads(sys.argv[1])]))
"""


def test_visitors_who_reach_a_cold_server_at_once_each_get_their_own_page(browser, tmp_path):
    """By plain `streamlit run`, with no token, and by links that Streamlit runs without app.py."""
    model = retaug.load("everyday/best")
    answers = {name: model.explain(samples.sample(name)).output for name in ("cat", "coffee")}
    assert answers["cat"] != answers["coffee"]
    expected = {f"edit_memory?sample={name}": answer for name, answer in answers.items()}
    expected |= {
        "your_data?view=score": "A table, or a zip",
        "photos?sample=cat": "Memory: its own",
    }
    tabs = [Visit(browser.new_page(viewport={"width": 900, "height": 300})) for _ in expected]
    with serving(tmp_path, tmp_path, APP_ROOT / "app.py") as url:
        for tab, address in zip(tabs, expected, strict=True):
            tab.page.set_default_timeout(3 * PATIENCE)
            tab.page.goto(f"{url}/{address}", wait_until="commit")  # none waits for another
        for tab, text in zip(tabs, expected.values(), strict=True):
            ending = tab.page.get_by_text(text).or_(tab.page.get_by_test_id("stException"))
            expect(ending.first).to_be_attached(timeout=3 * PATIENCE)
            assert not tab.settled().texts("[role=alert]")
            expect(tab.page.get_by_test_id("stTopNavSection").first).to_be_attached()
            tab.page.close()


@pytest.mark.parametrize(("how", "fails"), [("at once", True), ("in turn", False)])
def test_in_turn_two_threads_can_enter_one_package_by_different_modules(tmp_path, how, fails):
    (package := tmp_path / "figures").mkdir()
    (package / "__init__.py").write_text(
        "import time; time.sleep(0.2)\nfrom figures.bars import draw\n"
    )
    (package / "maps.py").write_text("size = 1\n")
    (package / "bars.py").write_text("from figures.maps import size\ndraw = size\n")
    script = f"import sys; sys.path.append({str(tmp_path)!r})\n{TWO_THREADS}"
    ran = subprocess.run([sys.executable, "-c", script, how], capture_output=True, text=True)
    assert bool(ran.returncode or ran.stderr) == fails, ran.stderr


def test_no_page_imports_the_library_before_it_is_loaded():
    for page in (APP_ROOT / "pages").glob("*.py"):
        opening = re.split(r"navigation\.(?:enter|prepare)\(", page.read_text("utf-8"))[0]
        imports = re.findall(r"^(?:from|import) retaug.*", opening, re.MULTILINE)
        assert imports == ["from retaug.ui import navigation"], page.name


def test_after_one_visit_every_small_encoder_works_offline(tmp_path, monkeypatch):
    photo = str(samples.photo_path("cat"))
    asked = [("imdb/sar-avg", "Dull."), ("flickr8k/baseline", photo), ("flickr8k/best", photo)]
    models = [retaug.load(name) for name, _ in asked]
    assert {model.memory.encoder for model in models} == {*hub.ENCODERS} - {hub.SHARED_ENCODER}
    expected = [model.explain(one).output for model, (_, one) in zip(models, asked, strict=True)]

    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    background.warm_up.cache_clear()
    Tab({}).open("")
    next(one for one in threading.enumerate() if one.name == "warm-up").join()
    assert not hub.is_here(hub.SHARED_ENCODER)

    monkeypatch.setenv("RETAUG_HOME", str(tmp_path / "another"))  # with no cached features
    with publishing() as nothing:  # a hub that has no models
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{nothing.server_port}")
        printed = subprocess.check_output([sys.executable, "-c", ANSWER_ALL, json.dumps(asked)])
    assert json.loads(printed) == expected

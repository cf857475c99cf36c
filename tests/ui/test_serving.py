"""The server as a whole: many visitors at once, and no network."""

import subprocess
import sys
import time
from urllib.parse import urlencode

from playwright.sync_api import expect

import retaug
from retaug.data.sets import samples
from retaug.tasks import PHOTOS, REVIEWS
from tests.publisher import publishing
from tests.ui.conftest import PATIENCE, Visit, serving


def test_four_visitors_of_a_cold_server_each_get_their_own_answer(browser, tmp_path):
    expected = {}
    for name, model in zip(
        samples.PHOTOS, (PHOTOS.published_model, PHOTOS.default_model), strict=False
    ):
        explanation = retaug.load(model).explain(samples.sample(name), k=4)
        expected["photos?" + urlencode({"sample": name, "model": explanation.model, "k": 4})] = (
            explanation,
            explanation.output,
        )
    for name in list(samples.REVIEWS)[:2]:
        explanation = retaug.load(REVIEWS.default_model).explain(samples.REVIEWS[name], k=4)
        shown = f"{explanation.output}, {explanation.probabilities[explanation.output]:.1%}"
        expected["reviews?" + urlencode({"sample": name, "k": 4})] = explanation, shown
    tabs = [Visit(browser.new_page(viewport={"width": 400, "height": 300})) for _ in expected]
    with serving(tmp_path, tmp_path) as url:
        for tab, address in zip(tabs, expected, strict=True):
            tab.page.set_default_timeout(3 * PATIENCE)
            tab.page.goto(f"{url}/{address}", wait_until="commit")  # none waits for another
        for tab, (explanation, shown) in zip(tabs, expected.values(), strict=True):
            drawn = tab.page.locator(".written, [data-testid=stException], [role=alert]").first
            expect(drawn).to_be_attached(timeout=3 * PATIENCE)
            assert tab.settled().answer == shown
            assert explanation.neighbors[0].id in tab.page.locator(".card").first.text_content()
            tab.page.close()
    assert len(tabs) == 4


def test_after_one_visit_to_start_every_small_encoder_works_offline(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(cache := tmp_path / "hub"))
    with serving(tmp_path, tmp_path) as url:
        visit(url)
        for _ in range(600):
            if len(list(cache.glob("*/snapshots/*/model.safetensors"))) == 3:
                break
            time.sleep(0.5)
    use = (
        "import retaug, sys; retaug.load('imdb/sar-avg').explain('Fine.'); "
        "[retaug.load(f'flickr8k/{v}').explain(sys.argv[1]) for v in ('baseline', 'best')]"
    )
    with publishing() as nothing:  # a hub that has no models
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{nothing.server_port}")
        subprocess.run([sys.executable, "-c", use, samples.photo_path("cat")], check=True)

"""Other memories, other neighbors, and the downloads that a newcomer meets."""

import pytest
from playwright.sync_api import expect

import retaug
from retaug import hub
from retaug.data.sets import samples
from retaug.folders import APP_ROOT
from tests.publisher import STALLS, noise, publishing
from tests.ui.conftest import serving
from tests.ui.test_exploring import own_photo


@pytest.fixture(scope="module")
def model():
    return retaug.load("everyday/best")


def test_neighbors_are_ticked_off_and_counted(visit, bare, model):
    explanation = model.explain(samples.sample("cat"), k=8)
    tab, ids = visit(f"{bare}/photos?sample=cat"), [one.id for one in explanation.neighbors]
    effects = [f"Effect {one.effect:+z.1%}" for one in model.neighbor_effects(explanation)]
    assert tab.texts(".tag.effect") == effects
    tick = tab.page.locator("[class*=st-key-tick-] label").nth(1)
    tick.click()
    fewer = model.explain(explanation, neighbor=[ids[0], *ids[2:]])
    assert tab.settled().texts(".tag.used") == [
        f"Share {n.share:.0%}" for n in fewer.given.neighbors
    ]
    assert tab.answer == fewer.output and tab.texts(".card > .id") == ids
    tick.click()
    assert len(tab.settled().texts(".tag.used")) == 8 and not tab.texts(".pair")
    tab.open(f"{bare}/photos?sample=cat&read=2")
    assert (
        tab.answer == model.explain(explanation, read=2).output and len(tab.texts(".tag.used")) == 2
    )


def test_photos_arrive_one_by_one_and_a_failure_costs_only_its_own(visit, model, tmp_path):
    explanation = model.with_memory("coco").explain(samples.sample("cat"), k=8)
    paths = [
        f"val{2014 if n.id.startswith('COCO') else 2017}/{n.id}" for n in explanation.neighbors
    ]
    with publishing() as publisher:
        for number, path in enumerate(paths):
            if number != 3:
                publisher.offer(path, STALLS if number == 5 else noise(number))
        (script := tmp_path / "app.py").write_text(
            "from retaug.data.sets import coco\n"
            f"coco.HOST = 'http://127.0.0.1:{publisher.server_port}'\n"
            + (APP_ROOT / "app.py").read_text("utf-8")
        )
        with serving(tmp_path, tmp_path, script) as url:
            tab = visit(f"{url}/photos?sample=cat&memory=coco")
            assert len(tab.texts(".place")) == 8 and "cat" in tab.texts(".keywords")[0]
            tab.click("Show the photos").sees("CC BY 4.0")
            assert not publisher.sent
            tab.click("Accept, and show the photos").sees("error 404")
            expect(tab.page.locator(".card img")).to_have_count(6)
            assert tab.texts(".place") == ["Did not arrive", "On its way…"]
            tab.word(1)  # the page answers meanwhile
            publisher.closing.set()  # the request that hung ends, with nothing
            tab.sees("2 of 8 photos did not arrive")
            for number in (3, 5):
                publisher.offer(paths[number], noise(number))
            tab.click("Try again")
            expect(tab.page.locator(".card img")).to_have_count(8)
            assert "Show the photos" not in visit(tab.page.url).page.content()


def test_without_its_encoder_the_samples_work_and_another_model_answers(visit, model, tmp_path):
    from huggingface_hub.constants import HF_HUB_CACHE

    older = retaug.load("flickr8k/best").explain(own_photo())
    (cache := tmp_path / "hub").mkdir()
    folder = f"models--{hub.STRONGER_PHOTO_ENCODER.replace('/', '--')}"
    (cache / folder).symlink_to(f"{HF_HUB_CACHE}/{folder}")
    with publishing() as silent:
        stalls = f"http://127.0.0.1:{silent.server_port}/stalls"
        with serving(tmp_path, tmp_path, HF_HUB_CACHE=str(cache), HF_ENDPOINT=stalls) as url:
            tab = visit(f"{url}/photos?sample=cat")
            assert tab.answer == model.explain(samples.sample("cat")).output
            file = {"name": "mine.png", "mimeType": "image/png", "buffer": own_photo()}
            tab.page.locator("input[type=file]").first.set_input_files(file)
            tab.sees("SigLIP (780 MB)")
            silent.closing.set()
            assert tab.sees("flickr8k/best answers in its place").settled().answer == older.output

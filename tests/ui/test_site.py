"""The pages of `retaug site`, in a browser with no network."""

import shutil

import pytest
from playwright.sync_api import expect

import retaug
from retaug.cli.site import site
from retaug.data.sets import samples
from retaug.plots.live.stored import stored_view
from retaug.site import opening, pages

PHONE = {"width": 390, "height": 664}
MARKUP = "<img src=x onerror=alert(1)></script>"


@pytest.fixture
def phone(browser):
    """A tab with the network off. No page may ask for anything, or fail in its script."""
    problems = []
    with browser.new_context(viewport=PHONE, offline=True) as context:
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on(
            "request", lambda request: request.url.startswith("http") and problems.append(request)
        )
        yield page
    assert problems == []


def assert_shows(page, model, usual, kept):
    """The words, their probabilities, and what each neighbor adds to the chosen word."""

    def numbers(selector):
        texts = page.locator(selector).all_text_contents()
        return [float(text.replace("−", "-").rstrip("%")) / 100 for text in texts]

    expect(page.locator(".card.read")).to_have_count(len(kept))
    expect(page.locator(".view")).not_to_contain_class("asking")
    page.mouse.move(0, 0)
    answer = model.explain(usual, neighbor=kept or "none")
    sources = model.sources(answer)
    chosen = int(page.locator(".word.chosen").get_attribute("data-word"))
    as_rounded = {"abs": 0.0051}
    assert page.locator(".written").all_text_contents() == answer.words
    assert numbers(".amount") == pytest.approx(sources.probabilities.tolist(), **as_rounded)
    owed = sources.values[chosen, 1:].tolist()
    assert numbers(".card.read .values b") == pytest.approx(owed, **as_rounded)


def test_on_a_phone_without_a_network_a_drop_gives_what_the_model_gives(phone, tmp_path):
    site(tmp_path / "site", [str(samples.class_path("test"))])
    phone.goto((tmp_path / "site" / "index.html").as_uri())
    model = retaug.load("habeas/best")
    usual = model.explain(samples.sample("test"))
    ids = usual.context.ids
    for place in range(len(ids)):
        assert_shows(phone, model, usual, ids[place:])
        phone.locator(".card .cover").nth(place).click()
    assert_shows(phone, model, usual, ())
    phone.get_by_role("button", name="Undo", exact=True).click()
    assert_shows(phone, model, usual, ids[-1:])
    phone.locator(".card .cover").first.click()
    assert_shows(phone, model, usual, (ids[0], ids[-1]))
    phone.get_by_role("button", name="Undo all").click()
    assert_shows(phone, model, usual, ids)
    assert not phone.get_by_text("Force", exact=True).count()
    assert phone.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_site_has_the_users_photos_memory_and_notes(phone, tmp_path, capsys):
    photo = shutil.copy(samples.photo_path("cat"), tmp_path / "Tom & <b>.png")
    (memory := tmp_path / "mine.txt").write_text("a tabby named Zorblax\na cup of coffee\n")
    (notes := tmp_path / "notes.md").write_text(f"## Week 3\n\n**Drop** one. {MARKUP}")
    inputs = [str(photo), str(samples.photo_path("coffee"))]
    site(tmp_path / "site", inputs, memory=[str(memory)], notes=notes)
    assert "of your own memory, whole: 2" in capsys.readouterr().out
    phone.goto((tmp_path / "site" / "index.html").as_uri())
    expect(phone.locator(".notes p")).to_have_text(f"Drop one. {MARKUP}")
    expect(phone.locator("nav.choices a").first).to_have_text("Tom & <b>")
    phone.get_by_role("link", name="coffee").click()
    model = retaug.load("everyday/best").with_memory(memory)
    usual = model.explain(inputs[1])
    assert_shows(phone, model, usual, usual.context.ids)
    phone.locator(".card.read .cover").first.click()
    assert_shows(phone, model, usual, usual.context.ids[1:])


def test_start_answers_a_drop_from_its_stored_answers(visit, bare):
    page = visit(bare).page
    usual, _ = opening.example()
    page.locator(".card .cover").first.click()
    assert_shows(page, retaug.load(usual.model), usual, usual.context.ids[1:])


def test_many_neighbors_are_dropped_by_their_label(phone, tmp_path):
    text = f"{samples.sample('mixed')} {MARKUP}"
    site(tmp_path / "site", [text])
    phone.goto((tmp_path / "site" / "index.html").as_uri())
    expect(phone.locator(".text")).to_contain_text(MARKUP)
    expect(phone.locator("section.neighbors header")).to_contain_text("needs the app")
    assert not phone.locator(".card.switches").count()
    model = retaug.load("imdb/best")
    usual = model.explain(text)
    label = phone.locator(".group .label").first.text_content()
    phone.locator(".group .cover").first.click()
    others = [neighbor.id for neighbor in usual.given.neighbors if neighbor.label != label]
    answer = model.explain(usual, neighbor=others or "none")
    expect(phone.locator(".sure")).to_have_text(f"{answer.probabilities[answer.output]:.1%}")


def test_the_default_site_has_every_section_and_each_page_draws(phone, tmp_path, monkeypatch):
    """Without the drops, which take minutes."""
    monkeypatch.setattr(
        pages, "stored_view", lambda answer, **more: stored_view(answer, drops=False, **more)
    )
    for task in (pages.PHOTOS, pages.REVIEWS, pages.CODE):
        monkeypatch.setattr(task, "samples", task.samples[:1])
    site(tmp_path / "site")
    phone.goto((tmp_path / "site" / "index.html").as_uri())
    for name in ("Reviews", "Code", "Questions", "Compare", "Photos"):
        phone.locator("nav.menu").get_by_role("link", name=name).click()
        expect(phone.locator(".bar.measured i.prior").first).to_be_attached()
    phone.get_by_role("link", name="Papers").click()
    expect(phone.locator("main svg").first).to_be_attached()
    phone.get_by_role("link", name="Hidden states").click()
    expect(phone.locator(".js-plotly-plot .scatterlayer")).to_have_count(2)
    frames = phone.evaluate(
        "[...document.querySelectorAll('.map')].map(map => map.layout.xaxis.range)"
    )
    assert frames[0] == pytest.approx(frames[1], rel=0.02)

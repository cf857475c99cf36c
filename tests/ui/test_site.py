"""The pages of `retaug site`, in a browser with no network."""

import shutil

import pytest
from playwright.sync_api import expect

import retaug
from retaug.cli.site import site
from retaug.data.sets import samples
from retaug.plots.live.stored import stored_view
from retaug.site import pages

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


def shown(page):
    """The words, their probabilities, and what each read neighbor adds to the chosen word."""

    def numbers(selector):
        texts = page.locator(selector).all_text_contents()
        return [float(text.replace("−", "-").rstrip("%")) / 100 for text in texts]

    chosen = int(page.locator(".word.chosen").get_attribute("data-word"))
    words = page.locator(".written").all_text_contents()
    return words, numbers(".amount"), chosen, numbers(".card.read .values b")


def test_on_a_phone_without_a_network_a_drop_gives_what_the_model_gives(phone, tmp_path, capsys):
    photo = shutil.copy(samples.photo_path("cat"), tmp_path / "Tom & <b>.png")
    sentences = ["a tabby named Zorblax", "a cat with green eyes", "a striped cat looks up"]
    (memory := tmp_path / "mine.txt").write_text("\n".join(sentences))
    (notes := tmp_path / "notes.md").write_text(f"## Week 3\n\n**Drop** one. {MARKUP}")
    inputs = [str(photo), str(samples.photo_path("coffee"))]
    site(tmp_path / "site", inputs, memory=[str(memory)], notes=notes)
    assert "of your own memory, whole: 3" in capsys.readouterr().out

    phone.goto((tmp_path / "site" / "index.html").as_uri())
    expect(phone.locator(".notes p")).to_have_text(f"Drop one. {MARKUP}")
    expect(phone.locator("nav.choices a").first).to_have_text("Tom & <b>")
    model = retaug.load("everyday/best").with_memory(memory)
    usual = model.explain(photo)
    ids = usual.context.ids
    assert len(ids) == 3

    def assert_shows(kept):
        expect(phone.locator(".card.read")).to_have_count(len(kept))
        expect(phone.locator(".view")).not_to_contain_class("asking")
        phone.mouse.move(0, 0)
        answer = model.explain(usual, neighbor=kept or "none")
        sources = model.sources(answer)
        words, probabilities, chosen, owed = shown(phone)
        assert words == answer.words
        assert probabilities == pytest.approx(sources.probabilities.tolist(), abs=0.0051)
        assert owed == pytest.approx(sources.values[chosen, 1:].tolist(), abs=0.0051)

    for place in range(3):
        assert_shows(ids[place:])
        phone.locator(".card .cover").nth(place).click()
    assert_shows(())
    phone.get_by_role("button", name="Undo", exact=True).click()
    assert_shows(ids[2:])
    phone.locator(".card .cover").first.click()
    assert_shows((ids[0], ids[2]))
    phone.get_by_role("button", name="Undo all").click()
    assert_shows(ids)
    assert not phone.get_by_text("Force", exact=True).count()
    assert phone.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    phone.get_by_role("link", name="coffee").click()
    expect(phone.locator(".written")).to_have_text(model.explain(inputs[1]).words)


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
    phone.get_by_role("link", name="Hidden states").click()
    expect(phone.locator(".js-plotly-plot .scatterlayer")).to_have_count(2)

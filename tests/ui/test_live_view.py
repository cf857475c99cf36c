"""The live view in Chromium: what it draws, and what the pointer and the keyboard do."""

import io
import re
from dataclasses import replace

import pytest
from PIL import Image
from playwright.sync_api import expect

import retaug
from retaug.data.sets import samples
from retaug.data.text import FUNCTION_WORDS
from retaug.plots.live.data import view_data
from retaug.plots.live.page import SCRIPT
from retaug.tasks import CODE, PHOTOS
from tests.made_up import frozen, photo_at, text_at, tiny

LAPTOP, PHONE = {"width": 1366, "height": 657}, {"width": 390, "height": 664}
MARKUP = "<img src=x onerror=alert(1)></script><b>$5</b>"


def measured(tab):
    expect(tab.page.locator(".view")).to_have_attribute("aria-busy", "false")
    return tab


def numbers(texts):
    return [float(re.sub("[^-\\d.]", "", text.replace("−", "-"))) / 100 for text in texts]


def on_first_screen(tab, *selectors):
    for selector in selectors:
        expect(tab.page.locator(selector).last).to_be_in_viewport(ratio=0.98)


def focused(tab):
    return tab.page.locator(".view :focus").get_attribute("data-key")


def test_a_newcomer_points_drops_and_undoes(visit, bare):
    model = retaug.load(PHOTOS.default_model)
    explanation = model.explain(samples.sample(PHOTOS.samples[0]), read=4)
    sources, ids = model.sources(explanation), explanation.context.ids
    tab = measured(visit(f"{bare}/photos", viewport=LAPTOP))
    page, cards = tab.page, tab.page.locator(".view .card")
    on_first_screen(
        tab, ".photo img", ".word .attention", ".word .measured", ".view .card", "aside p"
    )
    assert not cards.locator("img").count() and not {"of", "'s"} & {*tab.texts(".chip")}
    names = [one.get_attribute("aria-label") for one in page.locator(".cover").all()]
    assert len(set(names)) == cards.count() == model.card.neighbors

    on_first_screen(tab.open(f"{bare}/tour"), ".word .measured", ".view .card")

    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    measured(tab.open(f"{bare}/photos?read=4"))
    page.wait_for_timeout(500)
    keywords = {word for name in ids for word in model.example(name).keywords} - FUNCTION_WORDS
    place = next(n for n, word in enumerate(explanation.words) if word in keywords)
    sent.clear()
    tints = set()
    for n in (place - 1 if place else 1, place):
        page.locator(".word").nth(n).hover()
        tints.add(page.locator(".regions canvas").evaluate("canvas => canvas.toDataURL()"))
    owed = numbers(tab.texts(".card.read .values b"))
    assert len(tints) == 2 and owed == pytest.approx(sources.values[place, 1:], abs=0.0051)
    bar = page.locator(".word.chosen .attention")
    share = bar.locator(".neighbors").bounding_box()["height"] / bar.bounding_box()["height"]
    assert share == pytest.approx(explanation.tokens[place].retrieved_share, abs=0.01)
    cards.nth(1).hover()
    assert numbers(tab.texts(".amount")) == pytest.approx(sources.values[:, 2], abs=0.0051)
    assert not sent

    cards.nth(1).locator(".cover").click()
    expect(cards.nth(1)).to_contain_text("dropped")
    assert tab.answer == model.explain(explanation, neighbor=[ids[0], *ids[2:]]).output
    listed = page.locator(".number").all_text_contents()
    assert listed == [str(n + 1) for n in range(model.card.neighbors)]
    tab.click("Undo")
    expect(page.locator(".card.read")).to_have_count(4)

    page.locator(".word").nth(place).hover()
    page.locator("[data-key=drop-word]").click()
    expect(page.locator(".card.read")).not_to_have_count(4)
    others = [n for n in ids if explanation.words[place] not in model.example(n).keywords]
    after = model.explain(explanation, neighbor=others or "none")
    assert tab.answer == after.output and page.locator(".card.read").count() == len(others) < 4
    usual = model.explain(explanation).words
    assert set(after.words) - set(usual) <= set(tab.texts(".written.changed"))


def test_the_keyboard_reaches_everything_and_keeps_its_place(visit, bare):
    tab = measured(visit(f"{bare}/photos?read=3&word=0", color_scheme="dark"))
    page, press = tab.page, tab.page.keyboard.press
    assert page.locator(".written").first.evaluate(
        "e => getComputedStyle(e).color"
    ) == page.locator("h1").evaluate("e => getComputedStyle(e).color")
    page.locator(".word.chosen").focus()
    press("ArrowRight")
    press("Enter")
    expect(page).to_have_url(re.compile("word=1"))
    for _ in range(6):
        if not focused(tab).startswith("card"):
            press("Tab")
    press("ArrowDown")
    card, second = focused(tab), page.locator(".view .card").nth(1)
    press("Space")
    expect(second).to_contain_text("dropped")
    assert focused(measured(tab)) == card
    press("ArrowDown")
    press("Space")
    page.locator("[data-key=reset]").wait_for()
    page.locator("[data-key=undo]").press("Enter")  # one step
    expect(page.locator(".card.read")).to_have_count(2)
    assert focused(measured(tab)) == "undo"
    press("Enter")
    expect(page.locator(".card.read")).to_have_count(3)
    press("Enter")  # and the number of neighbors that the address began with
    expect(page.locator(".change")).to_have_count(0)
    assert focused(measured(tab)).startswith("word")
    forced = page.locator("[data-key=force-0]").inner_text().split()[0]
    page.locator("[data-key=force-0]").press("Enter")
    expect(page.locator(".change")).to_contain_text(f"{forced}”")


def test_a_phone_shows_the_answer_first_and_figures_can_be_saved(visit, bare):
    tab = visit(f"{bare}/photos?read=2&tab=figures", viewport=PHONE)
    on_first_screen(tab, ".photo img", ".written")
    assert tab.page.evaluate("(e = document.querySelector('.stMain')).scrollWidth <= e.clientWidth")
    assert b"Neighbors" in tab.download(".st-key-save-svg-shares")
    assert Image.open(io.BytesIO(tab.download(".st-key-save-png-attention-map"))).width > 600


def test_a_typed_review_is_shown_shaded_and_its_neighbors_go_by_label(visit, bare):
    tab = visit(f"{bare}/reviews", viewport=LAPTOP).click("Type your own")
    text = f"An awful, boring film, and I hated every minute of it. {MARKUP} It is far too long."
    tab.page.get_by_label("Your text").fill(text)
    tab.click("Classify")
    expect(tab.page.locator(".view .text")).to_have_text(text)
    expect(tab.page.get_by_label("Your text")).to_have_count(0)
    on_first_screen(measured(tab), ".view .text", ".word .attention", ".word .measured", ".group")
    assert tab.answer.startswith("negative") and not tab.page.locator(".view img").count()
    tab.page.locator(".group .cover").first.click()
    expect(tab.page.locator(".group").first).to_contain_text("dropped")
    assert set(tab.texts(".card.read .brief .label")) <= {"positive"}


def test_the_answer_stays_in_sight_while_it_is_steered(visit, bare):
    tab = visit(f"{bare}/photos?read=2", viewport=LAPTOP)
    pinned = tab.page.locator(".pinned")
    expect(pinned).to_be_hidden()
    # Where the model reads keywords, a card shows no sentence that it does not read.
    assert tab.texts(".card .chip") and not tab.page.locator(".card:has(.chip) .brief").count()
    tab.page.mouse.wheel(0, 2000)
    tab.type("Begin the caption with", "two women")
    expect(pinned.locator(".now")).to_contain_text("two women")
    on_first_screen(tab, ".pinned .now", ".pinned .earlier")
    tab.type("Begin the caption with", "xyzzy")
    expect(pinned).to_contain_text("cannot write")


def test_back_from_a_behavioral_case_returns_to_its_list(visit, bare):
    address = f"{bare}/results?dataset=imdb&view=behavior&model=baseline&test=Negation"
    tab = visit(address).click("Open on Reviews")
    expect(tab.page.locator(".view .text")).to_be_visible()
    tab.settled().page.go_back()
    assert tab.sees("Failed cases").settled().page.url == address


def test_an_answer_may_get_shorter_while_a_card_has_the_focus(browser):
    model = frozen(tiny("caption", "icr-weighted"))
    long = view_data(model.explain(photo_at(0), prefix="cat dog"))
    short = long | {"answers": [long["answers"][0] | {"words": long["answers"][0]["words"][:1]}]}
    page = browser.new_page()
    page.add_script_tag(content=SCRIPT.replace("export default function", "function mount"))
    page.evaluate("data => (window.view = new View(document.body)).update(data)", long)
    page.locator(".cover").first.focus()
    page.evaluate("data => view.update(data)", short)
    expect(page.locator(".word")).to_have_count(1)
    page.close()


def test_an_export_is_the_same_view_and_keeps_text_as_text(browser):
    page = browser.new_page(viewport=LAPTOP, offline=True)
    model = frozen(tiny("label", "sar-avg"))
    one = replace(model.explain(text_at(0, f"good {MARKUP}")), refusal=None)
    neighbors = tuple(replace(neighbor, label=MARKUP) for neighbor in one.neighbors)
    one = replace(one, output=MARKUP, probabilities={MARKUP: 0.5}, neighbors=neighbors)
    page.set_content(retaug.plots.to_html(one))
    expect(page.locator(".text")).to_have_text(f"good {MARKUP}")
    for part in (".written", ".label"):
        expect(page.locator(part).first).to_have_text(MARKUP)
    assert not page.locator("img").count()
    page.set_content(replace(one, refusal=MARKUP)._repr_html_())
    expect(page.locator(".panel")).to_have_text(MARKUP)

    one = frozen(tiny("caption", "icr-weighted")).explain(photo_at(0), prefix="cat dog")
    doubted = replace(one, tokens=(replace(one.tokens[0], doubtful=True), *one.tokens[1:]))
    page.set_content(doubted._repr_html_())
    expect(page.locator(".written").first).to_have_text("cat")
    assert not page.locator(".doubtful").count()
    page.locator(".word").first.hover()
    expect(page.locator(".source")).to_contain_text("Blue is the evidence")

    code = retaug.load(CODE.default_model).explain("class A {\n" + "int a;\n" * 60 + "int zebra; }")
    regions = code.regions * 0
    regions[0, 0] = regions[1:, -1] = 1
    page.set_content(retaug.plots.to_html(replace(code, regions=regions)))
    for word, token in ((1, -1), (0, 0)):
        page.locator(".word").nth(word).hover()
        expect(page.locator("[data-token]").nth(token)).to_be_in_viewport(ratio=0.9)
    page.close()

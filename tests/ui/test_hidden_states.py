"""The page on exposure bias."""

import json
import re
import shutil

import pytest

import retaug
from retaug.common.files import SHIPPED_MODELS
from retaug.data.sets import samples
from retaug.evaluation.results import load_results
from retaug.exposure.measuring import exposure_path, read_exposure
from retaug.store.cards import find_card, readable_cards
from retaug.store.collections import own_models
from retaug.tasks import CODE, PHOTOS
from retaug.ui import hidden_states, state_paths

REFERENCE = "Reference caption, fed to the models"


@pytest.fixture
def stored_only(monkeypatch):
    """Leaves out the part that runs the models."""
    monkeypatch.setattr(state_paths, "one_input", lambda *_: None)
    monkeypatch.setattr(hidden_states, "measured_exposure", None)


def test_every_model_opens_from_what_is_stored(app, stored_only):
    tab = app("hidden_states")
    for card in (card for card in readable_cards().values() if card.data.task in (PHOTOS, CODE)):
        tab.go(f"hidden_states?left={card.name}&right={card.name}&projection=tsne")
        gap = read_exposure(card).gap.d_pw.value
        assert f"{gap:.3f} → {gap:.3f}" in tab.texts(".answer"), card.name


def test_the_answer_and_the_numbers_follow_the_slider(app, stored_only):
    tab = app("hidden_states?dataset=flickr8k")
    assert tab.answer.startswith("With ARNet, λ = 0.03, the gap is 9% smaller")
    assert tab.texts(".answer")[1:] == [
        "0.330 → 0.300",
        "0.622 → 0.586",
        "76% → 77%",
        "0.508 → 0.515",
    ]
    tab.go("hidden_states?dataset=flickr8k&lambda=1&more=each").sees("only the mean was kept")
    assert "39% smaller" in tab.answer and "(CIDEr) is 25% lower." in tab.answer
    assert tab.texts(".answer")[3] == "–"
    tab.go("hidden_states?dataset=flickr8k&lambda=1&projection=umap&more=paper")
    tab.sees("No UMAP was kept")
    assert [row["The gap (d_pw)"] for row in tab.table()] == [
        "0.330 → 0.201",
        "0.635 → 0.552",
        "0.760 → 0.595",
    ]
    for more in ("price", "words", "recovery", "numbers"):
        tab.go(f"hidden_states?dataset=flickr8k&lambda=0&more={more}")
        assert tab.answer == "Both sides now show the same model."


def test_the_page_opens_on_the_maps_and_answers_for_the_papers_model_too(app, stored_only):
    control, arnet = (read_exposure(find_card(f"everyday/{n}")) for n in ("arnet-control", "arnet"))
    tab = app("hidden_states")
    assert (
        f"the gap is {1 - arnet.gap.d_pw.value / control.gap.d_pw.value:.0%} smaller" in tab.answer
    )
    assert tab.answer.endswith("In the paper's own model, ARNet leaves the gap 9% smaller.")
    figures = [json.loads(chart.proto.spec) for chart in tab.test.get("plotly_chart")]
    left, right, gap, _, score = figures
    assert left["layout"]["xaxis"]["range"] == right["layout"]["xaxis"]["range"]
    assert gap["data"][0]["y"][0] == control.gap.d_pw.value  # at a lambda of 0
    assert arnet.quality.value in score["data"][0]["y"]


def test_the_projection_holds_for_every_map(app):
    tab = app("hidden_states?dataset=habeas&projection=tsne&more=paper")
    layouts = [json.loads(chart.proto.spec)["layout"] for chart in tab.test.get("plotly_chart")]
    maps = [
        layout["xaxis"]["title"]["text"] for layout in layouts if "scaleanchor" in layout["yaxis"]
    ]
    assert len(maps) == 6 and all(title.startswith("t-SNE") for title in maps)


def test_a_model_that_was_never_measured_waits_to_be_asked(app, stored_only, monkeypatch):
    for part in ("shared", "baseline"):
        shutil.copytree(SHIPPED_MODELS / "habeas" / part, own_models() / "mine" / part)
    stored = read_exposure(card := find_card("mine/baseline"))
    exposure_path(card).unlink()
    tab = app("hidden_states?dataset=mine", owner=True).sees("were not measured yet")
    monkeypatch.setattr(hidden_states, "measured_exposure", lambda _: stored)
    tab.click("Measure them on its test split").sees("The gap (d_pw)")
    assert read_exposure(card) == stored


def test_a_mistake_is_made_in_the_chosen_word_of_the_shown_photo(app):
    model = retaug.load("everyday/arnet")
    explanation = model.explain(samples.photo_path("cat"))
    ending = model.mistake(explanation, samples.reference("cat"), 5, "red").wrong_ending
    tab = app("hidden_states?sample=cat")
    losses = re.findall(r"later words lose ([\d.]+) nats", tab.sees("the costliest of").text)
    assert len(losses) == 2 and min(map(float, losses)) > 1 and "λ slider" not in tab.text
    tab.click("brown").type("Replace it with", "red")
    assert tab.texts(".answer.small")[-1] == f"a close up of a red {ending}".strip()
    tab.type("Replace it with", "zxqv").sees("The model does not know 'zxqv'")
    tab.type(REFERENCE, "a zxqv sits").sees("reads as <unknown>: zxqv")
    tab.type(REFERENCE, "a " * 26).sees("The reference has 26 words")
    tab.go("hidden_states?sample=coffee&lambda=0").sees("does not follow the λ slider")


def test_an_upload_gets_a_suggested_reference_and_keeps_an_edited_one(app):
    model, photo = retaug.load("everyday/arnet-control"), samples.sample("coffee")
    tab = app("hidden_states").upload("mine.png", photo).sees("Without the mistake")
    suggested = tab.widget(REFERENCE).value
    assert suggested in model.explain(photo, beam=10).probabilities
    assert suggested != model.explain(photo).output
    assert tab.type(REFERENCE, "my cup").reload().widget(REFERENCE).value == "my cup"
    assert tab.upload("other.png", samples.sample("cat")).widget(REFERENCE).value != "my cup"


def test_the_costliest_mistake_is_offered_once_and_costs_what_was_stored(app, datasets):
    worst = load_results(find_card("habeas/arnet")).columns["mistake_cost"].max()
    tab = app("hidden_states?left=habeas/arnet&right=habeas/arnet").click("The costliest one")
    tab.sees(f"later words lose {worst:.1f} nats")


def test_a_click_on_the_map_opens_that_example(visit, bare):
    tab = visit(f"{bare}/hidden_states")
    box = tab.page.locator(".st-key-figure-states-1 .point").last.bounding_box()
    place = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    tab.page.mouse.move(*place)
    number = int(tab.page.locator(".hovertext .line").first.text_content().split()[1])
    tab.page.mouse.click(*place)
    written = read_exposure(find_card("everyday/arnet")).outputs[number - 1]
    tab.sees(f"Test example {number}").sees(f"wrote: {written} (distance")

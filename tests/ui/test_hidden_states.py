"""The page on exposure bias, in a browser."""

import io

from PIL import Image

import retaug
from retaug.data.sets import samples
from retaug.store.cards import find_card
from retaug.studies.results import load_results


def tiles(exposure, published=False):
    gap = exposure.published_gap if published else exposure.gap
    found = (gap.d_pw, gap.d_pw_strangers, gap.d_pw_ratio, exposure.quality)
    return [f"{interval.value:.3f}" for interval in found]


def test_the_numbers_follow_the_ladder_and_the_protocol(visit, bare):
    control, arnet = retaug.load("flickr8k/arnet-control"), retaug.load("flickr8k/arnet")
    tab = visit(f"{bare}/hidden_states").sees("by the means of 3 and 3 seeds")
    assert tab.texts(".answer")[:8] == tiles(control.exposure()) + tiles(arnet.exposure())
    assert "The paper, on" not in tab.page.content()
    tab.page.get_by_role("slider").first.press("End")
    top = list(arnet.ladder().values())[-1]
    assert tab.settled().texts(".answer")[4:8] == tiles(top)
    tab.click("As published").sees("The paper, on COCO, has d_pw go from 0.760 to 0.595")
    assert tab.texts(".answer")[4:8] == tiles(top, published=True)


def test_a_mistake_is_made_in_the_chosen_word_of_the_shown_photo(visit, bare):
    model, label = retaug.load("flickr8k/arnet"), "Reference caption, fed to the model"
    explanation = model.explain(samples.photo_path("cat"))
    ending = model.mistake(explanation, samples.reference("cat"), 5, "red").wrong_ending
    tab = visit(f"{bare}/hidden_states?sample=cat").click("brown").type("Replace it with", "red")
    assert tab.texts(".answer.small")[1] == f"a close up of a red {ending}".strip()
    assert tab.page.locator("img.photo").count() == 1
    tab.type("Replace it with", "zxqv").sees("The model does not know 'zxqv'")
    tab.type(label, "a quokka sits").sees("reads as <unknown>: quokka")
    tab.type(label, "a " * 26).sees("The reference has 26 words")
    for color in ("red", "blue"):  # the second photo must not inherit the first one's caption
        Image.new("RGB", (64, 64), color).save(photo := io.BytesIO(), "PNG")
        tab.upload(f"{color}.png", photo.getvalue()).sees("Type a caption for this photo")
        tab.type(label, "a red wall").sees("Without the mistake")


def test_the_worst_case_of_the_test_split_costs_what_was_stored(visit, stocked):
    worst = load_results(find_card("habeas/arnet")).columns["mistake_cost"].max()
    tab = visit(f"{stocked}/hidden_states?dataset=habeas").click("Worst for the right model")
    tab.sees(f"later words lose {worst:.1f} nats")

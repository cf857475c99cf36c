"""Every page, used as a visitor would."""

import io
import re

import pytest
from PIL import Image

import retaug
from retaug.data.sets import samples
from tests.ui.conftest import serving

HOSTILE = "$5 or $6, *awful* :red[dull] <b>boring</b> :smile: <img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def captioner():
    return retaug.load("flickr8k/best")


@pytest.fixture(scope="module")
def seen(captioner):
    return captioner.explain(samples.sample(next(iter(samples.PHOTOS))), k=8)


def test_start_leads_to_the_tour_and_through_it(visit, bare):
    tab = visit(bare).click("Take the five-step tour").sees("Step 1 of 5")
    tab.click("Use this one")
    for step in range(2, 6):
        tab.click("Next").sees(f"Step {step} of 5")
        assert tab.page.locator(".js-plotly-plot").count() and not tab.texts("[role=alert]")


def test_a_photo_is_uploaded_and_follows_the_visitor(visit, bare, captioner):
    tab = visit(f"{bare}/photos").sees("Described by a model").sees("Get the photos")
    sample_caption = tab.answer
    tab.upload("notes.jpg", b"no photo").sees("notes.jpg is not a photo")
    assert tab.answer == sample_caption

    Image.open(samples.photo_path("coffee")).rotate(180).save(photo := io.BytesIO(), "PNG")
    expected = captioner.explain(photo.getvalue(), k=8)
    tab.upload("mine.png", photo.getvalue())
    assert tab.answer == expected.output
    assert tab.texts(".card > .id") == [neighbor.id for neighbor in expected.neighbors]
    assert expected.output in tab.click("Compare").texts(".answer")
    tab.click("Hidden states").sees("Type a caption for this photo")
    tab.type("Reference caption, fed to the model", "a cup upside down")
    tab.sees("Without the mistake")
    visit(f"{bare}/photos?sample=yours").sees("made with an upload that is not here")


def test_every_swap_and_steer_gives_the_librarys_answer(visit, bare, captioner, seen):
    tab = visit(f"{bare}/photos").sees("What each neighbor gave").sees("Word to word")
    tab.click("Use only this", 2)
    after = captioner.explain(seen, neighbor=seen.neighbors[2].id)
    assert tab.texts(".pair .answer") == [seen.output, after.output]
    assert tab.click("Random").answer == captioner.explain(seen, neighbor="random").output
    assert tab.click("None").answer == captioner.explain(seen, neighbor="none").output
    typed = "two dogs run through the snow"
    tab.click("My own").type("Caption", typed)
    assert tab.answer == captioner.explain(seen, target=typed).output and tab.texts(".pair mark")
    tab.type("Caption", "xyzzy").sees("knows no word of that caption")
    tab.click("Any example").type("Search", "dog").click("Use this one")
    assert "dog" in tab.texts(".card:has(.used)")[0]
    tab.click("Undo my changes").type("Begin the caption with", "two women")
    assert tab.answer == captioner.explain(seen, prefix="two women").output
    tab.click("Undo my changes").click("Force the retrieved share")
    assert tab.answer == captioner.explain(seen, share=0.5).output


def test_a_link_opens_the_same_view_on_a_cold_server(visit, bare, seen, tmp_path):
    tab = visit(f"{bare}/photos").click("Cat").click("Use only this")
    tab.page.locator(".st-key-at-word button").nth(3).click()
    tab.settled()
    with serving(tmp_path, tmp_path) as cold:
        other = visit(tab.page.url.replace(bare, cold))
        for part in (".answer", ".card:has(.used)", ".st-key-figure-runners-up .ytick"):
            assert (
                other.page.locator(part).all_text_contents()
                == tab.page.locator(part).all_text_contents()
            )
        other.click("Hidden states").sees("Where each caption ends")


def test_things_can_be_taken_away(visit, bare, seen, tmp_path):
    tab = visit(f"{bare}/photos")
    assert b"Retrieved caption" in tab.download(".st-key-save-svg-shares")
    assert Image.open(io.BytesIO(tab.download(".st-key-save-png-attention-map"))).width > 600
    rows = tab.download(".st-key-get-shares-csv").decode().splitlines()
    assert len(rows) == 1 + 3 * len(seen.tokens)
    assert seen.neighbors[0].id.encode() in tab.download(".st-key-get-explanation-json")
    (page := tmp_path / "saved.html").write_bytes(tab.download(".st-key-get-explanation-html"))
    tab.page.context.set_offline(True)
    tab.page.goto(page.as_uri())
    assert tab.texts("h1") == [seen.output]
    tab.sees("Retrieved caption")


def test_a_review_is_typed_uploaded_swapped_and_struck(visit, bare):
    labeler, tab = retaug.load("imdb/best"), visit(f"{bare}/reviews")

    def shown(seen):
        return f"{seen.output}, {seen.probabilities[seen.output]:.1%}"

    tab.page.get_by_label("Or type, paste or change the text").fill(HOSTILE)
    expected = labeler.explain(HOSTILE, k=10)
    assert tab.click("Classify").answer == shown(expected)
    assert tab.texts(".shaded")[0] == HOSTILE and "awful" not in tab.page.url
    assert len(tab.texts(".disagrees")) == sum(
        n.label != expected.output for n in expected.neighbors
    )
    own = expected.given.target
    (other,) = set(labeler.labels) - {own}
    tab.click("My own").sees(f"given “{other}”")
    assert tab.answer == shown(labeler.explain(expected, target=other))
    assert tab.choose("Label", own).answer == shown(labeler.explain(expected, target=own))
    tab.click("Undo my changes").choose("Strike", "awful")
    assert tab.answer == shown(labeler.explain(HOSTILE.replace("awful", " ")))

    tab.page.get_by_label("Or type, paste or change the text").fill("  ")
    tab.click("Classify").sees("The text has no words")
    tab.upload("long.txt", b"A good film.\r\n" * 500).sees("It read 500 of 2,000 words")
    tab.sees("1,500 words not read")


def test_the_map_is_searched_lassoed_and_walked(visit, bare):
    tab = visit(f"{bare}/neighbors").choose("Dataset", "IMDB").sees("The star is this input")
    tab.choose("Keys", "tuned").sees("The star is this input")
    tab.choose("Label", "negative").type("Search", "zombie mall")
    cards = tab.page.locator(".st-key-gallery-all .card").all_text_contents()
    assert cards and all("zombie" in card.lower() and "negative" in card for card in cards)

    box = tab.page.locator(".js-plotly-plot .nsewdrag").bounding_box()
    corners = [(0.01, 0.08), (0.99, 0.08), (0.99, 0.99), (0.01, 0.99)]
    for n, (x, y) in enumerate(corners):
        tab.page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
        if not n:
            tab.page.mouse.down()
    tab.page.mouse.up()
    tab.sees("in the lasso").settled()

    first = tab.click("Open").texts(".st-key-gallery-open .id")
    neighbor = tab.texts(".st-key-gallery-near .id")[0]
    tab.page.locator(".st-key-open-near-0 button").click()
    assert tab.settled().texts(".st-key-gallery-open .id") == [neighbor] != first
    tab.sees("in the lasso").click("Let go of them")
    assert "in the lasso" not in tab.page.content()


def test_edits_stay_with_their_visitor_and_can_be_undone_and_saved(visit, bare, seen):
    captioner = retaug.load("flickr8k/icr-weighted")
    seen = captioner.explain(seen)
    tab = visit(f"{bare}/edit_memory").click("Remove").sees(f"Removed {seen.neighbors[0].id}")
    caption = "two dogs run through the snow"
    tab.page.get_by_label("Caption", exact=True).first.fill(caption)
    tab.click("Add this input to the memory").sees("now get another neighbor")
    edited = captioner.explain(seen, target=caption).output
    assert tab.texts(".pair .answer")[:2] == [seen.output, edited]
    assert visit(f"{bare}/photos?model={seen.model}").answer == seen.output != edited
    assert tab.click("Photos").texts(".card > .id")[0].startswith("added-")  # by another encoder

    tab.click("Edit memory").click("Save").click("Save in the workspace").sees("Saved as my-edits")
    tab.page.keyboard.press("Escape")
    assert tab.click("Undo").click("Undo").texts(".pair .answer") == [seen.output] * 2
    assert tab.click("Load").click("my-edits").texts(".pair .answer")[1] == edited


def test_results_need_no_dataset(visit, bare):
    tab = visit(f"{bare}/results").sees("Published, one run").click("Two models")
    tab.sees(retaug.compare("flickr8k/baseline", "flickr8k/icr-weighted").summary)
    tab.choose("Dataset", "IMDB").sees("Confusion").click("Controls").sees("rank correlation")
    tab.click("Training").sees("Validation Accuracy")


@pytest.mark.parametrize(
    "address",
    [
        "photos?model=../../checkpoints/flickr8k/baseline&k=0&word=99&swap=chosen&neighbor=../x&share=²",
        "reviews?strike=0,,x,99999&swap=typed&target=<b>&sample=test+split&number=-1",
        "neighbors?dataset=/etc&example=/etc/passwd&page=0",
        "code?model=imdb/best&sample=cat&word=-1&swap=typed&target=%24",
        "digits?models=flickr8k/best,pmnist/arnet&step=785&sample=test+split",
        "compare?models=imdb/baseline,,x&dataset=flickr8k",
        "hidden_states?left=imdb/baseline&pairs=1e9&projection=x&lambda=nan&word=99&target=<b>",
        "results?view=pair&first=x&second=baseline&metric=accuracy",
    ],
)
def test_a_hand_edited_address_never_raises(visit, bare, address):
    assert visit(f"{bare}/{address}").texts("h1")


def test_with_the_datasets_the_pages_show_their_content(visit, stocked):
    tab = visit(f"{stocked}/photos").click("Test split")
    assert tab.page.locator(".card img").count() == 8
    assert "Described by a model" not in tab.page.content()
    assert tab.click("Neighbors").page.locator(".card img").count() == 25
    assert "dataset is not here" not in str(
        tab.click("Hidden states").page.evaluate(
            "document.querySelector('.js-plotly-plot').data[1].hovertext[0]"
        )
    )
    assert tab.click("Reviews").click("Test split").answer.startswith(("positive", "negative"))
    tab.click("Edit memory").click("Remove").click("Save")
    assert "Save in the workspace" not in tab.page.content()

    tab = visit(f"{stocked}/results?view=pair")
    change = tab.page.get_by_text(re.compile(r"^Example [\d,]+:")).first.inner_text()
    tab.click("Open in Compare").sees("Variants")
    assert tab.texts(".answer") == change.partition(": ")[2].split(" → ")

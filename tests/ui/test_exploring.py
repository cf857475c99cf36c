"""Every page, used as a visitor would."""

import io
import re
from itertools import permutations

import pytest
from PIL import Image
from playwright.sync_api import expect

import retaug
from retaug.data.sets import samples
from retaug.tasks import PHOTOS, REVIEWS

HOSTILE = "$5 or $6, *awful* :red[dull] <b>boring</b> :smile: <img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def captioner():
    return retaug.load(PHOTOS.default_model)


@pytest.fixture(scope="module")
def explanation(captioner):
    return captioner.explain(samples.sample(next(iter(samples.PHOTOS))), k=8)


def own_photo():
    Image.open(samples.photo_path("coffee")).rotate(180).save(photo := io.BytesIO(), "PNG")
    return photo.getvalue()


def shown(explanation):
    return f"{explanation.output}, {explanation.probabilities[explanation.output]:.1%}"


def test_start_leads_through_the_tour_to_ones_own_photo(visit, bare, captioner, explanation):
    tab = visit(bare).in_view(".words")
    assert tab.answer == explanation.output
    tab.click("Take the five-step tour").sees("Step 1 of 5").click("Only this")
    for step in range(2, 6):
        tab.click("Next").sees(f"Step {step} of 5")
        assert tab.page.locator(".js-plotly-plot, .words").count() and not tab.texts("[role=alert]")
    tab.click("Next").upload("mine.png", own_photo()).sees("Pick a photo").settled()
    assert tab.answer == captioner.explain(own_photo()).output


def test_a_photo_stays_with_its_visitor_and_out_of_their_link(visit, bare, captioner, explanation):
    tab = visit(f"{bare}/photos").sees("Show the photos")
    tab.in_view(".photo").in_view(".words").in_view(".card").in_view(".st-key-at-model")
    assert not tab.page.locator(".js-plotly-plot").count()  # no closed tab was computed
    tab.upload("notes.jpg", b"no photo").sees("notes.jpg is not a photo")
    assert tab.answer == explanation.output

    expected = captioner.explain(own_photo(), k=len(tab.texts(".card")))
    assert tab.upload("mine.png", own_photo()).reload().answer == expected.output
    assert tab.texts(".card > .id") == [neighbor.id for neighbor in expected.neighbors]
    link = tab.type("Begin the caption with", "two women").page.url
    other = visit(link).sees("made with an upload that is not here")
    assert other.answer == explanation.output
    other.upload("theirs.png", samples.sample("cat")).open(link).sees("made with an upload")
    assert not other.texts(".pair")
    tab.open(f"{bare}/compare?models={captioner.name}")
    assert tab.texts(".answer") == [expected.output]
    tab.go("Models", "Hidden states").sees("Type a caption for this photo")
    tab.type("Reference caption, fed to the model", "a cup upside down")
    tab.sees("Without the mistake")


def test_every_swap_and_steer_gives_the_librarys_answer(visit, bare, captioner, explanation):
    tab = visit(f"{bare}/photos").click("Each neighbor").sees("Word to word").click("Steer")
    tab.click("Only this", 2)
    after = captioner.explain(explanation, neighbor=explanation.neighbors[2].id)
    assert tab.texts(".pair .answer") == [explanation.output, after.output]
    assert tab.click("Random").answer == captioner.explain(explanation, neighbor="random").output
    without = captioner.explain(explanation, neighbor="none").output
    assert tab.click("None").answer == without and "Retrieved" not in tab.texts(".legend")[0]
    assert tab.type("Begin the caption with", "xyzzy").sees("cannot write").answer == without
    tab.click("Undo my changes")
    typed = "two dogs run through the snow"
    tab.click("My own").type("Caption", typed)
    assert tab.answer == captioner.explain(explanation, target=typed).output and tab.texts(
        ".pair mark"
    )
    tab.click("Any example").type("Search", "dog").click("Use this")
    assert "dog" in tab.texts(".card:has(.used)")[0]
    tab.click("Undo my changes").type("Begin the caption with", "two women")
    assert tab.answer == captioner.explain(explanation, prefix="two women").output
    tab.click("Undo my changes").click("Force the retrieved share")
    assert tab.answer == captioner.explain(explanation, share=0.5).output

    tab.open(f"{bare}/photos?model=flickr8k/best&swap=typed&target=a+xyzzy").sees("out: xyzzy")
    tab.type("Caption", "xyzzy").sees("knows no word of that caption")
    tab.open(f"{bare}/photos?model=flickr8k/encdec&beam=3").sees("The highest score wins")
    assert "no attention" in tab.texts(".legend")[0] and "Photo" not in tab.texts(".legend")[0]


def test_things_can_be_taken_away(visit, bare, explanation, tmp_path):
    tab = visit(f"{bare}/photos?tab=figures")
    assert b"Retrieved caption" in tab.download(".st-key-save-svg-shares")
    assert Image.open(io.BytesIO(tab.download(".st-key-save-png-attention-map"))).width > 600
    rows = tab.download(".st-key-get-shares-csv").decode().splitlines()
    assert rows[0].endswith('"Word","Share"') and len(rows) > 3 * len(explanation.tokens)
    tab.click("Only this").click("Download")
    both = tab.texts(".pair .answer")
    assert explanation.neighbors[0].id.encode() in tab.download(".st-key-get-explanation-json")
    (page := tmp_path / "saved.html").write_bytes(tab.download(".st-key-get-explanation-html"))
    tab.page.context.set_offline(True)
    tab.page.goto(page.as_uri())
    assert tab.texts("h1") == both[1:] and tab.texts(".pair .answer") == both
    tab.sees("Retrieved caption")


def test_a_review_is_typed_uploaded_swapped_and_struck(visit, bare):
    labeler, tab = retaug.load(REVIEWS.default_model), visit(f"{bare}/reviews")
    tab.in_view(".shaded").in_view(".answer").in_view(".js-plotly-plot").in_view(".card")
    assert tab.answer.startswith("positive") and REVIEWS.samples[0] == "delighted"

    editor = tab.click("Type or paste your own").page.get_by_label("Your text")
    editor.fill(HOSTILE)
    expected = labeler.explain(HOSTILE, k=10)
    assert tab.click("Real effect").answer == shown(expected)  # any control takes the text
    assert editor.input_value() == HOSTILE
    tab.click("Telling words").sees("By attribution").click("Steer").click("What the model read")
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

    tab.click("Type or paste your own")
    editor.fill("?!")
    tab.click("Classify").click("Undo my changes").sees("The text has no words")
    assert editor.input_value() == "?!"
    assert tab.click("Furious").answer.startswith("negative") and not tab.texts("[role=alert]")
    tab.upload("long.txt", b"A good film.\r\n" * 500).sees("1,500 words not read")


def test_results_need_no_dataset(visit, bare):
    tab = visit(f"{bare}/results").sees("Published, one run").click("Two models")
    tab.sees(retaug.compare("flickr8k/baseline", "flickr8k/icr-weighted").summary)
    assert "→ (the neighbor's" in tab.choose("Second", "copy").texts(".quiet")[0]
    tab.choose("Dataset", "IMDB").sees("What the second model fixed")
    assert len({line.partition(": ")[2] for line in tab.texts(".quiet")[:6]}) == 2  # both ways
    tab.click("Controls").sees("rank correlation")
    tab.click("Training").sees("Validation Accuracy")


def test_compare_warns_and_keeps_its_words_apart(visit, bare):
    models = "imdb/baseline,imdb/sar-avg,imdb/sar-raw,imdb/best"
    tab = visit(f"{bare}/compare?dataset=imdb&sample=mixed&models={models}")
    boxes = [word.bounding_box() for word in tab.page.locator(".annotation-text").all()]
    assert len(boxes) > 8 and not any(
        abs(a["y"] - b["y"]) < 10 and a["x"] <= b["x"] < a["x"] + a["width"]
        for a, b in permutations(boxes, 2)
    )
    tab.upload("far.txt", b"SELECT id FROM kernel_modules WHERE voltage > 3 ORDER BY checksum")
    tab.sees("far from everything in the memory")


HAND_EDITED = [
    "photos?model=../../checkpoints/flickr8k/baseline&k=0&tab=x&word=99&swap=chosen&neighbor=../x&share=²",
    "reviews?strike=0,,x,99999&swap=typed&target=<b>&sample=test+split&number=-1",
    "neighbors?dataset=/etc&example=/etc/passwd&page=0",
    "code?model=imdb/best&sample=cat&word=-1&swap=typed&target=%24",
    "digits?models=flickr8k/best,pmnist/arnet&step=785&sample=test+split",
    "compare?models=imdb/baseline,,x&dataset=flickr8k",
    "hidden_states?left=imdb/baseline&pairs=1e9&projection=x&lambda=nan&word=99&target=<b>",
    "photos?memory=/etc/passwd&read=0&swap=chosen&neighbor=%0A",
    "results?view=pair&first=x&second=baseline&metric=accuracy",
]


def test_a_hand_edited_address_never_raises(visit, bare):
    tab = visit(f"{bare}/your_data")  # one tab, which keeps the app's scripts in its cache
    for address in HAND_EDITED:
        assert tab.open(f"{bare}/{address}").texts("h1"), address


def test_with_the_datasets_the_pages_show_their_content(visit, stocked):
    tab = visit(f"{stocked}/photos").click("Test split")
    assert "Described by a model" not in tab.sees("Reference caption: ").page.content()
    expect(tab.open(f"{stocked}/photos?memory=flickr8k").page.locator(".card img")).to_have_count(8)
    tab.open(f"{stocked}/neighbors?dataset=flickr8k")
    expect(tab.page.locator(".card img")).to_have_count(28)
    tab.go("Explain", "Reviews").click("Test split").sees("True label: ")
    tab.go("Memory", "Edit memory").click("Remove").click("Save")
    assert "Save in the workspace" not in tab.page.content()

    tab = visit(f"{stocked}/results?view=pair")
    change = tab.page.get_by_text(re.compile(r"^Example [\d,]+:")).first.inner_text()
    tab.click("Open in Compare").sees("Variants")
    assert tab.texts(".answer") == change.partition(": ")[2].split(" → ")

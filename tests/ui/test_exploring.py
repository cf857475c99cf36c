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
from tests.ui.conftest import serving

HOSTILE = "$5 or $6, *awful* :red[dull] <b>boring</b> :smile: <img src=x onerror=alert(1)>"
ORANGE_DOT = """plot => {
    plot.scrollIntoView({block: "center"});
    const {x, y} = plot.data.find((trace) => trace.name == "Its neighbors");
    const {xaxis, yaxis} = plot._fullLayout;
    const box = plot.querySelector(".nsewdrag").getBoundingClientRect();
    const far = x.map((_, n) => Math.hypot(x[n] - x[0], y[n] - y[0]));
    const n = far.indexOf(Math.max(...far));  // clear of the star
    return [box.x + xaxis.l2p(x[n]), box.y + yaxis.l2p(y[n])];
}"""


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


def test_a_link_opens_the_same_view_on_a_cold_server(visit, bare, explanation, tmp_path):
    tab = visit(f"{bare}/photos").click("Cat").click("Only this")
    dim = tab.page.locator(".photo").get_attribute("src")
    assert tab.word(3).page.locator(".photo").get_attribute("src") != dim
    tab.click("Figures").word(2).sees(", word 3")
    with serving(tmp_path, tmp_path) as cold:
        other = visit(tab.page.url.replace(bare, cold))
        for part in (".answer", ".card:has(.used)", ".st-key-figure-runners-up .ytick"):
            assert (
                other.page.locator(part).all_text_contents()
                == tab.page.locator(part).all_text_contents()
            )
        other.go("Models", "Results").sees("Published, one run")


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


def test_the_map_is_searched_lassoed_and_walked(visit, bare):
    tab = visit(f"{bare}/neighbors").choose("Dataset", "IMDB").sees("The star is this input")
    tab.choose("Keys", "tuned").sees("The star is this input")
    spot = tab.page.locator(".js-plotly-plot").evaluate(ORANGE_DOT)
    near = tab.texts(".st-key-gallery-near .id")
    tab.page.mouse.move(*spot, steps=3)
    tab.page.wait_for_timeout(500)  # Plotly clicks on what it has seen hovered
    tab.page.mouse.click(*spot)
    assert tab.sees("Back to the input").settled().texts(".st-key-gallery-open .id")[0] in near

    tab.click("Back to the input").click("Next").type("Search", "cat").sees("Page 1 of")
    cards = tab.page.locator(".st-key-gallery-all .card > [dir]").all_text_contents()
    assert cards and all(re.search(r"(?<![a-z])cat(?![a-z])", card.lower()) for card in cards)
    tab.choose("Label", "negative").type("Search", "zombie mall").click("Draw a lasso")
    cards = tab.page.locator(".st-key-gallery-all .card").all_text_contents()
    assert cards and all("zombie" in card.lower() and "negative" in card for card in cards)

    tab.page.locator(".js-plotly-plot").scroll_into_view_if_needed()
    box = tab.page.locator(".js-plotly-plot .nsewdrag").bounding_box()
    corners = [(0.01, 0.08), (0.99, 0.08), (0.99, 0.99), (0.01, 0.99)]
    for n, (x, y) in enumerate(corners):
        tab.page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
        if not n:
            tab.page.mouse.down()
    tab.page.mouse.up()
    tab.sees("in the lasso").settled()

    first = tab.click("Open", -1).in_view(".st-key-gallery-open").texts(".st-key-gallery-open .id")
    neighbor = tab.texts(".st-key-gallery-near .id")[0]
    tab.page.locator(".st-key-gallery-near button").first.click()
    assert tab.settled().texts(".st-key-gallery-open .id") == [neighbor] != first
    assert "Lasso" in tab.page.locator(".legendtext").all_text_contents()  # its outline
    tab.sees("in the lasso").click("Let go of the lasso")
    assert "in the lasso" not in tab.page.content()


def test_edits_stay_with_their_visitor_and_can_be_undone_and_saved(
    visit, bare, captioner, explanation
):
    tab = visit(f"{bare}/edit_memory")
    tab.page.get_by_role("button", name="Remove").first.dblclick(delay=200)
    tab.sees(f"Removed {explanation.neighbors[0].id}").settled().reload()
    assert tab.page.get_by_text(re.compile("^Removed ")).count() == 1
    caption = "two dogs run through the snow"
    tab.page.get_by_label("Caption", exact=True).first.fill(caption)
    tab.click("Add this input to the memory").sees("now get another neighbor")
    changed = captioner.remove_example(explanation.neighbors[0].id).add_example(
        explanation, caption
    )
    edited = changed.explain(explanation).output
    assert tab.texts(".pair .answer")[:2] == [explanation.output, edited]
    assert visit(f"{bare}/photos").answer == explanation.output != edited
    assert tab.go("Explain", "Photos").answer == edited

    tab.go("Memory", "Edit memory").click("Save").click("Save in the workspace").sees(
        "Saved as my-edits"
    )
    tab.page.keyboard.press("Escape")
    assert tab.click("Undo").click("Undo").texts(".pair .answer") == [explanation.output] * 2
    assert (
        tab.click("Remove", 1).click("Load").click("my-edits").texts(".pair .answer")[1] == edited
    )
    tab.page.keyboard.press("Escape")
    tab.click("Undo").sees(f"Removed {explanation.neighbors[1].id}")

    tab.choose("Dataset", "IMDB").page.get_by_label("Your text").fill("A zebra of a film.")
    tab.click("Add this input to the memory").sees("Added added-")
    assert "A zebra of a film." in tab.texts(".st-key-gallery-editable .card")[0]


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

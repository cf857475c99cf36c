"""Start, the tour, Photos, Reviews and Code, as far as no browser is needed."""

import io
import json
import time
from concurrent.futures import Future

import pytest
from PIL import Image

import retaug
from retaug.common.errors import EncoderError
from retaug.data.sets import samples
from retaug.everyday import coco
from retaug.tasks import CODE, PHOTOS, REVIEWS
from retaug.ui import live, session
from tests.publisher import STALLS, noise, publishing

HOSTILE = "$5 or $6, *awful* :red[dull] <b>boring</b> :smile: <img src=x onerror=alert(1)> film"


@pytest.fixture(autouse=True)
def unmeasured(monkeypatch):
    """The sources come later, and so are a browser's to test."""
    monkeypatch.setattr(live, "_asked", lambda *_: Future())
    monkeypatch.setattr(live, "_PATIENCE", 0)


@pytest.fixture(scope="module")
def captioner():
    return retaug.load(PHOTOS.default_model)


@pytest.fixture(scope="module")
def cat(captioner):
    return captioner.explain(samples.sample("cat"))


def own_photo():
    Image.open(samples.photo_path("coffee")).rotate(180).save(photo := io.BytesIO(), "PNG")
    return photo.getvalue()


def labelled(explanation):
    return f"{explanation.output}, {explanation.probabilities[explanation.output]:.1%}"


def read(tab):
    return [card.get("id") for card in tab.view["cards"] if card["place"] is not None]


def text_shown(tab):
    return "".join(piece["text"] for piece in tab.view["answers"][0]["pieces"])


def test_start_leads_through_the_tour(app):
    tab = app()
    assert "Ramos" in tab.test.get("page_link")[0].value
    assert tab.click("ARNet (Chen and others, 2018)").address == "papers?paper=arnet"
    tab.go("").click("Take the three-step tour").sees("Step 1 of 3")
    assert tab.view["spotlight"] == "measured"
    cards = tab.click("Next").view["cards"]
    tab.go(f"tour?step=2&swap=chosen&neighbor={cards[2]['id']}")
    assert len(tab.view["cards"]) == len(cards) and read(tab) == [cards[2]["id"]]
    assert len(tab.click("Next").view["answers"]) == 2
    assert tab.click("Try a photo of your own").page == "photos"


def test_the_papers_models_are_marked_and_the_captioner_opens_on_a_photo_that_it_knows(app):
    tab = app("photos", owner=False)
    options = tab.widget("Model").options
    marked = [option for option in options if "paper" in option.lower()]
    assert [option.split()[4] for option in marked] == ["flickr8k/icr-weighted:", "flickr8k/arnet:"]
    under_first = options[options.index(marked[0]) + 1 : options.index(marked[1])]
    assert any("icr-memory-only" in option for option in under_first)
    assert all("└" in option for option in under_first) and "people and dogs" not in tab.text
    tab.choose("Model", "Retrieval paper")
    model = retaug.load(PHOTOS.published_model)
    assert tab.answer == model.explain(samples.sample("photographer")).output
    assert tab.text.count("people and dogs") == 1 and "(fails)" not in tab.text


def test_every_swap_and_steer_gives_the_librarys_answer(app, captioner, cat):
    def answer(**options):
        return captioner.explain(cat, **options).output

    tab = app("photos?sample=cat")
    assert tab.answer == cat.output and read(tab) == [*cat.context.ids] and tab.view["measuring"]
    assert tab.click("Random").answer == answer(neighbor="random")
    assert tab.view["cards"][0]["place"] == 0 and tab.view["cards"][0]["number"] > len(cat.context)
    assert tab.click("Random").click("Draw again").answer == answer(neighbor="random", seed=1)
    assert tab.click("None").answer == answer(neighbor="none") and not read(tab)
    tab.type("Begin the caption with", "xyzzy").sees("cannot write")
    assert tab.answer == answer(neighbor="none") and tab.view["undoable"] == 4
    tab.type("Begin the caption with", "").click("My own").type("Caption", "two dogs in the snow")
    assert tab.answer == answer(target="two dogs in the snow")
    tab.click("Any example").type("Search", "zebra").click("Only this")
    assert "zebra" in str(tab.view["cards"][1]) and len(read(tab)) == 1
    assert len(read(tab.click("Add", 1))) == 2
    for address, options in {
        "prefix=two+women": {"prefix": "two women"},
        "share=50": {"share": 0.5},
        "read=2&beam=2": {"read": 2, "beam": 2},
    }.items():
        assert tab.go(f"photos?sample=cat&{address}").answer == answer(**options)
    tab.sees("The highest score wins")


def click_cards(tab, monkeypatch, ids):
    """Sends what the view sends when a click leaves these cards read."""
    messages = iter([{"read": ids}])
    mounted = live.mounted_view

    def answering(key, data):
        return {**mounted(key, data), **next(messages, {})}

    with monkeypatch.context() as patch:
        patch.setattr(live, "mounted_view", answering)
        return tab.run()


def test_a_random_draw_keeps_its_cards_and_numbers_through_a_reload(app, monkeypatch):
    def cards():
        return [(card["number"], card["id"]) for card in tab.view["cards"]]

    tab = app("photos?sample=cat").click("Random")
    drawn, kept = cards(), read(tab)[1:3]
    assert read(click_cards(tab, monkeypatch, kept)) == kept and cards() == drawn
    assert read(tab.reload()) == kept and cards() == drawn


def test_a_typed_caption_is_dropped_and_restored_like_any_card(app, cat, monkeypatch):
    tab = app("photos?sample=cat").click("My own").type("Caption", "two dogs in the snow")
    typed, nearest = tab.answer, cat.context.ids[0]
    assert read(click_cards(tab, monkeypatch, [None, nearest])) == [nearest]
    assert tab.view["cards"][0]["excerpt"] == "two dogs in the snow"
    assert click_cards(tab, monkeypatch, [None, nearest]).answer == typed
    assert tab.widget("Caption").value == "two dogs in the snow"


def test_reading_fewer_neighbors_is_a_change_that_can_be_undone(app, cat):
    tab = app("photos?sample=cat").set("Neighbors to read", 2)
    assert [word["text"] for word in tab.view["before"]["words"]] == [*cat.words]
    assert tab.view["undoable"] == 1 and len(read(tab)) == 2
    assert "read" not in tab.set("Neighbors to read", len(cat.context)).query


def test_the_values_of_a_page_that_is_out_of_date_never_enter_the_address(app):
    tab = app("photos?sample=cat&read=3&beam=2")
    stale = tab.test._tree.get_widget_states()
    tab.go("photos?sample=cat&model=flickr8k/icr-weighted").run(stale)
    assert {*tab.query} == {"sample", "model"} and len(read(tab)) == 1


def test_a_links_error_and_a_search_end_with_their_photo(app):
    tab = app("photos?sample=cat&swap=chosen&neighbor=nobody&find=zebra").sees("nobody")
    assert not tab.click("Astronaut").texts("[role=alert]")
    assert tab.click("Any example").widget("Search").value == ""


def test_an_upload_stays_with_its_visitor_and_out_of_their_link(app):
    tab = app("photos?model=flickr8k/icr-weighted")
    first = tab.answer
    assert tab.upload("notes.jpg", b"no photo").sees("notes.jpg is not a photo").answer == first
    expected = retaug.load("flickr8k/icr-weighted").explain(own_photo())
    assert tab.upload("mine.png", own_photo()).reload().answer == expected.output
    assert [card["id"] for card in tab.view["cards"]] == [one.id for one in expected.neighbors]
    other = app(tab.type("Begin the caption with", "two women").address)
    assert other.sees("made with an upload that is not here").answer == first


def test_without_its_encoder_another_model_is_offered_and_never_answers_unasked(app, monkeypatch):
    def unreachable(collection):
        raise EncoderError("SigLIP could not be downloaded: no connection.")

    monkeypatch.setattr(session, "_lacks_encoder", lambda data: data.name == "everyday")
    monkeypatch.setattr(session, "fetch_encoder", unreachable)
    tab = app("photos?sample=cat")
    assert tab.view["answers"][0]["model"] == PHOTOS.default_model
    assert tab.upload("mine.png", own_photo()).sees("no connection").view is None
    tab.click("Use flickr8k/best instead, which knows fewer subjects")
    assert tab.view["answers"][0]["model"] == "flickr8k/best" and tab.query["sample"] == "yours"


def test_photos_come_after_the_terms_and_a_failure_costs_only_its_own(
    app, captioner, cat, monkeypatch
):
    def photos(count):
        deadline = time.monotonic() + 30
        while sum(found := [bool(card["photo"]) for card in tab.run().view["cards"]]) != count:
            assert time.monotonic() < deadline
        return found

    ids = captioner.with_memory("coco").explain(cat).context.ids
    paths = [f"val{2014 if name.startswith('COCO') else 2017}/{name}" for name in ids]
    with publishing() as publisher:
        monkeypatch.setattr(coco, "HOST", f"http://127.0.0.1:{publisher.server_port}")
        for number, path in enumerate(paths):
            if number != 3:
                publisher.offer(path, STALLS if number == 5 else noise(number))
        tab = app("photos?sample=cat&memory=coco").sees("CC BY 4.0")
        assert not any(photos(0)) and not publisher.sent and tab.view["cards"][0]["chips"]
        tab.click("Accept, and show the photos")
        assert [n for n, has in enumerate(photos(len(ids) - 2)) if not has] == [3, 5]
        tab.sees("error 404")
        for number in (3, 5):
            publisher.offer(paths[number], noise(number))
        publisher.closing.set()  # the request that hung ends
        tab.click("Try again")
        assert all(photos(len(ids))) and "Show the photos" not in tab.text


def test_with_the_datasets_cards_have_photos_for_whoever_accepted_the_terms(app, datasets):
    def shown(tab):
        return {(bool(card["photo"]), len(card["texts"])) for card in tab.view["cards"]}

    tab = app("photos?model=flickr8k/icr-weighted", owner=False)
    assert shown(tab) == {(False, 1)} and all(card["by_model"] for card in tab.view["cards"])
    tab.click("Accept, and show the photos").sees("Reference caption: ")
    assert tab.query["sample"] == "test split"
    assert {texts for _, texts in shown(tab)} == {5} and any(photo for photo, _ in shown(tab))
    app("reviews?model=imdb/sar-avg").click("Test split").sees("True label: ")


def test_a_review_is_typed_swapped_and_struck(app):
    model, tab = retaug.load(REVIEWS.default_model), app("reviews")
    expected = model.explain(HOSTILE)
    assert tab.type("Your text", HOSTILE).click("Classify").answer == labelled(expected)
    assert text_shown(tab) == HOSTILE and "awful" not in tab.address
    assert read(tab) == [*expected.context.ids]
    assert all(card["label"] and card["excerpt"] for card in tab.view["cards"])
    (other,) = set(model.labels) - {expected.given.target}
    assert tab.click("My own").answer == labelled(model.explain(expected, target=other))
    tab.click("Nearest").choose("Strike", "awful")
    assert tab.answer == labelled(model.explain(HOSTILE.replace("awful", " ")))
    tab.type("Your text", "?!").sees("The text has no words")
    assert tab.widget("Your text").value == "?!"
    assert tab.click("Furious").answer.startswith("negative") and not tab.texts("[role=alert]")
    assert tab.go("reviews?model=imdb/sar-avg&sample=yours&tab=words").texts(".shaded") == [HOSTILE]


def test_after_a_strike_a_dropped_card_keeps_its_place(app, monkeypatch):
    tab = app("reviews?sample=furious").choose("Strike", "painful")
    ids = [card["id"] for card in tab.view["cards"]]
    click_cards(tab, monkeypatch, ids[1:])
    assert [card["id"] for card in tab.view["cards"]] == ids and read(tab) == ids[1:]
    assert tab.view["cards"][0]["usual"]
    assert "swap" not in click_cards(tab, monkeypatch, ids).query


def test_a_class_gets_its_comment_and_neighbors_by_name(app):
    model, source = retaug.load(CODE.default_model), 'class Pair<T> { String s = "<b>$5</b>"; }'
    tab, expected = app("code").upload("Pair.java", source.encode()), model.explain(source)
    assert tab.answer == expected.output and text_shown(tab) == source
    names = [model.example(one.id).name for one in expected.neighbors]
    assert [card["title"] for card in tab.view["cards"]] == names
    assert tab.upload("letter.java", b"Dear reader").sees("not Java code").answer == expected.output


def test_the_earlier_systems_show_their_own_steps(app):
    model, address = retaug.load("flickr8k/semantic-attention"), "photos?sample=photographer&model="
    tab = app(address + model.name).choose("Strike", "camera").choose("Add", "snowboarder")
    after = model.explain(
        samples.sample("photographer"), attributes={"camera": 0, "snowboarder": 1}
    )
    assert tab.answer == after.output and not tab.view["before"]["same"]
    (gate,) = tab.go(f"{address}flickr8k/hard-attention").view["answers"][0]["words"][0][
        "attention"
    ]
    assert gate["name"] == "Gate on the photo"
    assert len(tab.go(f"{address}flickr8k/reviewnet").soup.select(".reviews img")) == 8
    assert len(tab.go("code?model=habeas/reviewnet").texts(".reviews > div")) == 8


def test_figures_and_files_can_be_taken_away(app):
    tab = app("photos?sample=cat&read=2&tab=figures&word=1").sees("Regions")
    assert b'"Neighbors"' in tab.download("shares.csv") and b"word 2" in tab.download(
        "attention-map.csv"
    )
    tab.go("photos?sample=cat&read=2&swap=random&tab=save")  # which has four subsets to answer
    record = json.loads(tab.download("explanation.json"))
    assert [*record["tokens"][0]["sources"]] == ["input", *read(tab)]
    tab.click("Make an offline page")
    assert f"<title>{tab.answer}</title>".encode() in tab.download("explanation.html")


@pytest.mark.parametrize(
    "address",
    [
        "photos?model=../../checkpoints/flickr8k/baseline&tab=x&word=99&swap=chosen&neighbor=../x&share=²",
        "photos?memory=/etc/passwd&read=0&swap=chosen&neighbor=%0A&layer=3&add=x",
        "photos?model=flickr8k/encdec&swap=random&share=50&read=3&tab=figures",
        "reviews?strike=0,,x,99999&swap=typed&target=<b>&sample=test+split&number=-1&prefix=a",
        "code?model=imdb/best&sample=cat&word=-1&swap=typed&target=%24&strike=1",
    ],
)
def test_a_hand_edited_address_still_gets_an_answer(app, address):
    assert app(address).answer

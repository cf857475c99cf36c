"""Neighbors, Edit memory and the Memory button."""

import re

import pytest

import retaug
from retaug.data.sets import samples

SHOP = ["a tabby named Zorblax", "an espresso in a crimson demitasse"]
ADD = "Add this input to the memory"
FARTHEST_NEIGHBOR = """plot => {
    plot.scrollIntoView({block: "center"});
    const {x, y, customdata} = plot.data.find((trace) => trace.name == "Its neighbors");
    const {xaxis, yaxis} = plot._fullLayout;
    const box = plot.querySelector(".nsewdrag").getBoundingClientRect();
    const far = x.map((_, n) => Math.hypot(x[n] - x[0], y[n] - y[0]));
    const n = far.indexOf(Math.max(...far));  // clear of the star
    return [box.x + xaxis.l2p(x[n]), box.y + yaxis.l2p(y[n])];
}"""


@pytest.fixture(scope="module")
def captioner():
    return retaug.load("everyday/best")


def answers(tab):
    """Without the edits, and with them."""
    return tab.texts(".pair .answer")[:2]


def test_typed_sentences_become_a_memory_that_is_edited_saved_and_browsed(app, captioner):
    tab = app("edit_memory?sample=cat")
    tab.type("Your own sentences, one to a line", "\n".join([*SHOP, "?!"]))
    tab.click("Add to its own").sees("Skipped line 3")
    mine = captioner.with_memory(SHOP, add=True)
    explanation = mine.explain(samples.sample("cat"))
    assert answers(tab.reload()) == [explanation.output] * 2 and "Zorblax" in explanation.output
    assert "Zorblax" not in answers(app(tab.address).sees("memory is not here"))[0]

    tab.type("Search", "zorblax").click("Remove").sees(f"Removed “{SHOP[0]}”").type("Search", "")
    assert answers(tab) == [explanation.output, captioner.explain(explanation).output]
    tab.choose("Memory", "Its own").sees("do not apply to this memory, and are kept: 1")
    tab.click("Remove").choose("Memory", "Yours, added").sees(f"Removed “{SHOP[0]}”")

    tab.type("Its name", "shop").click("Save this memory").sees("Memory: saved: shop, added")
    tab.go("neighbors").sees("Memory: saved: shop, added").choose("Memory", "Saved: shop")
    assert sorted(tab.texts(".st-key-gallery-all .card p")) == SHOP
    tab.click("Delete this saved memory").sees("Memory: its own")
    assert retaug.list_memories() == []


def test_edits_stay_with_their_browser_and_can_be_undone_and_saved(app, captioner):
    explanation = captioner.explain(samples.sample("cat"), k=8)
    first, second = (neighbor.id for neighbor in explanation.neighbors[:2])
    caption = "two dogs run through the snow"
    changed = captioner.remove_example(first).add_example(explanation, caption)
    edited = changed.explain(explanation).output
    tab = app("edit_memory?sample=cat").click("Remove").reload()
    tab.widget("Caption").set_value(caption)
    tab.click(ADD).sees(f"Added your photo as “{caption}”").sees("now get another neighbor")
    assert answers(tab) == [explanation.output, edited] != [edited] * 2
    assert answers(app(tab.address)) == [explanation.output] * 2

    tab.click("Save in the workspace").sees("Saved as my-edits")
    assert answers(tab.click("Undo").click("Undo")) == [explanation.output] * 2
    assert answers(tab.click("Remove", 1).click("my-edits"))[1] == edited
    tab.click("Undo").click("Replace those saved under this name").sees("Saved as my-edits")
    assert captioner.load_edits("my-edits").edits == captioner.remove_example(second).edits

    visitor = app(tab.address, owner=False).click("Remove")
    assert not re.search("Save in the workspace|Replace those|my-edits", visitor.text)
    visitor.upload("e.json", tab.download("my-edits.json"), "of edits")
    assert second not in visitor.texts(".card > .id") and first in visitor.texts(".card > .id")


def test_edits_that_fit_only_another_model_are_saved_downloaded_and_loaded(app):
    best, papers = retaug.load("imdb/best"), retaug.load("imdb/sar-avg")
    only_best = next(name for name in best.memory.ids if name not in papers.memory.rows)
    shared = next(name for name in best.memory.ids if name in papers.memory.rows)
    made = best.remove_example(only_best).remove_example(shared)
    made.save_edits("first")
    tab = app("edit_memory?model=imdb/sar-avg").click("first").sees("are kept: 1")
    tab.click("Save in the workspace").sees("Saved as my-edits")
    assert best.load_edits("my-edits").edits == made.edits
    other = app("edit_memory?model=imdb/sar-avg", owner=False)
    other.upload("e.json", tab.download("my-edits.json"), "of edits").sees("are kept: 1")
    assert other.choose("Model", "imdb/best:").text.count("Removed “") == 2


def test_a_box_in_a_closed_popover_opens_with_its_text(visit, bare):
    tab, label = visit(f"{bare}/edit_memory"), "Your own sentences, one to a line"
    tab.click("Memory: its own").page.get_by_label(label).fill(SHOP[0])
    tab.page.get_by_label(label).blur()
    tab.settled().reload().click("Remove").click("Memory: its own")
    assert tab.page.get_by_label(label).input_value() == SHOP[0]
    tab.page.keyboard.press("Escape")
    assert tab.click("Save").page.get_by_label("Name", exact=True).input_value() == "my-edits"


def test_relabel_offers_another_label_and_the_history_quotes_the_example(app):
    model, text = retaug.load("imdb/sar-avg"), "A zebra of a film."
    nearest = model.example(model.explain(text).neighbors[0].id)
    (other,) = set(model.labels) - {nearest.label}
    tab = app("edit_memory?model=imdb/sar-avg").upload("mine.txt", text.encode())
    assert tab.widget("Label", 1).options == [other]
    opening = " ".join(nearest.text[:40].split())
    tab.click("Apply").sees(f"Relabelled “{opening}").sees(f"from {nearest.label} to {other}")
    tab.click("Apply").sees(f"from {other} to {nearest.label}")
    tab.click(ADD).sees(f"Added “{text}” as {model.labels[0]}")


def test_an_added_review_shows_as_one_vote_of_many(app):
    model, text = retaug.load("imdb/best"), samples.sample("furious")
    tab = app("edit_memory?dataset=imdb&sample=furious")
    tab.widget("Label").set_value("positive")
    tab.click(ADD)
    read = model.add_example(text, "positive").explain(text).given.neighbors
    positive = sum(neighbor.label == "positive" for neighbor in read)
    assert tab.texts(".tally")[1] == f"{64 - positive} negative {positive} positive"
    assert len(tab.sees("one vote of 64").soup.select(".squares .edited")) == 1
    tab.click("Try the same edits on imdb/sar-avg, which reads one neighbor").sees("Added “")
    assert not tab.texts(".tally")


def test_stored_scores_do_not_pass_for_those_of_a_changed_memory(app):
    def caveats(tab):
        return ["not this one" in str(answer) for answer in tab.view["answers"]]

    tab = app(address := "compare?models=everyday/best&memories=own,coco")
    assert caveats(tab) == [False, True]
    assert caveats(tab.go("edit_memory").click("Remove").go(address)) == [True, True]


def test_the_memory_is_searched_and_walked(app):
    tab = app("neighbors?dataset=imdb").choose("Label", "negative").type("Search", "zombie mall")
    cards = tab.texts(".st-key-gallery-all .card")
    assert cards and all("zombie" in card.lower() and "negative" in card for card in cards)
    first = tab.texts(".st-key-gallery-all .card > .id")[0]
    assert tab.click("Open").texts(".st-key-gallery-open .card > .id") == [first]
    neighbor = tab.texts(".st-key-gallery-near .card > .id")[0]
    assert tab.click("Open").texts(".st-key-gallery-open .card > .id") == [neighbor] != [first]
    tab.click("Back to the input").sees("The star is this input")


@pytest.mark.parametrize(
    "address",
    [
        "neighbors?dataset=/etc&example=/etc/passwd&page=0&entries=x",
        "edit_memory?memory=saved-../x&model=pmnist/arnet&sample=yours&own=x",
        "your_data?view=x&model=x&metric=x&test-upload=x&memory=yours",
    ],
)
def test_a_hand_edited_address_is_reported_and_never_raises(app, address):
    assert app(address).texts("[role=alert]")


def test_on_a_phone_one_tap_opens_a_dot_and_the_toolbar_leaves_the_legend_free(visit, bare):
    phone = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
    tab = visit(f"{bare}/neighbors?find=lighthouse&memory=coco", **phone)
    plot = tab.page.locator(".js-plotly-plot")
    spot = plot.evaluate(FARTHEST_NEIGHBOR)
    toolbar, legend = (plot.locator(part).bounding_box() for part in (".modebar", ".legend"))
    assert toolbar["y"] + toolbar["height"] < legend["y"]
    tab.page.touchscreen.tap(*spot)
    assert "example=" in tab.settled().page.url


def test_a_lasso_holds_whatever_lies_inside_it_now(visit, bare):
    def inside():
        return int(tab.page.get_by_text("in the lasso").inner_text().split()[0].replace(",", ""))

    tab = visit(f"{bare}/neighbors?find=red+bus&memory=coco&tool=lasso")
    area = tab.page.locator(".js-plotly-plot .nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    for n, (x, y) in enumerate([(0.01, 0.08), (0.99, 0.08), (0.99, 0.99), (0.01, 0.99)]):
        tab.page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
        if not n:
            tab.page.mouse.down()
    tab.page.mouse.up()
    few = tab.sees("in the lasso").settled() and inside()
    assert tab.type("Search", "bus") and inside() > few > 0
    tab.type("Search", "").click("Put your own input on the map")
    assert tab.texts("h3") == ["Examples", "Its nearest neighbors"]
    assert tab.click("Cat").texts("h3") == ["Its nearest neighbors", "Examples"]
    assert "in the lasso" not in tab.click("Let go of the lasso").page.content()


def test_a_double_click_removes_one_example(visit, bare):
    tab = visit(f"{bare}/edit_memory")
    tab.page.get_by_role("button", name="Remove").first.dblclick(delay=200)
    assert tab.sees("Removed ").settled().page.get_by_text(re.compile("^Removed ")).count() == 1

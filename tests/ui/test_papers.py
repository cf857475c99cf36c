"""The Papers page, and its figures in a browser."""

import json
from xml.etree import ElementTree

from playwright.sync_api import expect

import retaug
from retaug.data.sets import flickr8k, samples
from retaug.plots.papers.page import papers_html


def figures(tab):
    shown = (json.loads(part.proto.json) for part in tab.test.get("bidi_component"))
    return {data["figure"]: data for data in shown if "figure" in data}


def test_each_paper_has_its_diagram_claims_and_tables_without_any_dataset(app):
    tab = app("papers", owner=False).sees("people and dogs").sees("is no refutation")
    assert figures(tab)["retrieval"]["neighbor"]["byModel"]
    assert [row["CIDEr published"] for row in tab.table()][:2] == [0.4526, 0.4815]
    assert figures(tab.choose("Input", "Review: furious"))["retrieval"]["reads"] == "review"
    tab.click("ARNet").sees("Chen and others").click("As the paper takes them")
    assert figures(tab).keys() == {"arnet", "claims"} and not tab.texts("[role=alert]")
    links = {
        claim["href"] for group in figures(tab)["claims"]["groups"] for claim in group["claims"]
    }
    assert "digits?models=pmnist/zoneout,pmnist/arnet" in links


def test_it_opens_on_a_test_photo_once_there_are_any_but_a_page_to_publish_holds_none(
    app, datasets
):
    diagram = figures(app("papers"))["retrieval"]
    assert diagram["neighbor"]["photo"] and not diagram["neighbor"]["byModel"]
    model = retaug.load("flickr8k/icr-weighted")
    neighbor = model.example(model.explain(samples.sample("photographer")).neighbors[0].id)
    assert flickr8k.find() and neighbor.captions[0] not in papers_html()


def test_the_diagram_steps_switches_and_downloads_and_a_claim_opens_compare(visit, bare):
    tab = visit(f"{bare}/papers", viewport={"width": 1366, "height": 657})
    page = tab.page
    tab.in_view("[data-key=initialMemory]").in_view("[data-key=word-0]")
    page.locator("[data-key=word-0]").focus()
    page.keyboard.press("ArrowRight")
    model = retaug.load("flickr8k/icr-weighted")
    second = model.explain(samples.sample("photographer")).tokens[1]
    expect(page.locator("[data-key=word]")).to_contain_text(
        f"{second.text}{second.probability:.0%}"
    )

    page.locator("[data-key=level2]").focus()
    expect(page.get_by_role("tooltip").filter(has_text="softmax")).to_be_visible()
    page.get_by_role("switch", name="Multi-level attention").press("Space")
    ablation = retaug.load("flickr8k/icr-memory-only")
    expect(page.locator("[data-key=score]")).to_contain_text(f"{ablation.scores['cider']:.3f}")
    caption = ablation.explain(samples.sample("photographer")).output
    assert page.locator(".word text").all_text_contents() == caption.split()

    with page.expect_download() as started:
        page.get_by_role("button", name="Download SVG").first.click()
    picture = started.value.path().read_text("utf-8")
    assert "icr-memory-only" in "".join(ElementTree.fromstring(picture).itertext())
    assert "var(" not in picture and "class=" not in picture

    page.get_by_role("link", name="Retrieval improves captions").click()
    expect(page.locator("h1")).to_have_text("Compare")
    assert "icr-weighted" in tab.settled().page.url
    page.go_back()
    expect(page.locator("h1")).to_have_text("Papers")
    assert "models=" not in page.url

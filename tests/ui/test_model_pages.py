"""Results, Compare and Digits."""

import json
from dataclasses import replace

import pytest

import retaug
from retaug.data.sets import samples
from retaug.evaluation.results import load_results
from retaug.everyday import coco
from retaug.plots.live.data import Row, comparison_data
from retaug.store.cards import find_card, readable_cards
from retaug.tasks.variants import SYSTEMS
from retaug.ui import live


@pytest.fixture
def rows(monkeypatch):
    """What Compare hands to the live view, whose measuring is tested with that view."""
    shown = []
    monkeypatch.setattr(live, "comparison", lambda entries: shown.__setitem__(slice(None), entries))
    return shown


def test_results_need_no_dataset(app):
    tab = app("results?dataset=habeas").sees("by BLEU-4; ARNet narrows the gap")
    assert "Classes" not in tab.text
    trained = [row for row in tab.table() if row["Model"] != "copy"]
    assert all(value == value for row in trained for value in row.values())  # no cell is NaN
    tab.go("results?dataset=flickr8k&view=pair")
    tab.sees(retaug.compare("flickr8k/baseline", "flickr8k/icr-weighted").summary)
    assert "→ (the neighbor's" in tab.choose("Second", "copy").texts(".quiet")[0]
    tab.click("Controls").sees("rank correlation")
    assert len(tab.click("Training").widget("Models").value) == 5


def test_results_open_on_a_picture_and_recommend_no_shipped_model(app):
    tab = app("results?dataset=pmnist").sees("10,000 digits that no model was trained on")
    assert "Use pmnist" not in tab.text and not tab.test.code
    (chart,) = tab.test.get("plotly_chart")
    dots = json.loads(chart.proto.spec)["data"][0]
    stored = [
        card.scores["accuracy"] for card in readable_cards().values() if card.data.name == "pmnist"
    ]
    assert (
        dots["x"] == pytest.approx(sorted(stored, reverse=True))
        and min(dots["error_x"]["array"]) > 0
    )
    ids = load_results(find_card("everyday/best")).ids
    from_coco = sum(map(coco.is_its, ids))
    origins = {0: "all from Flickr8k", len(ids): "all from COCO"}
    tab.go("results?dataset=everyday").sees(f"{len(ids):,} captioned photos that no model")
    tab.sees(origins.get(from_coco, f"{from_coco:,} from COCO"))


def test_compare_warns_once_and_shows_what_each_system_attends_to():
    names = "semantic-attention", "soft-attention", "reviewnet"
    answers = [
        retaug.load(f"flickr8k/{name}").explain(samples.sample("astronaut")) for name in names
    ]

    def compared(*far):
        pairs = zip(names, answers, far, strict=True)
        return comparison_data([Row(n, "", replace(a, far_from_memory=f)) for n, a, f in pairs])

    data = compared(True, True, True)
    assert [text[:17] for text in data["warnings"]] == ["This photo is far"]
    assert not any(answer["warnings"] for answer in data["answers"])
    assert compared(False, False, True)["warnings"][0].startswith("For “reviewnet”: This photo")
    semantic, soft, review = (answer["words"][1] for answer in data["answers"])
    assert any(f"“{word}”" in semantic["on_others"] for word in answers[0].attributes)
    assert soft["gated"] and not semantic["gated"] and "review steps" in review["on_others"]


def test_compare_opens_on_four_ways_to_caption_a_photo(app, rows):
    app("compare")
    names = ["everyday/best-control", "everyday/best", "everyday/arnet", "flickr8k/icr-weighted"]
    assert [row.model.name for row in rows] == names
    assert (
        rows[2].explanation.output
        == retaug.load(names[2]).explain(samples.sample("astronaut")).output
    )


def test_compare_gives_each_memory_a_row(app, rows):
    app("compare?models=everyday/best-control,everyday/best&memories=own,coco")
    assert [row.model.is_changed for row in rows] == [False, False, True]
    assert "not this one" in rows[2].note and "not this one" not in rows[1].note


def test_ready_made_sets_stay_with_the_task(app, rows):
    tab = app("compare?dataset=imdb&models=,")
    assert "ARNet and" not in tab.text and "From NIC" not in tab.text
    tab.go("compare?models=,").sees("From NIC to retrieval (on Flickr8k photos)")
    tab.click("With and without retrieval")
    assert [row.model.name for row in rows] == ["everyday/best-control", "everyday/best"]


def test_the_set_of_earlier_systems_runs_each_of_them(app, rows):
    app("compare?models=,").click("From NIC to retrieval (on Flickr8k photos)")
    assert [row.model.name for row in rows] == [f"flickr8k/{n}" for n in (*SYSTEMS, "icr-weighted")]
    assert "Vinyals" in rows[0].note
    hard = rows[list(SYSTEMS).index("hard-attention")].explanation
    assert ((hard.regions > 0).sum((1, 2)) == 1).all()


def test_a_changed_answer_opens_in_compare(app, rows, datasets):
    tab = app("results?dataset=flickr8k&view=pair")
    change = tab.texts(".quiet")[0].partition(": ")[2]
    tab.click("Open in Compare")
    assert [row.explanation.output for row in rows] == change.split(" → ")


def test_a_visitor_is_offered_the_terms_where_the_photos_are_installed(app, datasets, monkeypatch):
    monkeypatch.setattr("retaug.ui.state_paths.one_input", lambda *_: None)
    tab = app("results?dataset=flickr8k&view=pair", owner=False)
    assert "needs the dataset" not in tab.text and "Open in Compare" not in tab.text
    tab.click("Accept, and show the photos").run().sees("Open in Compare")
    tab = app("hidden_states?dataset=flickr8k&point=1", owner=False).sees("terms accepted")
    assert "a person's words, which" not in tab.click("Accept, and show the photos").run().text


def test_variants_that_differ_are_described_differently():
    ideas = {name: card.idea for name, card in readable_cards().items()}
    assert "Ramos" in ideas["flickr8k/icr-arnet"] and "Chen" in ideas["flickr8k/icr-arnet"]
    reviews = [idea for name, idea in ideas.items() if name.startswith("imdb/sar-")]
    assert len(set(reviews)) == len(reviews) > 5


def test_scrubbing_shows_each_variants_belief_at_that_step(app):
    names = ("baseline", "zoneout", "arnet", "arnet-control", "dropout")
    beliefs = [retaug.load(f"pmnist/{n}").explain(samples.drawn("5")).beliefs for n in names]

    def believed(step):
        return sorted(
            f"{now.argmax()} with probability {now.max():.1%}"
            for now in (belief[step - 1] for belief in beliefs)
        )

    tab = app("digits?step=100").upload("mine.png", samples.drawn("5"))
    assert sorted(tab.set("Pixels read", 100).texts(".answer")) == believed(100)
    assert sorted(tab.set("Pixels read", 784).texts(".answer")) == believed(784)


def test_a_digit_that_one_variant_fixed_opens_from_results(app, datasets):
    tab = app("results?dataset=pmnist&view=pair")
    change = tab.texts(".quiet")[0].partition(": ")[2]
    answers = tab.click("Open in Digits").texts(".answer")
    assert " → ".join(answer[0] for answer in answers) == change
    tab.sees(f"True label: {change[-1]}")

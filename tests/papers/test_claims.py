"""The claims, the published figures beside them, and the numbers in the diagrams."""

import numpy as np
import pytest

import retaug
from retaug.common.files import APP_ROOT
from retaug.data.sets import samples
from retaug.papers import attention, claims, published, walkthrough
from retaug.papers.published import ARNET, PAPERS, RETRIEVAL
from retaug.plots.papers import diagrams, forest, tables
from retaug.store.cards import find_card


def models_of(names):
    return {name: retaug.load(name) for name in names}


def test_the_shift_compares_the_halves_of_each_caption():
    shift = attention.shift([np.array([0.1, 0.9, 0.3]), np.array([0.0, 0.2, 0.4, 0.6])])
    assert shift["rise"].value == pytest.approx(((0.3 - 0.1) + (0.5 - 0.1)) / 2)
    assert [mean.value for mean in shift["by_word"]] == pytest.approx([0.05, 0.55, 0.35])


def test_the_stored_shift_is_of_the_weights_that_ship():
    digest = find_card(attention.SHIFT_MODEL).weights_digest
    assert attention.stored_shift()["weights_digest"] == digest


@pytest.mark.parametrize(
    ("paper", "contrast", "expected"),
    [
        (RETRIEVAL, ("flickr8k", "cider", "icr-weighted", "baseline"), 0.4897 - 0.4526),
        (ARNET, ("flickr8k", "cider", "arnet", "arnet-control"), 1.034 - 0.996),  # on COCO
        (ARNET, ("habeas", "d_pw", "encdec-arnet", "encdec-control"), 0.699 - 0.722),
        (ARNET, ("pmnist", "accuracy", "arnet", "arnet-control"), 0.933 - 0.914),
    ],
)
def test_a_published_difference_is_of_that_papers_own_table(paper, contrast, expected):
    assert published.difference_in(paper, *contrast) == pytest.approx(expected)


@pytest.mark.parametrize("paper", PAPERS.values(), ids=PAPERS)
def test_the_forest_plot_has_every_claim_inside_its_scale_and_the_readme_has_them_too(paper):
    findings = claims.findings(paper)
    groups = forest.forest_plot(paper.name, findings)["groups"]
    assert len({group["title"] for group in groups}) == len(groups)
    assert sum(len(group["claims"]) for group in groups) == len(findings)
    picture = (APP_ROOT / "docs" / f"claims-{paper.name}.svg").read_text("utf-8")
    for group in groups:
        for claim in group["claims"]:
            value, low, high = claim["difference"]
            assert min(group["ticks"]) <= low <= value <= high <= max(group["ticks"])
            supported = high < 0 if group["lowerIsBetter"] else low > 0
            assert (claim["verdict"] == "held") == supported
            assert f"{abs(high):.{group['digits']}f})" in picture, "download it again from Papers"


def test_each_switch_of_the_diagram_gives_the_model_that_was_trained_so():
    models = models_of(walkthrough.ABLATIONS["flickr8k"].values())
    photo = models["flickr8k/baseline"].encode(samples.sample("photographer"))
    for variant in diagrams.retrieval_diagram(models, photo)["variants"]:
        model = models[f"flickr8k/{variant['name']}"]
        retrieval = model.card.variant.retrieval
        paths = (retrieval.initial_memory, retrieval.multi_level) if retrieval else (False, False)
        assert (variant["initialMemory"], variant["multiLevel"]) == paths
        assert " ".join(step["word"] for step in variant["steps"]) == model.explain(photo).output
        assert (variant["cellState"] == variant["retrieved"]) == variant["initialMemory"]
        for step in variant["steps"]:
            assert sum(step["level1"]) == pytest.approx(1, abs=0.003)
            assert (step["share"] is not None) == variant["multiLevel"]


def test_a_reviews_steps_are_the_answers_to_its_beginnings():
    model = retaug.load("imdb/sar-avg")
    whole = model.explain("A wonderful start. Then it is awful, dull and far too long.")
    steps = walkthrough.of_review(whole).steps
    beginning = model.explain("A wonderful start", neighbor=whole.neighbors[0].id)
    assert steps[2].choices == pytest.approx(beginning.probabilities)
    assert steps[-1].choices == pytest.approx(whole.probabilities)
    assert [len(step.level_1) for step in steps] == list(range(1, len(whole.tokens) + 1))
    assert steps[2].choices["positive"] > 0.5 > steps[-1].choices["positive"]


def test_the_two_runs_part_only_after_their_first_different_word():
    models = models_of(walkthrough.ARNET_PAIR.values())
    photo = models["flickr8k/arnet"].encode(samples.sample("photographer"))
    for runs in diagrams.arnet_diagram(models, photo, "a man sleeps")["models"].values():
        assert [state["word"] for state in runs["forced"]] == ["a", "man", "sleeps", "(end)"]
        assert [state["word"] for state in runs["free"][:2]] == ["a", "man"]
        assert runs["gaps"][:3] == [0, 0, 0] and runs["gaps"][3] > 0.05


def test_the_tables_set_our_scores_beside_the_published():
    rows = tables.score_rows(RETRIEVAL, published.TABLES["reviews"], ["accuracy"])
    assert len(rows) == 7  # without sar-raw, which the paper lacks
    ours = find_card("imdb/baseline").scores["accuracy"]
    assert (rows[0]["Accuracy here"], rows[0]["Accuracy published"]) == (ours, 0.893)
    assert tables.distance_rows()[0]["Published"] == "0.760 → 0.595 (-22%)"

"""The models that ship, run for real."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.stats import binomtest

import retaug
from retaug.common.files import SHIPPED_MODELS
from retaug.data.sets import flickr8k, habeas, imdb, mnist, samples
from retaug.evaluation import metrics
from retaug.evaluation.evaluator import answers, answers_under
from retaug.evaluation.results import load_results
from retaug.exposure import discrepancy
from retaug.retrieval import encoders
from retaug.store.cards import find_card
from retaug.tasks import TASKS

NAMES = [
    f"{p.parent.parent.name}/{p.parent.name}" for p in SHIPPED_MODELS.glob("*/[!.]*/card.json")
]
PHOTO = samples.photo_path("photographer")
ELSEWHERE = {
    "positive": [
        "Loved it!",
        "Excellent soup, and the staff were wonderful.",
        "A great little kettle.",
    ],
    "negative": [
        "Awful.",
        "The battery died after a week. A waste of money.",
        "Dirty room, rude staff, terrible.",
    ],
}


def test_the_checkpoints_keep_their_budget_and_format():
    files = [path for path in SHIPPED_MODELS.rglob("*") if path.is_file()]
    sizes = [path.stat().st_size for path in files]
    assert sum(sizes) < 200e6 and max(sizes) < 40e6
    assert {path.suffix for path in files} == {".json", ".safetensors"}


def test_every_variant_ships_and_the_headline_contrasts_have_three_seeds():
    for task, dataset in ((name, one.dataset) for name, one in TASKS.items() if one.variants):
        repeated = {*TASKS[task].arms, "encdec-control"} if dataset != "pmnist" else set()
        if dataset == "habeas":
            repeated -= {"baseline", "icr-weighted"}
        for name in TASKS[task].variants:
            variant = TASKS[task].variant(name, dataset)
            card = find_card(f"{dataset}/{name}")
            seeds = load_results(card).seeds
            assert card.variant == variant and len(seeds) == (3 if name in repeated else 1)
            if task == "caption":
                assert "meteor" in card.scores
                # BERTScore was not measured for the second stages.
                assert variant.continues or all("bertscore" in seed for seed in seeds)
            if task == "comment":
                assert {"bleu4", "meteor", "d_mc"} <= metrics.on_unseen(card.scores).keys()


def test_the_best_classifier_holds_up_on_short_reviews_of_other_things():
    model = retaug.load("imdb/best")
    for label, texts in ELSEWHERE.items():
        assert [model.explain(text).output for text in texts] == [label] * len(texts)
    assert not model.explain(samples.REVIEWS["furious"]).far_from_memory
    for text in ("Der Film war langweilig, und ich bin früh gegangen.", "这部电影非常无聊"):
        assert model.explain(text).far_from_memory


def test_the_best_captioner_takes_any_shape_and_knows_what_is_no_photo():
    model, photo = retaug.load("flickr8k/best"), Image.open(samples.photo_path("astronaut"))
    for size in ((1600, 500), (300, 700), (96, 96)):
        assert {"woman", "man", "boy", "girl", "person"} & set(
            model.explain(photo.resize(size)).output.split()
        )
    screenshot = Image.new("RGB", (600, 400), "white")
    ImageDraw.Draw(screenshot).multiline_text(
        (20, 20), Path(__file__).read_text("utf-8")[:900], "black"
    )
    assert model.explain(screenshot).far_from_memory


def test_edits_made_under_one_encoder_hold_under_another():
    typed = "two dogs run through the snow"
    retaug.load("flickr8k/icr-weighted").add_example(PHOTO, typed).save_edits("mine")
    explanation = retaug.load("flickr8k/best").load_edits("mine").explain(PHOTO)
    assert explanation.neighbors[0].id.startswith("added-") and "snow" in explanation.word_map.words


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("pmnist")])
def test_every_model_explains_without_a_dataset(name):
    model = retaug.load(name)
    explanation = model.explain(samples.sample(model.card.data.task.samples[0]))
    distances = [neighbor.distance for neighbor in explanation.neighbors]
    assert len(distances) >= 5 and distances == sorted(distances)
    contents = list(model.examples([neighbor.id for neighbor in explanation.neighbors]))
    worded = [bool(content.text or content.description or content.name) for content in contents]
    # A description that repeats a real caption is left out, and the keywords then stand alone.
    assert np.mean(worded) >= 0.75
    assert all(said or content.keywords for said, content in zip(worded, contents, strict=True))
    assert model.card.weights_digest
    json.dumps(explanation.to_dict(), allow_nan=False)
    stored = metrics.scores(load_results(model.card).columns)
    assert stored == pytest.approx({metric: model.scores[metric] for metric in stored})


def test_plain_reviews_get_their_label_at_any_length():
    model = retaug.load("imdb/sar-avg")
    assert model.explain(samples.REVIEWS["delighted"]).output == "positive"
    book = model.explain(samples.REVIEWS["furious"] * 2000)
    read = [token.attention for token in book.tokens if token.attention is not None]
    assert book.output == "negative" and len(read) == 400 and sum(read) == pytest.approx(1)


def test_a_training_review_does_not_retrieve_itself_or_its_film():
    model = retaug.load("imdb/sar-avg")
    memory = model.memory
    explanation = model.explain(model.example(memory.ids[0]).text.replace("\n", "<br />"), k=20)
    assert memory.families[0] not in {
        memory.families[memory.row(n.id)] for n in explanation.neighbors
    }


def test_a_swap_never_runs_the_encoder(monkeypatch):
    model = retaug.load("flickr8k/icr-weighted")
    explanation = model.explain(PHOTO)
    monkeypatch.setattr(encoders.PhotoEncoder, "encode", None)
    assert (
        model.explain(explanation, target="two dogs run through the snow").output
        != explanation.output
    )
    assert retaug.load("flickr8k/baseline").explain(explanation).given is None


def test_threads_get_the_answers_they_would_get_alone():
    captioner, classifier = retaug.load("flickr8k/icr-weighted"), retaug.load("imdb/sar-avg")
    jobs = [(captioner, samples.photo_path(name)) for name in ("cat", "coffee", "rocket")]
    jobs += [(classifier, text) for text in samples.REVIEWS.values()]

    def answer(job):
        return job[0].explain(job[1]).to_dict()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answer, jobs)) == list(map(answer, jobs))


@pytest.mark.parametrize("reader", [flickr8k, habeas])
def test_stored_captions_and_their_scores_come_from_the_stored_weights(datasets, reader):
    dataset, count = reader.read(), 12
    references = [example.targets for example in dataset.test]
    for name in (name for name in NAMES if name.startswith(dataset.name)):
        model, stored = retaug.load(name), load_results(find_card(name))
        split = model.look_up(dataset, dataset.test[:count])
        fresh = answers(model, split)
        same = np.array(fresh.outputs) == stored.outputs[:count]
        assert same.sum() >= count - 1  # processors round differently
        assert (fresh.columns["ngrams"] == stored.columns["ngrams"][:count])[same].all()
        paths = discrepancy.split_paths(
            model.reader.with_input_words(split.examples), split, stored.outputs[:count]
        )
        d_pw = discrepancy.cosine_distance(*discrepancy.end_states(paths))
        assert np.median(np.abs(d_pw - stored.columns["d_pw"][:count])) < 1e-3
    cider = metrics.caption_columns(stored.outputs, references)["cider"]  # needs the whole split
    np.testing.assert_allclose(cider, stored.columns["cider"], atol=1e-4)


@pytest.mark.parametrize("reader", [imdb, mnist])
def test_stored_labels_come_from_the_stored_weights(datasets, reader):
    dataset = reader.read()
    rows = slice(None, None, len(dataset.test) // 50)
    for name in (name for name in NAMES if name.startswith(dataset.name)):
        model, stored = retaug.load(name), load_results(find_card(name)).columns
        fresh = answers(model, model.look_up(dataset, dataset.test[rows])).columns
        assert (fresh["truth"] == stored["truth"][rows]).all()
        assert np.mean(fresh["answer"] == stored["answer"][rows]) >= 0.98
        assert np.median(np.abs(fresh["confidence"] - stored["confidence"][rows])) < 1e-3


def test_the_stored_controls_are_those_of_the_stored_weights(datasets):
    """On all 1,000 photos the swaps would take minutes, so the rates are held to a sample's."""
    dataset, model = flickr8k.read(), retaug.load("flickr8k/icr-weighted")
    raw = retaug.load("flickr8k/icr-raw")  # which all but ignores its neighbor
    for one, other in ((model, raw), (raw, model)):
        split = one.look_up(dataset, dataset.test[:40])
        found = answers_under(one, split, ["true", "random"])
        changed = int(np.sum(np.array(found["true"].outputs) != found["random"].outputs))
        own, others = (
            binomtest(changed, 40, m.controls["random"]["changed"]) for m in (one, other)
        )
        assert own.pvalue > 0.01 > others.pvalue


def test_any_model_is_scored_on_a_public_dataset_with_its_own_number_of_neighbors(datasets):
    best = retaug.experiment("imdb/best", "imdb", neighbors=[], limit=8)
    plain = retaug.experiment("imdb/baseline", "imdb", limit=8)
    assert (list(best.by_neighbors), best.scores) == ([0, 64], best.by_neighbors[64])
    assert plain.by_neighbors == {} and plain.scores["accuracy"] > 0.5
    assert {case.gain for case in plain.cases} == {None}

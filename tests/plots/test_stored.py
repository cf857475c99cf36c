"""Stored drops are what the model itself gives."""

import numpy as np
import pytest

import retaug
from retaug.data.sets import samples
from retaug.plots.live.stored import stored_view, unpacked
from tests.made_up import frozen, photo_at, tiny


def assert_is_the_models(data, model, explanation):
    """Holds a view's words, attention and measured sources to a fresh answer."""
    words = data["answers"][0]["words"]
    sources = model.sources(explanation)
    assert [word["text"] for word in words] == explanation.words
    read = sorted(
        (card["place"], card["id"]) for card in data["cards"] if card["place"] is not None
    )
    assert tuple(name for _, name in read) == explanation.context.ids
    close = {"atol": 2e-3}  # processors differ; the view shows whole percents
    np.testing.assert_allclose(
        [word["measured"]["values"] for word in words], sources.values, **close
    )
    np.testing.assert_allclose(
        [word["measured"]["prior"] for word in words], sources.prior, **close
    )
    np.testing.assert_allclose(
        [word["probability"] for word in words], sources.probabilities, **close
    )


def kept_ids(explanation, key):
    return [explanation.context.ids[int(place)] for place in key.split(",") if place] or "none"


@pytest.fixture(scope="module")
def captioner():
    return frozen(tiny("caption", "icr-weighted"))


def test_every_subset_is_answered_with_the_same_steering(captioner):
    usual = captioner.explain(photo_at(0), read=3)
    forced = captioner.explain(usual, read=3, prefix="cat dog")
    views = unpacked(stored_view(forced, usual))
    assert len(views) == 8
    for key, data in views.items():
        fresh = captioner.explain(usual, neighbor=kept_ids(forced, key), prefix="cat dog")
        assert_is_the_models(data, captioner, fresh)
        assert [word["text"] for word in data["before"]["words"]] == usual.words


def test_a_view_that_was_saved_after_a_drop_opens_there_and_can_restore_it(captioner):
    usual = captioner.explain(photo_at(0), read=3)
    dropped = captioner.explain(usual, neighbor=usual.context.ids[1:])
    stored = stored_view(dropped, usual)
    assert stored["opens_on"] == "1,2" and len(stored["subsets"]) == 8
    assert_is_the_models(stored["first"], captioner, usual)
    assert stored_view(usual, drops=False)["subsets"] == ["0,1,2"]


def test_subsets_with_the_same_words_are_scored_once(captioner, monkeypatch):
    usual = captioner.explain(photo_at(0), read=3)
    score = type(usual.reader).score
    scored = []

    def counting(reader, source, contexts, words, steering):
        scored.extend((tuple(words), context.ids, context.withheld) for context in contexts)
        return score(reader, source, contexts, words, steering)

    monkeypatch.setattr(type(usual.reader), "score", counting)
    stored_view(usual)
    assert 16 <= len(scored) == len(set(scored)) < 2 * 3**3  # which each subset alone would take


def test_many_neighbors_are_dropped_by_label_and_a_middling_number_one_by_one():
    model = retaug.load("imdb/sar-avg")
    many = model.explain(samples.sample("mixed"), read=11)
    labels = [neighbor.label for neighbor in many.given.neighbors]
    keys = stored_view(many)["subsets"]
    assert len(keys) == 2 ** len(set(labels)) > 2
    assert ",".join(str(n) for n, label in enumerate(labels) if label == labels[0]) in keys
    middling = model.explain(many, read=9)
    assert len(stored_view(middling)["subsets"]) == 1 + 9

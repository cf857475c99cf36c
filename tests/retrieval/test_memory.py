from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retaug import RetaugError
from retaug.common.hub import TEXT_ENCODER
from retaug.data.dataset import Dataset, Example
from retaug.retrieval import encoders
from retaug.retrieval import keys as search
from retaug.retrieval.targets import class_means, class_signs, text_vectors
from retaug.retrieval.vocabulary import SPECIAL, Vocabulary
from retaug.tasks import REVIEWS
from retaug.tasks.splits import features_of
from tests.made_up import TOPICS, memory_of, topic_rows

ORIGIN = np.zeros((1, 1), np.float32)


@pytest.fixture
def memory():
    """e0 and e1 are duplicates, and e2 is of their film."""
    return memory_of(
        [[0], [0], [1], [3], [7]],
        contents=["same", "same", "c2", "c3", "c4"],
        families=np.array([0, 0, 0, 1, 2], np.int32),
    )


@pytest.mark.parametrize("name", ["e0", "e1", "same"])
def test_an_example_gets_neither_itself_nor_its_duplicate_nor_its_film(memory, name):
    distances, rows = memory.search(ORIGIN, 2, [name])
    assert (rows.tolist(), distances.tolist()) == ([[3, 4]], [[3, 7]])
    assert memory.search(ORIGIN, 1, [name], groups=False)[1].tolist() == [[2]]


def test_a_new_input_may_get_anything_and_never_padding(memory):
    assert memory.search(ORIGIN, 50, ["new"])[0].tolist() == [[0, 0, 1, 3, 7]]
    with pytest.raises(RetaugError, match="nothing outside"):
        replace(memory, families=np.zeros(5, np.int32)).search(ORIGIN, 1, ["e0"])


@given(st.integers(0, 1000), st.booleans())
def test_search_agrees_with_brute_force(seed, with_faiss):
    random = np.random.default_rng(seed)
    keys, family = random.normal(size=(30, 4)), np.arange(30, dtype=np.int32) % 7
    memory = memory_of(keys, families=random.permutation(family))
    apart = np.linalg.norm(keys[:, None] - keys, axis=-1)
    apart[memory.families[:, None] == memory.families] = np.inf
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "WITH_FAISS", with_faiss)
        patch.setattr(search, "_BLOCK", 8)
        distances, _ = memory.search(memory.keys[:], 3, memory.ids)
    np.testing.assert_allclose(distances, np.sort(apart)[:, :3], atol=1e-3)
    alone, _ = memory.search(memory.keys[:1], 3, memory.ids[:1])
    np.testing.assert_allclose(alone, distances[:1], atol=1e-3)


def test_target_vectors_by_hand():
    vectors = np.array([[9, 9]] * 4 + [[3, 0], [0, 1]], np.float32)
    words = Vocabulary([*SPECIAL, "long", "short"], vectors, "caption")
    assert text_vectors("avg", ["Long short unheard"], words).tolist() == [[1.5, 0.5]]
    assert text_vectors("weighted", ["long short"], words).tolist() == [[9 / 4, 1 / 4]]
    assert class_means(vectors[3:], np.array([1, 0, 0])).tolist() == [[1.5, 0.5], [9, 9]]
    assert class_signs(2).mean(1).tolist() == [-1, 1]
    assert class_signs(3)[:, :3].tolist() == [[1, -1, -1], [-1, 1, -1], [-1, -1, 1]]


@pytest.fixture
def topics():
    examples = [Example(text, text, (label,)) for text, label in topic_rows()]
    return Dataset(
        "topics", examples, [], [Example("x", "leak leak leak leak leak", ("sport",))], task="label"
    )


def test_words_come_from_training_text_and_keep_their_lengths(topics):
    words = REVIEWS.learn_vocabulary(topics, None)
    assert set(TOPICS["sport"].split()) <= set(words.words) and "leak" not in words.words
    norms = np.linalg.norm(words.vectors[len(SPECIAL) :], axis=1)
    assert norms.max() > 1.2 * norms.min()  # or the norm-weighted target would be the mean


def test_a_users_vectors_are_kept_and_completed(topics, tmp_path):
    (path := tmp_path / "mine.vec").write_text("3 2\nsoup 1 2 \nrain 3 -1\nunseen 0 5\n")
    words = REVIEWS.learn_vocabulary(topics, path)
    assert words.vectors[words.encode(["soup", "unseen"])].tolist() == [[1, 2], [0, 5]]
    assert words.vectors[words.token_ids["goal"]].any()
    path.write_text("not vectors")
    with pytest.raises(RetaugError, match="fastText"):
        REVIEWS.learn_vocabulary(topics, path)


def test_each_input_is_encoded_once(topics, monkeypatch):
    encoded = []

    def lengths(self, texts):
        encoded.extend(texts)
        return np.array([[len(text)] for text in texts], np.float16)

    monkeypatch.setattr(encoders.TextEncoder, "encode", lengths)
    features_of(topics, topics.train[:5], "lengths")
    again = topics.train[7::-1]
    keys = features_of(topics, again, "lengths").keys()
    assert keys[:, 0].tolist() == [len(example.input) for example in again]
    assert len(encoded) == 8


def test_a_key_does_not_depend_on_its_batch():
    texts = ["A short one.", "A much longer text, which pads the short one. " * 5]
    alone, together = (encoders.TextEncoder(TEXT_ENCODER).encode(t) for t in (texts[:1], texts))
    np.testing.assert_allclose(alone[0], together[0], atol=1e-3)

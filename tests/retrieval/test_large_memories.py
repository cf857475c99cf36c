"""What changes with size, tried at a small one by lowering the thresholds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retaug import RetaugError
from retaug.analysis import projections
from retaug.bench.inputs import clustered_keys
from retaug.retrieval import keys
from retaug.retrieval.keys import EditedKeys, Keys
from retaug.store import checkpoints
from retaug.store.arrays import Packed
from retaug.store.checkpoints import load_memory, save_memory
from tests.made_up import memory_of

with_faiss = pytest.mark.skipif(not keys.WITH_FAISS, reason="macOS searches without an index")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The path of a memory that counts as large, and queries for it."""
    monkeypatch.setattr(checkpoints, "LARGE", 4000)
    vectors, queries = np.split(clustered_keys(4200), [4000])
    families = np.arange(4000, dtype=np.int32) // 2
    save_memory(
        memory_of(vectors, families=families, targets={"avg": vectors}), path := tmp_path / "m"
    )
    return path, queries


def test_a_large_memory_stays_on_disk_and_gives_the_same_rows(stored, monkeypatch):
    mapped = load_memory(stored[0])
    monkeypatch.setattr(checkpoints, "LARGE", 4001)
    whole = load_memory(stored[0])
    assert isinstance(mapped.keys.stored, Packed) and isinstance(whole.keys.stored, np.ndarray)
    for rows in (7, np.array([9, 3999, 9]), slice(5, 8)):
        np.testing.assert_array_equal(mapped.keys[rows], whole.keys[rows])
    rows = np.array([1, 2])
    np.testing.assert_array_equal(mapped.target("avg", rows), whole.target("avg", rows))


@with_faiss
def test_a_large_memory_gets_an_index_once_and_finds_nearly_all(stored, folders, monkeypatch):
    path, queries = stored
    large = load_memory(path)
    distances, rows = large.search(queries, 10, [""] * len(queries))
    true = keys.nearest(queries, large.keys.stored, 10)[1]
    assert 0.95 <= (rows[:, :, None] == true[:, None]).any(2).mean() < 1
    apart = np.linalg.norm(large.keys[rows[:, 0]] - queries, axis=1)
    np.testing.assert_allclose(distances[:, 0], apart, rtol=1e-3)

    monkeypatch.setattr(keys, "_built", None)
    again = load_memory(path)
    assert (again.search(queries, 10, [""] * len(queries))[1] == rows).all()
    assert not {0, 1} & set(again.search(again.keys[[0]], 10, ["e0"])[1][0])
    assert sorted(again.search(queries[:1], 5000, [""])[1][0]) == list(range(4000))

    (cached,) = (folders / "home").rglob("*.faiss")
    content = cached.read_bytes()
    cached.unlink()
    cached.write_bytes(content[:1000])
    with pytest.raises(RetaugError, match="damaged; delete it"):
        load_memory(path).search(queries[:1], 1, [""])


@given(st.integers(0, 1000), st.integers(0, 3), st.integers(0, 9), st.integers(1, 20))
def test_edited_keys_act_like_a_copy_with_the_edits_made(seed, added, removed, k):
    random = np.random.default_rng(seed)
    both, queries = np.split(random.normal(size=(15 + added, 4)).astype(np.float32), [-3])
    kept = random.permutation(len(both))[removed:]
    edited, copy = EditedKeys(both[12:], Keys(both[:12].copy()), kept), Keys(both[kept])
    for rows in (0, [2, 1], slice(None)):
        np.testing.assert_array_equal(edited[rows], copy[rows])
    np.testing.assert_allclose(edited.nearest(queries, k), copy.nearest(queries, k), atol=1e-4)
    np.testing.assert_array_equal(edited.base.stored, both[:12])


def test_a_large_map_places_the_rest_beside_their_mapped_neighbors(monkeypatch):
    monkeypatch.setattr(projections, "_MOST_FOR_UMAP", 100)
    monkeypatch.setattr(projections, "FEWEST_POINTS", 100)
    side = np.arange(500) % 2
    vectors = np.random.default_rng(0).normal(size=(500, 8)) + 20 * side[:, None]
    points = projections.umap(vectors.astype(np.float32))
    centers = np.stack([points[side == n].mean(0) for n in (0, 1)])
    assert (np.linalg.norm(points[:, None] - centers, axis=-1).argmin(1) == side).all()

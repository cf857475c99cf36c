"""The approximate index against exact search, on a million synthetic keys."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from retaug.bench.measuring import Measurement, empty_workspace, in_turns, timed
from retaug.bench.synthetic import clustered_keys
from retaug.common.errors import RetaugError
from retaug.retrieval.keys import LARGE, WITH_FAISS, Keys
from retaug.store.arrays import load_arrays, save_arrays

_KEYS, _QUERIES, _SINGLE, _K = 1_000_000, 200, 10, 10


def search() -> Iterator[Measurement]:
    if not WITH_FAISS:
        raise RetaugError("On macOS every search is exact, so there is nothing to compare.")
    import faiss

    vectors, queries = np.split(clustered_keys(_KEYS + _QUERIES), [_KEYS])
    fresh = iter(queries)

    def one_by_one(find: Callable[..., object]) -> float:
        return timed(lambda: [find(query[None]) for query in islice(fresh, _SINGLE)]) / _SINGLE

    def together(find: Callable[..., object]) -> float:
        return timed(lambda: find(queries)) / _QUERIES

    with empty_workspace() as folder:
        save_arrays(path := folder / "keys.safetensors", {"keys": vectors})
        keys = Keys(load_arrays(path, mapped_from=LARGE)[0]["keys"])
        indexed, exact = partial(keys.nearest, k=_K), partial(faiss.knn, xb=keys[:], k=_K)
        building = timed(lambda: indexed(queries[:1]))
        yield Measurement(f"index {_KEYS:,} synthetic, clustered keys", {"seconds": building})
        recall = (indexed(queries)[1][:, :, None] == exact(queries)[1][:, None]).any(2).mean()
        for name, way in (("one query", one_by_one), (f"{_QUERIES} at once", together)):
            own, other = in_turns(partial(way, indexed), partial(way, exact), 1)
            values = {"seconds": own, "reference": other, "times faster": other / own}
            yield Measurement(f"search them, {name} / exact", values | {"recall@10": float(recall)})

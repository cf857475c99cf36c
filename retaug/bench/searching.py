"""The approximate index against exact search, on a million synthetic keys."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from retaug.bench.measuring import Measurement, empty_workspace, in_turns, timed
from retaug.bench.synthetic import clustered_keys
from retaug.errors import RetaugError
from retaug.retrieval.keys import Keys
from retaug.retrieval.search import WITH_FAISS

_KEYS, _QUERIES, _SINGLE, _K = 1_000_000, 500, 10, 10


def search() -> Iterator[Measurement]:
    if not WITH_FAISS:
        raise RetaugError("On macOS every search is exact, so there is nothing to compare.")
    import faiss

    stored, queries = np.split(clustered_keys(_KEYS + _QUERIES), [_KEYS])
    exact = partial(faiss.knn, xb=stored, k=_K)

    def one_by_one(find: Callable[..., object]) -> float:
        return timed(lambda: [find(query[None]) for query in queries[:_SINGLE]]) / _SINGLE

    def together(find: Callable[..., object]) -> float:
        return timed(lambda: find(queries)) / _QUERIES

    with empty_workspace():
        indexed = partial(Keys(stored).nearest, k=_K)
        building = timed(lambda: indexed(queries[:1]))
        yield Measurement(f"index {_KEYS:,} synthetic, clustered keys", {"seconds": building})
        recall = (indexed(queries)[1][:, :, None] == exact(queries)[1][:, None]).any(2).mean()
        for name, way in (("one query", one_by_one), (f"{_QUERIES} at once", together)):
            own, other = in_turns(partial(way, indexed), partial(way, exact), 1)
            values = {"seconds": own, "reference": other, "times faster": other / own}
            yield Measurement(f"search them, {name} / exact", values | {"recall@10": float(recall)})

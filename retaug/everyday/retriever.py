"""Which neighbors the everyday captioner reads."""

from collections.abc import Sequence

import numpy as np

from retaug.everyday import names
from retaug.retrieval.retriever import Nearest, Query, Retriever


class EverydayRetriever(Retriever):
    """The user's entries come first, or the shipped ones would outvote them."""

    def nearest(self, queries: Sequence[Query], k: int) -> Nearest:
        found = super().nearest(queries, k)
        if self.memory.added is None:
            return found
        read = np.full_like(found.rows, -1)
        for query, nearest, slots in zip(queries, found.rows.tolist(), read, strict=True):
            rows = self._read(query, nearest)[: len(slots)]
            slots[: len(rows)] = rows
        return found._replace(read=read)

    def _read(self, query: Query, nearest: list[int]) -> list[int]:
        memory = self.memory
        assert memory.added is not None
        if not names.has_names(memory):
            return names.about_nearest(memory, query) or nearest
        matched = names.matching(memory, query, most=max(len(nearest) // 2, 1))
        enough = len(nearest) + int(memory.added.sum())  # even if all the user's come first
        rows = super().nearest([query], enough).rows[0]
        return [*matched, *rows[~memory.added[rows]].tolist()]  # the shipped ones bring the scene

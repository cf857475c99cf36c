"""Which neighbors the everyday captioner reads."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from retaug.everyday import names, things
from retaug.retrieval.retriever import Nearest, Neighbor, Query, Retriever
from retaug.retrieval.tuning import Centering, uncentered

_WIDER = 16  # the factor by which a search widens until it has enough entries that are no things


class EverydayRetriever(Retriever):
    """Reads only the nearest thing, and only one sentence about it. A second would bring another
    scene, or another name for the same thing, in the place of a real example.

    The user's entries come first, or the shipped ones would outvote them.
    """

    def nearest(self, queries: Sequence[Query], k: int) -> Nearest:
        nearest = self._with_one_thing(queries, k, _WIDER * k)
        if self.memory.added is None:
            return nearest
        read = np.full_like(nearest.read, -1)
        for query, usual, slots in zip(queries, nearest.read.tolist(), read, strict=True):
            rows = self._with_users_entries(query, usual)[: len(slots)]
            slots[: len(rows)] = rows
        return nearest._replace(read=read)

    def neighbors(self, query: Query, rows: list[int], used: bool = False) -> list[Neighbor]:
        """A thing is as near as the nearest of its sentences."""
        listed = []
        for row, neighbor in zip(rows, super().neighbors(query, rows, used), strict=True):
            alike = self._about_the_same_thing(row) if self._is_thing[row] else [row]
            distances = np.linalg.norm(self.memory.keys[alike] - query.key, axis=1)
            listed.append(replace(neighbor, distance=float(distances.min())))
        return listed

    @cached_property
    def _is_thing(self) -> NDArray[np.bool_]:
        return np.array([*map(things.is_its, self.memory.ids)])

    def _about_the_same_thing(self, row: int) -> list[int]:
        name = things.sentences()[self.memory.ids[row]].input
        rows = self.memory.rows
        return [rows[entry] for entry in things.sentences_about()[name] if entry in rows]

    def _truest(self, query: Query, row: int) -> int:
        """Of the sentences about a thing, the one to which SigLIP itself gives the best score.

        The keys tell things apart better than that score does, but they favor any detail over the
        plain name, be it in the photo or not.
        """
        centering = self.memory.tuning
        if not isinstance(centering, Centering) or centering.things is None:
            return row
        rows = self._about_the_same_thing(row)
        sentences = uncentered(self.memory.keys[rows], centering.things)
        return rows[int((sentences @ uncentered(query.key, centering.center)).argmax())]

    def _with_one_thing(self, queries: Sequence[Query], k: int, searched: int) -> Nearest:
        """Further things are listed only where nothing else is left, and are not read."""
        distances, rows, _ = super().nearest(queries, searched)
        is_thing = self._is_thing[rows]
        passed_over = is_thing & (is_thing.cumsum(1) > 1)
        for n, place in zip(*np.nonzero(is_thing & ~passed_over), strict=True):
            truest = self._truest(queries[n], rows[n, place])
            rows[n, rows[n] == truest] = rows[n, place]  # so that none is listed twice
            rows[n, place] = truest
        order = np.argsort(passed_over, axis=1, kind="stable")[:, :k]
        has_more = rows.shape[1] == searched
        distances = np.take_along_axis(distances, order, 1)
        rows = np.take_along_axis(rows, order, 1)
        read = np.where(np.take_along_axis(passed_over, order, 1), -1, rows)

        short = np.flatnonzero(read[:, -1] < 0)
        if has_more and len(short):
            unfilled = [queries[n] for n in short.tolist()]
            again = self._with_one_thing(unfilled, k, _WIDER * searched)
            distances[short], rows[short], read[short] = again
        return Nearest(distances, rows, read)

    def _with_users_entries(self, query: Query, usual: list[int]) -> list[int]:
        memory = self.memory
        assert memory.added is not None
        if not names.has_names(memory):
            return names.about_nearest(memory, query) or usual
        matched = names.matching(memory, query, most=max(len(usual) // 2, 1))
        enough = len(usual) + int(memory.added.sum())  # even if all the user's come first
        rows = self._with_one_thing([query], enough, _WIDER * len(usual) + enough).read[0]
        rows = rows[rows >= 0]
        return [*matched, *rows[~memory.added[rows]].tolist()]  # the shipped ones bring the scene

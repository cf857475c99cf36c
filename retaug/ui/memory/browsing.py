"""The parts of the Neighbors page: one memory as a map and a gallery."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from retaug import Model
from retaug.analysis.projections import Points, place
from retaug.plots.maps import memory_map
from retaug.retrieval.catalog import matching
from retaug.retrieval.memory import Memory
from retaug.retrieval.retriever import Neighbor
from retaug.store.collections import Collection
from retaug.store.shared import load_shared
from retaug.studies.results import read_cached
from retaug.tasks.inputs import Encoded
from retaug.ui import gallery, query_params, show

Rows = NDArray[np.int64]
_MOST_DRAWN = 30_000  # more points only hide each other, and slow the browser
_PAGE, _NEIGHBORS, _HOVER = 18, 10, 70


@dataclass(frozen=True)
class Focus:
    """The example or input whose neighbors are shown."""

    title: str
    point: Points
    neighbors: list[Neighbor]


class Browser:
    def __init__(self, model: Model, name: str) -> None:
        """`name` is that of the model's memory."""
        self.collection, self.model = model.card.data, model
        self.memory, self.points = self.model.memory, _points(self.collection, self.model.memory)
        # Kept apart from the chart, which forgets its selection whenever it is drawn anew.
        self._lasso = f"lasso-{model.name}-{name}-{len(self.memory)}"

    def matching(self, query: str, label: str | None) -> Rows:
        memory = self.memory
        rows = memory.by_id
        if memory.added is not None:  # the user's own first
            rows = rows[np.argsort(~memory.added[rows], kind="stable")]
        if query:
            ids = matching(self.model.examples(memory.ids), query)
            rows = np.array([memory.rows[name] for name in ids], np.int64)
        return (
            rows if label is None else rows[memory.target_rows[rows] == memory.labels.index(label)]
        )

    def around_example(self, example_id: str) -> Focus:
        row = self.memory.row(example_id)
        return Focus(
            "Open example", self.points[row], self._near(self.memory.keys[row], example_id)
        )

    def around_input(self, encoded: Encoded) -> Focus:
        name = encoded.content_id
        near = self._near(
            self.memory.queries(encoded.key[None], [str(encoded.content)], [name])[0], name
        )
        return Focus(
            "The input", place(self._points(near), np.array([n.distance for n in near])), near
        )

    def draw(self, rows: Rows, focus: Focus | None, lasso: bool) -> Rows | None:
        """Gives the rows inside the lasso, if there is one. A click opens an example.

        Streamlit reports no clicks while the lasso is in hand, so `lasso` chooses between them.
        """
        memory = self.memory
        drawn = rows[:: len(rows) // _MOST_DRAWN + 1]
        groups = {
            label: drawn[memory.target_rows[drawn] == n] for n, label in enumerate(memory.labels)
        }
        if not groups and memory.added is not None and memory.added.any():
            groups = {
                "Its own": drawn[~memory.added[drawn]],
                "Added": drawn[memory.added[drawn]],
            }
            groups = {title: some for title, some in groups.items() if len(some)}
        shown = self.model.examples([memory.ids[row] for row in drawn])
        hover = {row: one.words[:_HOVER] for row, one in zip(drawn.tolist(), shown, strict=True)}
        marked: dict[str, tuple[Points, Sequence[int]]] = {}
        if focus:
            near = [memory.rows[neighbor.id] for neighbor in focus.neighbors]
            marked = {
                "Its neighbors": (self.points[near], near),
                focus.title: (focus.point[None], []),
            }
        tool = "lasso" if lasso else "points"
        key = f"map-{self.collection.name}-{tool}"

        def on_select() -> None:
            selection = st.session_state[key]["selection"]
            found = (point.get("customdata") for point in selection["points"])
            chosen = [row for row in found if isinstance(row, int) and 0 <= row < len(memory)]
            if chosen and selection["lasso"]:
                ring = selection["lasso"][-1]
                st.session_state[self._lasso] = chosen, np.array([ring["x"], ring["y"]]).T
                query_params.put("page", "example")
            elif chosen:
                query_params.put(example=memory.ids[chosen[-1]])

        inside, outline = st.session_state.get(self._lasso, ([], None))
        drawing = memory_map(self.points, groups or {"": drawn}, hover, marked, outline)
        drawing.layout.dragmode = "lasso" if lasso else "pan"
        show.figure(drawing, "map", key=key, on_select=on_select, selection_mode=tool)
        if len(drawn) < len(rows):
            st.caption(f"The map draws {len(drawn):,} of {len(rows):,}; search to see the others.")
        return rows[np.isin(rows, inside)] if inside else None

    def let_go(self) -> None:
        st.session_state.pop(self._lasso, None)
        query_params.put("page")

    def cards(self, neighbors: list[Neighbor], name: str) -> None:
        def open_button(neighbor: Neighbor, key: str) -> None:
            query_params.button(
                "Open", f"open-{key}", values={"example": neighbor.id}, width="stretch"
            )

        gallery.cards(self.model, neighbors, name, open_button)

    def page_of(self, rows: Rows, what: str) -> None:
        self.cards([self.entry(row) for row in rows[gallery.pager(len(rows), _PAGE, what)]], "all")

    def entry(self, row: int, distance: float = math.nan) -> Neighbor:
        return Neighbor(self.memory.ids[row], distance, self.memory.label(row))

    def _near(self, key: Points, name: str) -> list[Neighbor]:
        distances, rows = self.memory.search(key[None], _NEIGHBORS, [name])
        return [self.entry(row, d) for row, d in zip(rows[0], distances[0].tolist(), strict=True)]

    def _points(self, neighbors: list[Neighbor]) -> Points:
        return self.points[[self.memory.rows[neighbor.id] for neighbor in neighbors]]


@lru_cache(maxsize=8)
def _points(collection: Collection, memory: Memory) -> Points:
    """The stored map's. Any entry that it lacks is placed beside its neighbors there."""
    stored = load_shared(collection).memory
    mapped = read_cached(collection.per_encoder("map"))[0]["points"].astype(np.float32)
    rows = np.array([stored.rows.get(name, -1) for name in memory.ids])
    points, new = mapped[rows], np.flatnonzero(rows < 0)
    if len(new):
        distances, near = stored.search(memory.keys[new], _NEIGHBORS, [""] * len(new))
        points[new] = [place(mapped[n], d) for n, d in zip(near, distances, strict=True)]
    return np.asarray(points)

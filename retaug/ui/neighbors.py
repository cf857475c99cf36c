"""The parts of the Neighbors page: one memory as a map and a gallery."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import streamlit as st
from numpy.typing import NDArray
from skimage.measure import points_in_poly
from streamlit.delta_generator import DeltaGenerator

from retaug import Model, RetaugError
from retaug.analysis.projections import Points, pca, place
from retaug.evaluation.results import read_cached
from retaug.plots.maps import memory_map
from retaug.questions import stored_answers
from retaug.questions.task import PASSAGES
from retaug.retrieval.catalog import Content, matching
from retaug.retrieval.memory import Memory
from retaug.retrieval.retriever import Neighbor
from retaug.store.cards import AnyCard
from retaug.store.checkpoints import load_shared
from retaug.store.collections import Collection, collections
from retaug.tasks import PHOTOS
from retaug.tasks.task import Encoded
from retaug.ui import (
    access,
    external_models,
    gallery,
    memory_picker,
    pickers,
    query_params,
    show,
    user_state,
)

Rows = NDArray[np.int64]
_MOST_DRAWN = 30_000  # more points only hide each other, and slow the browser
_PAGE, _NEIGHBORS, _HOVER = 18, 10, 70


@dataclass(frozen=True)
class Focus:
    """The example or input whose neighbors are shown."""

    title: str
    point: Points
    neighbors: list[Neighbor]


@dataclass(frozen=True)
class BareMemory:
    """Stands in for the model of a dataset that has none yet."""

    memory: Memory

    def examples(self, ids: Sequence[str]) -> Iterator[Content]:
        return self.memory.entries(ids)


def pick(bar: DeltaGenerator, notices: DeltaGenerator) -> "MemoryMap":
    """Until another is picked, it is the memory of the model that was chosen last."""
    cards = {name: card for name, card in pickers.cards().items() if _has_map(card.data)}
    bare = [n for n, one in collections().items() if _has_map(one) and access.sees(n)]
    last = cards.get(user_state.last_choice("model", cards) or PHOTOS.default_model)
    with bar:
        names = [*bare, *(card.data.name for card in cards.values()), PASSAGES.name]
        collection = pickers.dataset(names, last.data.name if last else None)
        if collection is PASSAGES:
            memory_picker.control(PASSAGES)
            with notices:
                model = memory_picker.chosen_model(stored_answers.CARD)
            if not len(model.memory):
                raise RetaugError("No passage is left; undo an edit on Questions.")
            return MemoryMap(PASSAGES, model)
        if not (its := [card for card in cards.values() if card.data.name == collection.name]):
            return MemoryMap(collection, BareMemory(load_shared(collection).memory))
        card: AnyCard = pickers.keys(its, last)
        memory_picker.control(card.data)
    if (
        memory_picker.chosen(card.data) != memory_picker.OWN
    ):  # it may have labels that only these can read
        others = {n: c for n, c in external_models.cards().items() if c.data == card.data}
        card = others.get(user_state.last_choice("model", {*others, *cards}) or "", card)
    with notices:
        return MemoryMap(card.data, memory_picker.chosen_model(card, edited=False))


def _has_map(collection: Collection) -> bool:
    return collection.per_encoder("map").is_file()


class MemoryMap:
    def __init__(self, collection: Collection, owner: Model | BareMemory) -> None:
        self.collection, self.owner = collection, owner
        self.memory, self.points = owner.memory, _points(collection, owner.memory)
        # Kept apart from the chart, which forgets its selection whenever it is drawn anew.
        self._lasso = f"lasso-{collection.per_encoder('map')}"

    def matching(self, query: str, label: str | None) -> Rows:
        memory = self.memory
        rows = memory.by_id
        if memory.added is not None:  # the user's own first
            rows = rows[np.argsort(~memory.added[rows], kind="stable")]
        if query:
            ids = matching(self.owner.examples(memory.ids), query)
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
        shown = self.owner.examples([memory.ids[row] for row in drawn])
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
            if selection["lasso"]:
                ring = selection["lasso"][-1]
                user_state.mine()[self._lasso] = np.array([ring["x"], ring["y"]]).T
                query_params.put("page", "example")
            elif chosen:
                query_params.put(example=memory.ids[chosen[-1]])

        outline = user_state.mine().get(self._lasso)
        drawing = memory_map(self.points, groups or {"": drawn}, hover, marked, outline)
        drawing.layout.dragmode = "lasso" if lasso else "pan"
        drawing.layout.legend.update(y=0, yanchor="top")  # the toolbar is above
        show.figure(drawing, "map", key=key, on_select=on_select, selection_mode=tool)
        if len(drawn) < len(rows):
            st.caption(f"The map draws {len(drawn):,} of {len(rows):,}; search to see the others.")
        return None if outline is None else rows[points_in_poly(self.points[rows], outline)]

    def let_go(self) -> None:
        user_state.mine().pop(self._lasso, None)
        query_params.put("page")

    def cards(self, neighbors: list[Neighbor], name: str) -> None:
        def open_button(neighbor: Neighbor, key: str) -> None:
            query_params.button(
                "Open", f"open-{key}", values={"example": neighbor.id}, width="stretch"
            )

        gallery.cards(self.owner, neighbors, name, open_button)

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
    if collection is PASSAGES:  # there is none, and UMAP would fail on a few passages
        return pca(np.pad(memory.keys[:], [(0, 2), (0, 0)], "mean"))[: len(memory)]
    stored = load_shared(collection).memory
    mapped = read_cached(collection.per_encoder("map"))[0]["points"].astype(np.float32)
    rows = np.array([stored.rows.get(name, -1) for name in memory.ids])
    points, new = mapped[rows], np.flatnonzero(rows < 0)
    if len(new):
        distances, near = stored.search(memory.keys[new], _NEIGHBORS, [""] * len(new))
        points[new] = [place(mapped[n], d) for n, d in zip(near, distances, strict=True)]
    return np.asarray(points)

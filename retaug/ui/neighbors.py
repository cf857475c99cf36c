"""The Neighbors page: one memory as a map and as a gallery."""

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
from retaug.plots.maps import memory_map
from retaug.questions import stored_answers
from retaug.questions.task import PASSAGES
from retaug.retrieval.catalog import Content, matching
from retaug.retrieval.memory import Memory
from retaug.retrieval.retriever import Neighbor
from retaug.store.cards import AnyCard
from retaug.store.collections import Collection, collections
from retaug.store.maps import has_map, map_points, stored_memory
from retaug.tasks import PHOTOS
from retaug.tasks.task import Encoded
from retaug.ui import (
    access,
    external_models,
    gallery,
    inputs,
    memory_picker,
    pickers,
    query_params,
    session,
    show,
    user_state,
)
from retaug.ui.questions import question_box

Rows = NDArray[np.int64]
_ALL = "All labels"
_TOOLS = {"click": "Click a dot to open it", "lasso": "Draw a lasso"}
_MOST_DRAWN = 30_000  # more points only hide each other, and slow the browser
_ON_A_PAGE = 18
_NEIGHBORS = 10
_HOVER = 70  # characters


@dataclass(frozen=True)
class Focus:
    """The example or input whose neighbors are shown."""

    title: str
    name: str  # its id
    point: Points
    neighbors: list[Neighbor]


@dataclass(frozen=True)
class BareMemory:
    """Stands in for the model of a dataset that has none yet."""

    memory: Memory

    def examples(self, ids: Sequence[str]) -> Iterator[Content]:
        return self.memory.entries(ids)


def draw() -> None:
    bar = show.row()
    chart = _pick(bar, notices=st.container())
    collection = chart.collection
    with bar:
        query = gallery.search_box()
        label = _label_filter(chart.memory)
    if collection is not PASSAGES:
        session.note_edits(collection, "are not drawn here")
    rows = chart.matching(query, label)
    with st.expander("Put your own input on the map"):
        source = question_box() if collection is PASSAGES else inputs.pick(collection).source

    example = query_params.get("example")
    focus = None
    with show.problems():
        if example:
            focus = chart.around_example(example)
        elif source:
            focus = chart.around_input(session.encoded(collection, source))

    left, right = st.columns([3, 1], gap="medium")
    with left:
        lassoed = chart.draw(rows, focus, _tool(collection) == "lasso")
    with right, st.container(key="opened"):
        if focus and example:
            gallery.cards(chart.owner, [chart.entry(chart.memory.row(example))], "open")
            query_params.button("Back to the input", "close", "example", values={}, type="tertiary")
        elif focus:
            st.caption("The star is this input, placed from its neighbors.")
            gallery.input_card(session.encoded(collection, source).content)

    # What the user asked for last comes first: a search or a lasso, or else the neighbors.
    lasso_is_newer = lassoed is not None and focus is not None and chart.was_lassoed_with(focus)
    examples_first = not example and (bool(query) or lasso_is_newer)
    upper, lower = st.container(), st.container()
    with upper if examples_first else lower:
        show.section("Examples", "Those that fit the search and the label, best match first.")
        if lassoed is None:
            chart.page_of(rows, "examples")
        else:
            st.button("Let go of the lasso", on_click=chart.let_go)
            chart.page_of(lassoed, "in the lasso")
    if focus:
        with lower if examples_first else upper:
            show.section("Its nearest neighbors", "Open one to walk on. Its own group is left out.")
            chart.cards(focus.neighbors, "near")


def _pick(bar: DeltaGenerator, notices: DeltaGenerator) -> "MemoryMap":
    """The memory to show. Until another is picked, it is that of the model chosen last."""
    cards = {name: card for name, card in pickers.cards().items() if has_map(card.data)}
    last = cards.get(user_state.last_choice("model", cards) or PHOTOS.default_model)
    datasets = [name for name, data in collections().items() if has_map(data) and access.sees(name)]
    datasets += [card.data.name for card in cards.values()]
    with bar:
        collection = pickers.dataset([*datasets, PASSAGES.name], last.data.name if last else None)
    if collection is PASSAGES:
        with bar:
            memory_picker.control(PASSAGES)
        with notices:
            model = memory_picker.chosen_model(stored_answers.CARD)
        if not len(model.memory):
            raise RetaugError("No passage is left; undo an edit on Questions.")
        return MemoryMap(PASSAGES, model)

    of_dataset = [card for card in cards.values() if card.data.name == collection.name]
    if not of_dataset:
        return MemoryMap(collection, BareMemory(stored_memory(collection)))
    with bar:
        card: AnyCard = pickers.keys(of_dataset, last)
        memory_picker.control(card.data)
    if memory_picker.chosen(card.data) != memory_picker.OWN:
        # It may have labels that only a model from elsewhere can read.
        external = external_models.cards()
        others = {name: other for name, other in external.items() if other.data == card.data}
        card = others.get(user_state.last_choice("model", {*others, *cards}) or "", card)
    with notices:
        return MemoryMap(card.data, memory_picker.chosen_model(card, edited=False))


def _label_filter(memory: Memory) -> str | None:
    if not memory.labels:
        return None
    options = [_ALL, *memory.labels]
    label = query_params.choice(st.selectbox, "Label", "label", options, drops=["page"], width=200)
    return None if label == _ALL else label


def _tool(collection: Collection) -> str:
    with show.row("center"):
        tool = query_params.choice(
            st.segmented_control,
            "On the map",
            "tool",
            list(_TOOLS),
            format_func=_TOOLS.get,
            label_visibility="collapsed",
        )
        gallery.offer_photos(collection)
    return tool


class MemoryMap:
    """A memory with a point for each entry. Entries are named by their rows in it."""

    def __init__(self, collection: Collection, owner: Model | BareMemory) -> None:
        self.collection = collection
        self.owner = owner
        self.memory = owner.memory
        self.points = _points(collection, owner.memory)
        # The lasso is kept apart from the chart, which forgets it whenever it is drawn anew.
        self._lasso_key = f"lasso-{collection.per_encoder('map')}"

    def matching(self, query: str, label: str | None) -> Rows:
        """The entries that fit a search and a label, in the order in which they are listed."""
        memory = self.memory
        rows = memory.by_id
        if query:
            ids = matching(self.owner.examples(memory.ids), query)
            rows = np.array([memory.rows[name] for name in ids], np.int64)
        elif memory.added is not None:  # the user's own first
            rows = rows[np.argsort(~memory.added[rows], kind="stable")]
        if label is not None:
            rows = rows[memory.target_rows[rows] == memory.labels.index(label)]
        return rows

    def around_example(self, example_id: str) -> Focus:
        row = self.memory.row(example_id)
        neighbors = self._nearest(self.memory.keys[row], example_id)
        return Focus("Open example", example_id, self.points[row], neighbors)

    def around_input(self, encoded: Encoded) -> Focus:
        name = encoded.content_id
        (key,) = self.memory.queries(encoded.key[None], [str(encoded.content)], [name])
        neighbors = self._nearest(key, name)
        distances = np.array([neighbor.distance for neighbor in neighbors])
        point = place(self.points[self._rows(neighbors)], distances)
        return Focus("The input", name, point, neighbors)

    def draw(self, rows: Rows, focus: Focus | None, lasso: bool) -> Rows | None:
        """Draws the map, and gives the rows inside the lasso if there is one.

        Streamlit reports no clicks while the lasso is in hand, so `lasso` chooses between them.
        """
        drawn = rows[:: len(rows) // _MOST_DRAWN + 1]
        contents = self.owner.examples([self.memory.ids[row] for row in drawn])
        hover = {
            row: content.words[:_HOVER]
            for row, content in zip(drawn.tolist(), contents, strict=True)
        }
        marked: dict[str, tuple[Points, Sequence[int]]] = {}
        if focus:
            near = self._rows(focus.neighbors)
            marked["Its neighbors"] = (self.points[near], near)
            marked[focus.title] = (focus.point[None], [])
        outline = user_state.mine().get(self._lasso_key)
        drawing = memory_map(self.points, self._groups(drawn), hover, marked, outline)
        drawing.layout.dragmode = "lasso" if lasso else "pan"
        drawing.layout.legend.update(y=0, yanchor="top")  # the toolbar is above

        tool = "lasso" if lasso else "points"
        key = f"map-{self.collection.name}-{tool}"
        if focus and outline is not None:  # notes what was in focus when this lasso first showed
            user_state.mine().setdefault(f"{self._lasso_key}-focus", focus.name)
        show.figure(
            drawing, "map", key=key, on_select=lambda: self._select(key), selection_mode=tool
        )
        if len(drawn) < len(rows):
            st.caption(f"The map draws {len(drawn):,} of {len(rows):,}; search to see the others.")
        return None if outline is None else rows[points_in_poly(self.points[rows], outline)]

    def was_lassoed_with(self, focus: Focus) -> bool:
        """Whether the lasso was drawn for this input, and not before it came."""
        return user_state.mine().get(f"{self._lasso_key}-focus") == focus.name

    def let_go(self) -> None:
        """Forgets the lasso."""
        user_state.mine().pop(self._lasso_key, None)
        query_params.put("page")

    def cards(self, neighbors: list[Neighbor], name: str) -> None:
        def open_button(neighbor: Neighbor, key: str) -> None:
            query_params.button(
                "Open", f"open-{key}", values={"example": neighbor.id}, width="stretch"
            )

        gallery.cards(self.owner, neighbors, name, open_button)

    def page_of(self, rows: Rows, what: str) -> None:
        shown = rows[gallery.pager(len(rows), _ON_A_PAGE, what)]
        self.cards([self.entry(row) for row in shown], "all")

    def entry(self, row: int, distance: float = math.nan) -> Neighbor:
        return Neighbor(self.memory.ids[row], distance, self.memory.label(row))

    def _groups(self, rows: Rows) -> dict[str, Rows]:
        """The rows by their color on the map: by label, or else by whether they were added."""
        memory = self.memory
        if memory.labels:
            return {
                label: rows[memory.target_rows[rows] == number]
                for number, label in enumerate(memory.labels)
            }
        if memory.added is None or not memory.added.any() or not len(rows):
            return {"": rows}
        groups = {"Its own": rows[~memory.added[rows]], "Added": rows[memory.added[rows]]}
        return {title: members for title, members in groups.items() if len(members)}

    def _select(self, key: str) -> None:
        """Keeps a lasso that was drawn, or opens the example that was clicked."""
        selection = st.session_state[key]["selection"]
        if selection["lasso"]:
            ring = selection["lasso"][-1]
            user_state.mine()[self._lasso_key] = np.array([ring["x"], ring["y"]]).T
            user_state.mine().pop(f"{self._lasso_key}-focus", None)
            query_params.put("page", "example")
            return
        sent = (point.get("customdata") for point in selection["points"])
        clicked = [row for row in sent if isinstance(row, int) and 0 <= row < len(self.memory)]
        if clicked:
            query_params.put(example=self.memory.ids[clicked[-1]])

    def _nearest(self, key: Points, name: str) -> list[Neighbor]:
        (distances,), (rows,) = self.memory.search(key[None], _NEIGHBORS, [name])
        pairs = zip(rows, distances.tolist(), strict=True)
        return [self.entry(row, distance) for row, distance in pairs]

    def _rows(self, neighbors: list[Neighbor]) -> list[int]:
        return [self.memory.rows[neighbor.id] for neighbor in neighbors]


@lru_cache(maxsize=8)
def _points(collection: Collection, memory: Memory) -> Points:
    if collection is not PASSAGES:
        return map_points(collection, memory)
    # Passages have no stored map, and UMAP would fail on a few. PCA needs three points at least.
    padded = np.pad(memory.keys[:], [(0, 2), (0, 0)], "mean")
    return pca(padded)[: len(memory)]

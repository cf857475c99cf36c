"""What sessions share (models, encodings: none ever changes) and what each visitor edits."""

from dataclasses import replace
from pathlib import Path

import streamlit as st

from retaug._model import Model, open_model, with_edits
from retaug.plots.markup import shrunk
from retaug.store.cards import CARD, Card, read_card
from retaug.store.collections import Collection
from retaug.tasks import TASKS
from retaug.tasks.edits import Edit
from retaug.tasks.inputs import Encoded, encode
from retaug.ui import desk, navigation

_SHOWN_SIDE = 800


def model(card: Card) -> Model:
    """With this visitor's edits to its memory."""
    return with_edits(unedited(card), edits(card.data))


def unedited(card: Card) -> Model:
    return _model(card.folder, (card.folder / CARD).stat().st_mtime_ns)


def edits(collection: Collection) -> tuple[Edit, ...]:
    return next(reversed(history(collection)), ())


def history(collection: Collection) -> list[tuple[Edit, ...]]:
    """The edits as they stood after each change, so that even loading others can be undone."""
    states: list[tuple[Edit, ...]] = desk.mine().setdefault(
        f"edits-{collection.name}-{collection.data_digest}", []
    )
    return states


def note_edits(collection: Collection, consequence: str = "apply here") -> None:
    if count := len(edits(collection)):
        label = f"Your edits to the memory ({count}) {consequence}"
        navigation.link("edit_memory", label, dataset=collection.name)


def encoded(collection: Collection, source: bytes | str) -> Encoded:
    return _encoded(collection.task.name, collection.encoder, source)


@st.cache_resource(max_entries=32, show_spinner="Loading the model")
def _model(folder: Path, changed: int) -> Model:
    return open_model(read_card(folder))


@st.cache_resource(max_entries=32, show_spinner="Running the encoder (its first use downloads it)")
def _encoded(task: str, encoder: str, source: bytes | str) -> Encoded:
    result = encode(TASKS[task], encoder, source)
    if isinstance(result.content, str):
        return result
    return replace(result, content=shrunk(result.content, _SHOWN_SIDE))

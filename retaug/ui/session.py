"""The models and encodings that all tabs share, since none ever changes, and a visitor's edits."""

from dataclasses import replace
from pathlib import Path

import streamlit as st

from retaug.common import hub
from retaug.edits import Edit
from retaug.model import Model
from retaug.plots.style import shrunk
from retaug.pretrained.models import ExternalCard
from retaug.store.cards import CARD, AnyCard, Card, read_card
from retaug.store.collections import Collection, encode_input, is_stored
from retaug.tasks.task import Encoded
from retaug.trained import TrainedModel
from retaug.ui import external_models, navigation, user_state
from retaug.ui.background import Download

_SHOWN_SIDE = 800


def with_edits(model: Model, documents: str = "") -> Model:
    """The model with those of this visitor's edits that fit it."""
    made = edits(model.card.data, documents)
    return model.with_fitting_edits(made) if made else model


def unedited(card: AnyCard) -> Model:
    """The model of a card, which is loaded once for all visitors."""
    if isinstance(card, ExternalCard):
        return external_models.model(card)
    assert isinstance(card, Card)
    return _model(card.folder, (card.folder / CARD).stat().st_mtime_ns)


def edits(collection: Collection, documents: str = "") -> tuple[Edit, ...]:
    """This visitor's edits of a collection's memory."""
    return next(reversed(history(collection, documents)), ())


def history(collection: Collection, documents: str = "") -> list[tuple[Edit, ...]]:
    """The edits as they stood after each change, so that even loading others can be undone.

    Each set of `documents` has edits of its own.
    """
    states: list[tuple[Edit, ...]] = user_state.mine().setdefault(
        f"edits-{collection.name}-{collection.data_digest}-{documents}", []
    )
    return states


def note_edits(collection: Collection, consequence: str = "apply here") -> None:
    """Reminds a visitor who has made edits of them, with a link."""
    if count := len(edits(collection)):
        label = f"Your edits to the memory ({count}) {consequence}"
        navigation.link("edit_memory", label, dataset=collection.name)


def encoded(collection: Collection, source: bytes | str) -> Encoded:
    """An input after the collection's encoder, which is downloaded first if need be."""
    if _lacks_encoder(collection) and not is_stored(collection, source):
        fetch_encoder(collection)
    return _encoded(collection, (collection.folder, collection.encoder), source)


def fetch_encoder(collection: Collection) -> None:
    """Downloads the large encoder, if the collection needs it, with a progress bar."""
    if not _lacks_encoder(collection):
        return
    size = hub.size_text(collection.encoder)
    text = f"Downloading the photo encoder, SigLIP ({size}). This happens once."
    _download(collection.encoder).show(text)


def _lacks_encoder(collection: Collection) -> bool:
    return collection.encoder == hub.SHARED_ENCODER and not hub.is_here(collection.encoder)


@st.cache_resource(ttl=60, show_spinner=False)  # after a failure, clicks do not each wait again
def _download(name: str) -> Download:
    return Download(name)


@st.cache_resource(max_entries=32, show_spinner="Loading the model")
def _model(folder: Path, changed: int) -> Model:
    return TrainedModel.of(read_card(folder))


@st.cache_resource(max_entries=32, show_spinner="Running the encoder (its first use downloads it)")
def _encoded(_collection: Collection, place: object, source: bytes | str) -> Encoded:
    result = encode_input(_collection, source)
    if isinstance(result.content, str):
        return result
    return replace(result, held=shrunk(result.content, _SHOWN_SIDE))

"""The models on offer that retaug did not train: a plugin's, transformers, and the vote.

Only the server's own command line names code or a model. A link can merely pick among them.
"""

import runpy
import sys
from itertools import pairwise
from typing import TYPE_CHECKING

import streamlit as st

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.own_data.vote import VOTE, vote_card
from retaug.pretrained.models import DEFAULTS, ExternalCard
from retaug.questions import stored_answers
from retaug.questions.model import hub_card
from retaug.store.cards import AnyCard
from retaug.ui import access, show
from retaug.ui.background import Download

if TYPE_CHECKING:
    from retaug import Model


def cards() -> dict[str, ExternalCard]:
    usual = [hub.PREFIX + name for name in DEFAULTS]
    offered = {name: _card(name) for name in (*usual, *_flagged("--model"))}
    offered[VOTE] = _card(VOTE)
    for path in _flagged("--plugin"):
        offered |= {name: card for name, (card, _) in _plugged(path).items()}
    return offered


def with_ours() -> dict[str, AnyCard]:
    """All models on offer: those that retaug trained, and then these."""
    return {**access.cards(), **cards()}


def model(card: ExternalCard) -> "Model":
    for path in _flagged("--plugin"):
        if card.name in _plugged(path):
            return _plugged(path)[card.name][1]
    if card.name == VOTE:
        return _pretrained(VOTE)
    if card.name == stored_answers.CARD.name:
        return _over_samples()
    name = card.name.removeprefix(hub.PREFIX)
    if not hub.is_here(name) and not offer_download(name):
        st.stop()
    return _pretrained(card.name)


def _flagged(flag: str) -> list[str]:
    """The values of a flag on the server's command line."""
    return [value for name, value in pairwise(sys.argv) if name == flag]


def offer_download(name: str, lead: str = "") -> bool:
    """Gives whether the user has taken the offer, and the model is now here."""
    if not access.may_fetch(name):
        show.notice(f"{name} is not on this server, and only its owner can download it.")
        return False
    size = _size(name)
    downloads = _downloads()
    if name not in downloads:
        offer = st.empty()
        with offer.container(horizontal=True, vertical_alignment="center"):
            cost = f"a download of {size / 1e6:,.0f} MB from huggingface.co, made once"
            show.notice(f"{lead}{name} is {cost}.")
            if not st.button("Download it", f"download-{name}", type="primary"):
                return False
        offer.empty()
        downloads[name] = Download(name)
    download = downloads[name]
    try:
        download.show(f"Downloading {size / 1e6:,.0f} MB")
    finally:
        if download.future.done():
            downloads.pop(name, None)
    return True


@st.cache_resource(show_spinner=False)
def _downloads() -> dict[str, Download]:
    return {}


@st.cache_resource(show_spinner="Asking for its size")
def _size(name: str) -> int:
    return hub.size(name)


@st.cache_resource(show_spinner=False)
def _card(name: str) -> ExternalCard:
    return vote_card() if name == VOTE else hub_card(name)


@st.cache_resource(show_spinner="Loading the model")
def _pretrained(name: str) -> "Model":
    from retaug import load

    return load(name)


@st.cache_resource(show_spinner=False)
def _over_samples() -> "Model":
    return stored_answers.over_samples()


@st.cache_resource(show_spinner="Loading the plugin")
def _plugged(path: str) -> dict[str, tuple[ExternalCard, "Model"]]:
    from retaug.model import Model

    try:
        values = runpy.run_path(path).values()
    except Exception as error:  # it is the owner's code, and may fail in any way
        raise RetaugError(f"The plugin failed with {type(error).__name__}: {error}") from error
    models = (value for value in values if isinstance(value, Model))
    wrapped = {
        model.name: (model.card, model) for model in models if isinstance(model.card, ExternalCard)
    }
    if not wrapped:
        raise RetaugError("The plugin has no model; end it with: model = retaug.wrap(...)")
    return wrapped

"""The live example on the Start page."""

import streamlit as st

from retaug._model import predictor_of
from retaug.data.sets import samples
from retaug.store.cards import find_card
from retaug.tasks import PHOTOS
from retaug.ui import gallery, session, show
from retaug.ui.explain import captions


def draw() -> None:
    with show.problems():
        card = find_card(PHOTOS.default_model)
        model = session.unedited(card)
        seen = model.explain(session.encoded(card.data, samples.sample(PHOTOS.samples[0])))
        left, right = st.columns([1, 2], gap="medium")
        with right:
            captions.answer(seen, left.empty(), steerable=False)
        st.caption("Its neighbors, the training photos that are most like this one:")
        gallery.cards(predictor_of(model), seen.neighbors, "start", strip=True)

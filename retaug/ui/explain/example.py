"""The live example on the Start page."""

import streamlit as st

from retaug.data.sets import samples
from retaug.store.cards import find_card
from retaug.tasks import PHOTOS
from retaug.ui import gallery, pictures, session, show
from retaug.ui.explain import captions


def draw() -> None:
    with show.problems():
        card = find_card(PHOTOS.default_model)
        model = session.unedited(card)
        explanation = model.explain(
            session.encoded(card.data, samples.sample(PHOTOS.samples[0])), k=8
        )
        left, right = st.columns([1, 2], gap="medium")
        with right:
            captions.answer(explanation, left.empty(), steerable=False)
        with show.row("center"):
            st.caption("Its neighbors, the training photos most like this one:", width="content")
            pictures.offer(card.data)
        gallery.cards(model, explanation.neighbors, "start", strip=True)

import streamlit as st

from retaug.ui import navigation

navigation.enter(
    "Hidden states",
    "In training a model is fed a person's words (*teacher forcing*), and in use its own (*free "
    "running*). **Does ARNet narrow the gap between the two states?**",
)

from retaug.store.datasets import DatasetCatalog
from retaug.ui import gallery, hidden_states, pickers, show, state_paths

with show.problems():
    decoders = {name: card for name, card in pickers.cards().items() if "d_pw" in card.scores}
    left, right = st.columns([2, 1], gap="medium")
    with right, show.row():
        first, second = hidden_states.pick_pair(decoders)
    view = None
    with show.problems():
        view = hidden_states.overview(first, second, decoders, left, right)
    if not DatasetCatalog(second.data).has_test_split:
        with right:
            gallery.offer_photos(second.data)
    if view:
        hidden_states.details(view, decoders)
    with show.problems():
        state_paths.one_input(first, second, view)
    show.quiet(
        "Reviews and digits have no such gap: a classifier reads the true input at every step, "
        "and is never fed its own output."
    )

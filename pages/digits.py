import streamlit as st

from retaug.ui import navigation

navigation.enter(
    "Digits",
    "An LSTM reads a digit's 784 pixels one at a time, in a fixed shuffled order, and names it "
    "from its last state alone. This is ARNet's test of remembering over a long sequence.",
)

from retaug.tasks import DIGITS
from retaug.ui import digits, inputs, pickers, query_params, session, show

with show.problems():
    offered = pickers.cards(DIGITS)
    with (bar := show.row()):
        cards = pickers.several_models(offered, list(offered)[:5], width=620)
    pickers.missing_models(offered, *query_params.get("models").split(",")[: pickers.MOST_COMPARED])
    if not cards:
        show.notice("Choose at least one variant.")
        st.stop()
    chosen = inputs.pick(cards[0].data, bar)
    encoded = session.encoded(cards[0].data, chosen.source)
    digits.reading(
        [(card.variant.title, session.unedited(card).explain(encoded)) for card in cards]
    )
    navigation.link("results", "Their accuracy on all test digits", dataset=cards[0].data.name)

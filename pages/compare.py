import streamlit as st

from retaug.ui import navigation

navigation.enter(
    "Compare",
    "One input through several models, or memories, a row each. Marked words differ from the "
    "first row's, and all bars share one scale.",
)

from retaug.ui import compare, external_models, inputs, pickers, query_params, session, show
from retaug.ui.views import VIEWS

with show.problems():
    comparable = pickers.cards(*(t for t, view in VIEWS.items() if view.side_by_side == "compare"))
    left, right = st.columns([1, 4])  # which a phone stacks, so that the models have a full line
    with left:
        collection = pickers.dataset([card.data.name for card in comparable.values()], "everyday")
    with right:
        offered = compare.on_offer(collection, external_models.with_ours())
        cards = pickers.several_models(
            offered, compare.usual_models(collection, offered), wrap=True
        )
    with show.row():
        memories = compare.memories(collection)
        compare.ready_made_sets(collection, comparable)
    pickers.missing_models(offered, *query_params.get("models").split(",")[: pickers.MOST_COMPARED])
    source = inputs.pick(cards[0].data if cards else collection).source
    if not cards:
        show.notice("Choose at least one variant.")
        st.stop()
    session.note_edits(collection)
    compare.rows(collection, cards, memories, source)

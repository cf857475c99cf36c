import streamlit as st

from retaug.ui import navigation

navigation.enter(
    "Edit memory",
    "Add, remove or relabel training examples, and the model's answers follow with no training. "
    "The edits hold wherever a model answers your input, and for you alone.",
)

from retaug.tasks import PHOTOS
from retaug.ui import (
    edit_memory,
    gallery,
    inputs,
    memory_picker,
    pickers,
    query_params,
    session,
    show,
    user_state,
)

with show.problems():
    readers = {name: card for name, card in pickers.cards().items() if card.neighbors}
    with show.row():
        last = user_state.last_choice("model", readers) or PHOTOS.default_model
        datasets = [card.data.name for card in readers.values()]
        collection = pickers.dataset(datasets, last.partition("/")[0])
        card = pickers.model({n: c for n, c in readers.items() if c.data.name == collection.name})
        memory_picker.control(card.data)
    pickers.missing_models(readers, query_params.get("model"))
    source = inputs.pick(collection).source
    unedited = memory_picker.chosen_model(card, edited=False)
    model = edit_memory.edited(unedited)
    after = model.explain(session.encoded(card.data, source), k=8)

    answers = st.container()
    if collection.task.has_regions:
        left, answers = answers.columns([1, 3], gap="medium")
        with left:
            gallery.input_card(after.input)
    with answers:
        gallery.before_and_after(unedited.explain(after), after)
        edit_memory.add_form(model, after)
        edit_memory.history(model)

    show.section("Its neighbors", "Remove or relabel one, or search for any other example.")
    with show.row("center"):
        query = gallery.search_box(label_visibility="collapsed")
        gallery.offer_photos(collection)
    if query:
        gallery.found(model, query, "editable", edit_memory.card_actions(model))
    else:
        gallery.cards(model, after.neighbors[:8], "editable", edit_memory.card_actions(model))
    if model.edits:
        st.subheader("Which other predictions change", anchor=False)
        edit_memory.changes(model)

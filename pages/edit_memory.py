import streamlit as st

from retaug.ui import gallery, inputs, navigation, pickers, pictures, query_params, session, show
from retaug.tasks import PHOTOS
from retaug.ui.memory import editing

navigation.enter(
    "Edit memory",
    "Add, remove or relabel training examples, and the model's answers follow with no training. "
    "The edits hold on Photos, Reviews, Code and Compare and in batch scoring, for you alone.",
)
with show.problems():
    readers = {name: card for name, card in pickers.cards().items() if card.variant.retrieval}
    with st.container(horizontal=True):
        on_photos = PHOTOS.default_model.partition("/")[0]  # so that edits show there
        collection = pickers.dataset([card.data.name for card in readers.values()], on_photos)
        offered = {
            name: card for name, card in readers.items() if card.data.name == collection.name
        }
        card = pickers.model(offered, default=collection.task.published_model)
    pickers.missing_models(readers, query_params.get("model"))
    source = inputs.pick(collection).source
    model = session.model(card)
    after = model.explain(session.encoded(card.data, source), k=8)
    if problem := st.session_state.pop("edit-problem", None):
        show.problem(problem)

    answers = st.container()
    if collection.task.has_regions:
        left, answers = answers.columns([1, 3], gap="medium")
        with left:
            gallery.input_card(after.input)
    with answers:
        gallery.before_and_after(session.unedited(card).explain(after), after)
        editing.add_form(model, after)
        editing.history(model)

    show.section("Its neighbors", "Remove or relabel one, or search for any other example.")
    with show.row("center"):
        query = gallery.search_box(label_visibility="collapsed")
        pictures.offer(collection)
    if query:
        gallery.found(model, query, "editable", editing.card_actions(model))
    else:
        gallery.cards(model, after.neighbors, "editable", editing.card_actions(model))
    if model.edits:
        st.subheader("Which other predictions change", anchor=False)
        editing.changes(model)

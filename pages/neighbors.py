import streamlit as st

from retaug.questions.task import PASSAGES
from retaug.ui import navigation

navigation.enter(
    "Neighbors",
    "Each dot is a training example, placed near those that the model finds similar.",
)

from retaug.ui import gallery, inputs, neighbors, query_params, session, show
from retaug.ui.questions.page import question_box

ALL = "All labels"
TOOLS = {"click": "Click a dot to open it", "lasso": "Draw a lasso"}

with show.problems():
    bar, notices = show.row(), st.container()
    memory_map = neighbors.pick(bar, notices)
    collection, memory = memory_map.collection, memory_map.memory
    with bar:
        query, label = gallery.search_box(), ALL
        if memory.labels:
            label = query_params.choice(
                st.selectbox, "Label", "label", [ALL, *memory.labels], drops=["page"], width=200
            )
    if collection is not PASSAGES:
        session.note_edits(collection, "are not drawn here")
    rows = memory_map.matching(query, None if label == ALL else label)
    with st.expander("Put your own input on the map"):
        source = question_box() if collection is PASSAGES else inputs.pick(collection).source
    focus, example = None, query_params.get("example")
    with show.problems():
        if example:
            focus = memory_map.around_example(example)
        elif source:
            focus = memory_map.around_input(session.encoded(collection, source))

    left, right = st.columns([3, 1], gap="medium")
    with left:
        with show.row("center"):
            tool = query_params.choice(
                st.segmented_control,
                "On the map",
                "tool",
                list(TOOLS),
                format_func=TOOLS.get,
                label_visibility="collapsed",
            )
            gallery.offer_photos(collection)
        lassoed = memory_map.draw(rows, focus, tool == "lasso")
    with right, st.container(key="opened"):
        if focus and example:
            gallery.cards(memory_map.owner, [memory_map.entry(memory.row(example))], "open")
            query_params.button("Back to the input", "close", "example", values={}, type="tertiary")
        elif focus:
            st.caption("The star is this input, placed from its neighbors.")
            gallery.input_card(session.encoded(collection, source).content)

    if focus and (example or (lassoed is None and not query)):
        show.section("Its nearest neighbors", "Open one to walk on. Its own group is left out.")
        memory_map.cards(focus.neighbors, "near")
    show.section("Examples", "Those that fit the search and the label, best match first.")
    if lassoed is None:
        memory_map.page_of(rows, "examples")
    else:
        st.button("Let go of the lasso", on_click=memory_map.let_go)
        memory_map.page_of(lassoed, "in the lasso")

import streamlit as st

from retaug.ui import gallery, inputs, navigation, pickers, pictures, query_params, session, show
from retaug.ui.memory import choosing
from retaug.ui.memory.browsing import Browser

ALL = "All labels"
TOOLS = {"click": "Click a dot to open it", "lasso": "Draw a lasso"}

navigation.enter(
    "Neighbors",
    "Each dot is a training example, placed near those that the model finds similar.",
)
with show.problems():
    bar, notices = show.row(), st.container()
    with bar:
        cards = [c for c in pickers.cards().values() if c.data.per_encoder("map").is_file()]
        name = pickers.dataset(
            [c.data.name for c in cards], None if query_params.get("keys") else "everyday"
        ).name
        card = pickers.keys([card for card in cards if card.data.name == name])
        collection, memory = card.data, query_params.get("memory")
        choosing.control(collection)
        with notices:
            model = choosing.applied(session.unedited(card), memory)
            choosing.notes(model)
        browser = Browser(model, memory)
        query = gallery.search_box()
        label = None
        if labels := browser.memory.labels:
            label = query_params.choice(
                st.selectbox, "Label", "label", [ALL, *labels], drops=["page"], width=200
            )
    session.note_edits(collection, "are not drawn: this is the stored memory")
    rows = browser.matching(query, None if label == ALL else label)
    with st.expander("Put your own input on the map"):
        source = inputs.pick(collection).source
    focus, example = None, query_params.get("example")
    with show.problems():
        if example:
            focus = browser.around_example(example)
        else:
            focus = browser.around_input(session.encoded(collection, source))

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
            pictures.offer(collection)
        lassoed = browser.draw(rows, focus, tool == "lasso")
    with right, st.container(key="opened"):
        if focus and example:
            gallery.cards(browser.model, [browser.entry(browser.memory.row(example))], "open")
            query_params.button("Back to the input", "close", "example", values={}, type="tertiary")
        elif focus:
            st.caption("The star is this input, placed from its neighbors.")
            gallery.input_card(session.encoded(collection, source).content)

    if focus and (example or (lassoed is None and not query)):
        show.section("Its nearest neighbors", "Open one to walk on. Its own group is left out.")
        browser.cards(focus.neighbors, "near")
    show.section("Examples", "Those that fit the search and the label, best match first.")
    if lassoed is None:
        browser.page_of(rows, "examples")
    else:
        st.button("Let go of the lasso", on_click=browser.let_go)
        browser.page_of(lassoed, "in the lasso")

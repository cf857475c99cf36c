import streamlit as st

from retaug.store.collections import collections
from retaug.ui import address, gallery, inputs, navigation, pickers, session, show
from retaug.ui.memory.browsing import Browser

ALL = "All labels"

navigation.enter(
    "Neighbors",
    "Each dot is a training example, placed by UMAP near those with similar keys. Click one to "
    "open it, or draw a lasso around a region.",
)
with show.problems():
    with st.container(horizontal=True):
        memories = [*collections().values(), *(card.data for card in pickers.cards().values())]
        mapped = [one for one in memories if one.per_encoder("map").is_file()]
        name = pickers.dataset([one.name for one in mapped]).name
        collection = pickers.keys([one for one in mapped if one.name == name])
        browser = Browser(collection)
        query = address.text("Search", "find", placeholder="Words, or an id")
        label = None
        if labels := browser.memory.labels:
            label = address.choice(st.selectbox, "Label", "label", [ALL, *labels], width=200)
    session.note_edits(collection, "are not drawn: this is the stored memory")
    rows = browser.matching(query, None if label == ALL else label)
    with st.expander("Put your own input on the map"):
        source = inputs.pick(collection).source
    focus, example = None, address.get("example")
    with show.problems():
        if example:
            focus = browser.around_example(example)
        else:
            focus = browser.around_input(session.encoded(collection, source))

    left, right = st.columns([3, 1], gap="medium")
    with left:
        lassoed = browser.draw(rows, focus)
    with right:
        if focus and example:
            gallery.cards(browser.memory, [browser.entry(browser.memory.row(example))], "open")
            address.button("Back to the input", "close", "example", values={}, type="tertiary")
        elif focus:
            st.caption("The star is this input, placed from its neighbors.")
            gallery.input_card(session.encoded(collection, source).content)
    gallery.offer_photos(collection)

    if focus and (example or not (len(lassoed) or query)):
        show.section("Its nearest neighbors", "Open one to walk on. Its own group is left out.")
        browser.cards(focus.neighbors, "near")
    if len(lassoed):
        show.section(
            f"{len(lassoed):,} in the lasso", "Of those that fit the search and the label."
        )
        st.button("Let go of them", on_click=browser.let_go)
    else:
        show.section(f"{len(rows):,} examples", "Those that fit the search and the label.")
    browser.page_of(lassoed if len(lassoed) else rows)

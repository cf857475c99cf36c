import streamlit as st

from retaug.ui import navigation

navigation.enter(
    "See where each word comes from",
    "This model writes from the photo and from similar training examples, its neighbors.",
    needs_library=False,
)

from retaug.ui import opening

with (controls := st.container(horizontal=True, vertical_alignment="center", key="controls")):
    if st.button("Take the three-step tour", type="primary", icon=":material/explore:"):
        st.switch_page(navigation.page("tour"))
    if st.button("Try your own photo", icon=":material/photo_camera:"):
        st.switch_page(navigation.page("photos"))
live = st.container(key="live")

WAYS_IN = {
    "photos": (
        "Photos",
        "Caption a photo, and see what each word owes to it and to each neighbor.",
    ),
    "reviews": ("Reviews", "Classify a review, and find the words that carry the answer."),
    "questions": ("Questions", "Ask your own documents, and see which passage the answer used."),
    "code": ("Code", "Write a Java class's comment, and see which code each word drew on."),
    "digits": ("Digits", "Watch five LSTMs make up their minds, one shuffled pixel at a time."),
    "neighbors": ("Neighbors", "Browse a memory as a map, and walk from example to example."),
    "edit_memory": ("Edit memory", "Add, remove or relabel examples, with no training."),
    "hidden_states": ("Hidden states", "See exposure bias, and what ARNet does about it."),
    "compare": ("Compare", "Send one input through several models, side by side."),
    "results": ("Results", "Test scores with intervals, beside the published ones."),
    "your_data": ("Your data", "Audit your own table or photos. Does retrieval help there?"),
}
ways = list(WAYS_IN.items())
for row in (ways[:4], ways[4:8], ways[8:]):
    for column, (name, (title, sentence)) in zip(
        st.columns(len(row), border=True), row, strict=True
    ):
        with column:
            navigation.link(name, f"**{title}**")
            st.caption(sentence)


with live:
    opening.example()

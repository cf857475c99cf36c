import streamlit as st

from retaug.ui import navigation

navigation.enter(
    "See where each word comes from",
    "This model writes from the photo and from similar training examples, its neighbors.",
    needs_library=False,
)

from retaug.ui import opening

papers, examples, own = st.container(key="ways").columns(3, border=True)
with papers:
    st.markdown("**Read the two papers,** and see which of their claims held")
    navigation.link("papers", "Retrieval augmentation (Ramos and others, 2021)", paper="retrieval")
    navigation.link("papers", "ARNet (Chen and others, 2018)", paper="arnet")
with examples:
    st.markdown("**Try a photo or a review,** and change what the model reads")
    with st.container(horizontal=True):
        navigation.link("photos", "Caption a photo")
        navigation.link("reviews", "Classify a review")
    navigation.link("tour", "Take the three-step tour")
with own:
    st.markdown("**Bring your own,** and find out whether retrieval helps")
    navigation.link("your_data", "A labelled table, or captioned photos")
    navigation.link("questions", "Documents to ask questions of")
live = st.container(key="live")
with live:
    opening.example()

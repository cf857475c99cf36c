import streamlit as st

from retaug.ui import navigation

navigation.enter("Your data", "From a file to an answer: does retrieval help here?")

from retaug.ui import query_params, show, your_data, your_models

VIEWS = {
    "bring": ("Bring data", your_data.bring),
    "studies": ("Studies", your_models.studies),
    "test": ("Test a model", your_models.evaluate),
    "score": ("Score a batch", your_models.score),
}

view = query_params.choice(
    st.segmented_control,
    "View",
    "view",
    list(VIEWS),
    format_func=lambda name: VIEWS[name][0],
    label_visibility="collapsed",
)
with show.problems():
    VIEWS[view][1]()

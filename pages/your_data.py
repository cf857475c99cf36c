import streamlit as st

from retaug.ui import navigation

navigation.enter("Your data", "From a file to an answer: does retrieval help here?")

from retaug.ui import query_params, show
from retaug.ui.your_data import dataset_upload, evaluating, scoring, studies

VIEWS = {
    "bring": ("Bring data", dataset_upload.bring),
    "studies": ("Studies", studies.studies),
    "test": ("Test a model", evaluating.evaluate),
    "score": ("Score a batch", scoring.score),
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

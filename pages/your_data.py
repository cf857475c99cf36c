import streamlit as st

from retaug.ui import address, navigation, show
from retaug.ui.your_data import bringing, evaluating, scoring, studies

VIEWS = {
    "bring": ("Bring data", bringing.bring),
    "studies": ("Studies", studies.studies),
    "test": ("Test a model", evaluating.evaluate),
    "score": ("Score a batch", scoring.score),
}

navigation.enter("Your data", "From a file to an answer: does retrieval help here?")
view = address.choice(
    st.segmented_control,
    "View",
    "view",
    list(VIEWS),
    format_func=lambda name: VIEWS[name][0],
    label_visibility="collapsed",
)
with show.problems():
    VIEWS[view][1]()

"""What stands around any answer: reasons to distrust it above, and its downloads below."""

import json

import streamlit as st

from retaug import Explanation, Model, plots
from retaug.ui import session, show


def warnings(model: Model, seen: Explanation) -> None:
    if seen.far_from_memory:
        show.notice(
            "This input is far from everything in the memory: 99% of validation inputs have a "
            "nearer neighbor. Distrust the answer.",
            "warning",
        )
    session.note_edits(model._card.data)


def take_away(model: Model, seen: Explanation) -> None:
    st.divider()
    with st.container(horizontal=True, vertical_alignment="center"):
        show.download("Offline page", lambda: plots.to_html(seen, model), "explanation.html")
        show.download("JSON", lambda: json.dumps(seen.to_dict(), indent=1), "explanation.json")
        st.caption("The page's address holds this view, but never an upload.")

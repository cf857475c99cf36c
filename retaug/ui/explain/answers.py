"""What stands around any answer: reasons to distrust it, its neighbors' parts, its downloads."""

import json

import streamlit as st

from retaug import Explanation, Model, plots
from retaug._model import card_of
from retaug.tasks.explanation import task_of
from retaug.ui import session, show


def warnings(model: Model, seen: Explanation) -> None:
    if seen.far_from_memory:
        show.notice(
            "This input is far from everything in the memory, farther than 99% of validation "
            "inputs. Distrust the answer.",
            "warning",
        )
    if warning := task_of(seen).warning(seen.input):
        show.notice(warning, "warning")
    session.note_edits(card_of(model).data)


def among_neighbors(seen: Explanation) -> None:
    several = seen.given is not None and len(seen.given.neighbors) > 1
    both = several and seen.word_map is not None
    left, right = st.columns([2, 3], gap="medium") if both else (st.container(), st.container())
    if several:
        with left:
            show.section("What each neighbor gave", "How the retrieved share divides among them.")
            show.figure(plots.neighbor_bars(seen), "neighbor-shares")
    if seen.word_map:
        with right:
            show.section("Word to word", "Which retrieved words each written word attended to.")
            show.figure(plots.word_map(seen), "word-map")


def take_away(model: Model, seen: Explanation) -> None:
    st.divider()
    with st.container(horizontal=True, vertical_alignment="center"):
        show.download("Offline page", lambda: plots.to_html(seen, model), "explanation.html")
        show.download("JSON", lambda: json.dumps(seen.to_dict(), indent=1), "explanation.json")
        st.caption("The page's address holds this view, but never an upload.")

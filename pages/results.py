import streamlit as st

from retaug.ui import navigation

navigation.enter(
    "Results",
    "Every model on its test split. Two seeds of one model can differ by as much as two models "
    "do, so read the intervals before the ranking.",
)

from retaug.evaluation.behavior import DATASET
from retaug.evaluation.results import load_baselines, load_results
from retaug.questions import results as questions
from retaug.questions.task import PASSAGES
from retaug.ui import pickers, query_params, results, show

with show.problems():
    scored = [card for card in pickers.cards().values() if card.scores]
    bar, below = show.row(), st.container()
    with bar:
        collection = pickers.dataset([*(card.data.name for card in scored), PASSAGES.name])
        if collection is PASSAGES:
            with below:
                lead, rows = questions.results()
                show.section("Which passage did the answer use?", lead)
                show.table(rows, "questions", height="content")
            st.stop()
        view = query_params.choice(
            st.segmented_control,
            "View",
            "view",
            [name for name in results.PARTS if name != "behavior" or collection.source == DATASET],
            format_func=lambda name: results.PARTS[name][0],
            label_visibility="collapsed",
        )
    models = [load_results(card) for card in scored if card.data.name == collection.name]
    results.PARTS[view][1]([*models, *load_baselines(collection)])

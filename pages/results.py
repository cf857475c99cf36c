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
                for table in questions.tables():
                    show.section(table.title, table.how_to_read)
                    show.table(table.rows, table.name, height="content")
            st.stop()
        models = [load_results(card) for card in scored if card.data.name == collection.name]
        has_view = {"classes": bool(models[0].labels), "behavior": collection.source == DATASET}
        view = query_params.choice(
            st.segmented_control,
            "View",
            "view",
            [name for name in results.PARTS if has_view.get(name, True)],
            format_func=lambda name: results.PARTS[name][0],
            label_visibility="collapsed",
        )
    results.PARTS[view][1]([*models, *load_baselines(collection)])

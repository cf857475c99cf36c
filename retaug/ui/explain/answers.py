"""What stands around any answer: reasons to distrust it, its neighbors' parts, its downloads."""

import json

import streamlit as st

from retaug import Explanation, Model, plots
from retaug.studies.results import load_results
from retaug.ui import show
from retaug.ui.explain import controls
from retaug.ui.explain.swap import Outcome

_SHARE_AND_EFFECT = (
    "A bar is its share of the attention on the neighbors. A diamond is its effect: what the "
    "answer's probability loses when it alone is left out."
)


def warnings(explanation: Explanation) -> None:
    if explanation.far_from_memory:
        show.notice(
            "This input is far from everything in the memory, farther than at least "
            f"{explanation.task.far_percentile}% of validation inputs. Distrust the answer.",
            "warning",
        )
    if warning := explanation.task.warning(explanation.input):
        show.notice(warning, "warning")


def has_parts(explanation: Explanation) -> bool:
    return bool(
        explanation.word_map or (explanation.given and len(explanation.given.neighbors) > 1)
    )


def among_neighbors(model: Model, result: Outcome) -> None:
    explanation = result.after
    several = explanation.given is not None and len(explanation.given.neighbors) > 1
    both = several and explanation.word_map is not None
    left, right = st.columns([2, 3], gap="medium") if both else (st.container(), st.container())
    if several:
        with left:
            show.section("What each neighbor gave", _SHARE_AND_EFFECT)
            show.figure(
                plots.neighbor_bars(explanation, model.neighbor_effects(explanation)),
                "neighbor-shares",
            )
    if explanation.word_map:
        with right:
            show.section("Word to word", "Which retrieved words each written word attended to.")
            show.figure(plots.word_map(explanation), "word-map")


def over_the_test_split(model: Model, result: Outcome) -> None:
    controls.over_the_test_split(load_results(model.trained_card))


def take_away(model: Model, result: Outcome) -> None:
    before, after, _ = result
    show.section("Take it with you", "The page's address holds this view too, but never an upload.")
    with show.row():
        page = lambda: plots.to_html(after, model, before=before)  # noqa: E731
        show.download("Offline page", page, "explanation.html")
        show.download("JSON", lambda: json.dumps(after.to_dict(), indent=1), "explanation.json")

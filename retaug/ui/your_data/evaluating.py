"""Testing any model on the user's own examples, with and without retrieval."""

import streamlit as st

from retaug.data.formats.layouts import opened, parse_dataset
from retaug.evaluation.experiment import Experiment
from retaug.plots import score_by_neighbors
from retaug.store.cards import Card
from retaug.studies.results import control_title
from retaug.tasks import PHOTOS
from retaug.ui import pickers, query_params, session, show, user_state
from retaug.ui.memory import choosing
from retaug.ui.views import VIEWS
from retaug.ui.your_data import studies, uploads


def evaluate() -> None:
    offered = pickers.cards(*(task for task, view in VIEWS.items() if view.batch))
    with show.row():
        usual = studies.own_model(offered) or PHOTOS.default_model
        card = pickers.model(offered, default=usual, width=520)
        choosing.control(card.data)
    task = card.data.task
    if not (found := uploads.source(f"Your {task.examples_noun}: a table or a zip", "test")):
        return
    path, on_server = found
    options = uploads.options(opened(path), uploads.roles(task), "test")
    session.note_edits(card.data)
    model = choosing.applied(session.model(card), query_params.get("memory"))
    choosing.notes(model)
    key = (card.name, session.edits(card.data), query_params.get("memory"), path, options)
    if st.button("Test it, with and without retrieval", type="primary"):
        session.fetch_encoder(card.data)
        with st.spinner("Answering every example, with each number of neighbors", show_time=True):
            parsed = parse_dataset(path, options, beside=on_server)
            user_state.mine()["tested"] = key, parsed, model.experiment(parsed)
    tested_key, parsed, result = user_state.mine().get("tested", (None, None, None))
    if tested_key == key:
        uploads.skipped(parsed.skipped, parsed.notes)
        _scores(card, result)
        _cases(card, result)


def _scores(card: Card, result: Experiment) -> None:
    show.section(f"Scores on {len(result.cases):,} examples", "Higher is better.")
    rows = {
        f"{count or 'No'} neighbor{'s' * (count != 1)}"
        + ", as usual" * (count == card.variant.neighbors): scores
        for count, scores in result.by_neighbors.items()
    } or {"No retrieval": result.scores}
    rows |= {control_title(name): scores for name, scores in result.controls.items()}
    left, right = st.columns(2, gap="medium")
    with left:
        show.table([{"Reads": n, **show.titled(s, brief=True)} for n, s in rows.items()], "scores")
    if result.by_neighbors:
        with right:
            show.figure(score_by_neighbors(result), "counts")


def _cases(card: Card, result: Experiment) -> None:
    task = card.data.task
    measure = "CIDEr" if task.writes else "the true label's probability"
    order = f"Those that retrieval hurt most come first. The gain is in {measure}."
    show.section("Example by example", order if result.by_neighbors else "In the file's order.")
    rows = [
        {
            task.input_noun.capitalize(): case.input[:300],
            "Answer": case.output,
            **(
                {"Without retrieval": case.without_retrieval, "Gain": round(case.gain, 3)}
                if case.gain is not None
                else {}
            ),
            "Right answer": " | ".join(case.references),
            "Far from memory": case.far_from_memory,
            "Where": case.where,
        }
        for case in result.cases
    ]
    show.table(rows, "examples")

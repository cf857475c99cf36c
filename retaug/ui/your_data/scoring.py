"""Scoring a table, a folder or a zip with any model."""

import streamlit as st

from retaug.analysis.batch import result_row
from retaug.data.formats.layouts import opened
from retaug.data.formats.tables import TableOptions
from retaug.tasks import REVIEWS
from retaug.ui import pickers, session, show, user_state
from retaug.ui.views import VIEWS
from retaug.ui.your_data import studies, uploads


def score() -> None:
    offered = pickers.cards(*(task for task, view in VIEWS.items() if view.batch))
    card = pickers.model(
        offered, default=studies.own_model(offered) or REVIEWS.default_model, width=520
    )
    task, view = card.data.task, VIEWS[card.data.task]
    if not (found := uploads.source(view.batch, "batch")):
        return
    path, options = opened(found[0]) if view.batch_columns else found[0], TableOptions()
    if view.edit:  # its inputs are text, which has an encoding
        options = uploads.options(path, ("text",) if view.batch_columns else (), "batch")
    read, notes = task.batch(path, options)
    items = list(read)
    uploads.skipped([], notes)
    session.note_edits(card.data)
    key = (card.name, session.edits(card.data), hash(repr(items)))
    if st.button(f"Score {len(items):,} inputs", type="primary"):
        model, bar, rows = session.model(card), st.progress(0.0), []
        for number, item in enumerate(items, 1):
            rows.append(result_row(item, model.attempt(item.source), model.name, model.memory))
            bar.progress(number / len(items))
        bar.empty()
        user_state.mine()["scored"] = key, rows
    scored_key, rows = user_state.mine().get("scored", (None, []))
    if scored_key == key:
        hidden = () if view.batch_columns else ("input",)  # a path on the server
        show.table([{n: v for n, v in row.items() if n not in hidden} for row in rows], "scored")

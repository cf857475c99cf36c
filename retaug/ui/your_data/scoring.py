"""Scoring a table, a folder or a zip with any model."""

import streamlit as st

from retaug.data.formats.layouts import opened
from retaug.data.formats.tables import TableOptions
from retaug.own_data.batch import result_row
from retaug.ui import session, show, uploads
from retaug.ui.memory import choosing
from retaug.ui.views import VIEWS
from retaug.ui.your_data import studies


def score() -> None:
    with show.row():
        card = studies.pick_model()
        choosing.control(card.data)
    task, view = card.data.task, VIEWS[card.data.task]
    if not (source := uploads.source(view.batch, "batch")):
        return
    path, options = opened(source.path) if view.batch_columns else source.path, TableOptions()
    if view.edit:  # its inputs are text, which has an encoding
        options = uploads.options(source, path, ("text", "title") if view.batch_columns else ())
    read, notes = task.batch(path, options)
    items = list(read)
    uploads.skipped([], notes)
    session.note_edits(card.data)
    model = choosing.chosen_model(card)
    key = ("scored", choosing.fingerprint(model), hash(repr(items)))
    if st.button(f"Score {len(items):,} inputs", type="primary"):
        session.fetch_encoder(card.data)
        bar, rows = st.progress(0.0), []
        for number, item in enumerate(items, 1):
            rows.append(result_row(item, model.attempt(item.source), model.name, model.memory))
            bar.progress(number / len(items))
        source.work[key] = rows
        bar.empty()
    if rows := source.work.get(key, []):
        hidden = () if view.batch_columns else ("input",)  # a path on the server
        show.table([{n: v for n, v in row.items() if n not in hidden} for row in rows], "scored")

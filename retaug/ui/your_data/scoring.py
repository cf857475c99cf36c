"""Scoring a table, a folder or a zip with any model."""

import streamlit as st

from retaug.analysis.batch import COLUMNS, result_row
from retaug.data.dataset import Task
from retaug.data.formats.batches import java_items, photo_items, table_items, text_items
from retaug.data.formats.layouts import opened
from retaug.data.formats.tables import read_table
from retaug.store.cards import DEFAULTS
from retaug.ui import pickers, session, show
from retaug.ui.your_data import uploads

_BATCHES: dict[Task, str] = {
    "caption": "A zip of photos",
    "label": "A table, or a zip of texts",
    "comment": "A zip of Java sources",
}


def score() -> None:
    card = pickers.model(pickers.cards(*_BATCHES), default=DEFAULTS["label"], width=520)
    texts = card.data.task == "label"
    if not (found := uploads.source(_BATCHES[card.data.task], "batch")):
        return
    path = found[0]
    if texts:
        path = opened(path)
        options = uploads.options(path, ("text",), "batch")
        if path.is_dir():
            items = text_items(path, options.encoding)
        else:
            table = read_table(path, options)
            uploads.skipped([], table.notes)
            items = table_items(table)
    elif card.data.task == "comment":
        items = list(java_items(path, uploads.options(path, (), "batch").encoding))
    else:
        items = list(photo_items(path))
    session.note_edits(card.data)
    key = (card.name, session.edits(card.data), hash(tuple(item.input for item in items)))
    if st.button(f"Score {len(items):,} inputs", type="primary"):
        model, bar, rows = session.model(card), st.progress(0.0), []
        for number, item in enumerate(items, 1):
            rows.append(
                dict(zip(COLUMNS, result_row(item, model._attempt(item.source)), strict=True))
            )
            bar.progress(number / len(items))
        bar.empty()
        st.session_state["scored"] = key, rows
    scored_key, rows = st.session_state.get("scored", (None, []))
    if scored_key == key:
        hidden = () if texts else ("input",)  # a path on the server
        show.table([{n: v for n, v in row.items() if n not in hidden} for row in rows], "scored")

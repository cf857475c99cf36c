"""Views of a decoder's hidden states."""

import streamlit as st

from retaug.plots.maps import path_map, state_map
from retaug.store.cards import Card
from retaug.store.catalogs import DatasetCatalog
from retaug.studies.results import Results
from retaug.ui import session, show


def end_states(results: Results, projection: str, pairs: int, name: str) -> None:
    absent = "its reference (the dataset is not here)"
    contents = DatasetCatalog(results.data).contents(results.ids[:pairs])
    references = [next(iter(content.captions), absent) for content in contents]
    show.figure(state_map(results.maps[projection], references, results.outputs[:pairs]), name)
    meanings = {"d_mc": "between the two clouds' centers", "d_pw": "within a pair, on average"}
    for column, (metric, meaning) in zip(st.columns(2), meanings.items(), strict=True):
        value, low, high = results.notes[metric]
        column.html(
            f'<div class="quiet">{metric}: {meaning}</div><span class="answer">{value:.3f}</span> '
            f'<span class="quiet">{low:.3f} to {high:.3f}</span>'
        )


def own_paths(card: Card, source: bytes | str, reference: str, name: str) -> None:
    model = session.unedited(card)
    seen = model.explain(session.encoded(card.data, source))
    paths = model.paths(seen, reference)
    show.quiet(f"Running free, {card.name} wrote: {seen.output}")
    show.figure(path_map(paths), name)

"""Choosing the input: a sample, a held-out example, or the visitor's own.

The visitor's own stays in the session, where every page finds it; it never enters the address.
"""

from typing import NamedTuple

import streamlit as st

from retaug.data.formats import photos
from retaug.data.sets import samples
from retaug.data.text import MAX_CHARACTERS
from retaug.errors import RetaugError
from retaug.store.catalogs import DatasetCatalog
from retaug.store.collections import OWN, Collection
from retaug.studies.results import read_cached
from retaug.tasks.task import Task
from retaug.ui import address, show
from retaug.ui.views import VIEWS

YOURS, HELD_OUT = "yours", "test split"


class Chosen(NamedTuple):
    source: bytes | str
    reference: str = ""  # its caption or comment, if one is known


def own(task: Task) -> bytes | str | None:
    return st.session_state.get(f"own-{task.name}")


def pick(collection: Collection) -> Chosen:
    task, catalog = collection.task, DatasetCatalog(collection)
    names = task.samples
    test = _test_ids(collection) if catalog.has_test_split else []
    options = [*names, *([HELD_OUT] if test else []), *([YOURS] if own(task) else [])]
    default = YOURS if own(task) else HELD_OUT if collection.source == OWN and test else names[0]
    left, right = st.columns([3, 2], vertical_alignment="top")
    with right:
        _uploader(task)
    with left:
        name = address.choice(
            st.pills,
            f"Pick a {VIEWS[task].noun}",
            "sample",
            options,
            default,
            address.PER_ANSWER,
            format_func=str.capitalize,
        )
        chosen = (
            Chosen(own(task) or "")
            if name == YOURS
            else _sample(name if name in names else names[0])
        )
        if name == HELD_OUT:
            with show.problems():
                chosen = _held_out(catalog, test)
    if name == YOURS and not address.get("sample"):
        address.put(sample=YOURS)  # so that whoever gets the link is told what it lacks
    if address.get("sample") in {YOURS, HELD_OUT} - set(options):
        lacking = "an upload" if address.get("sample") == YOURS else "a dataset"
        show.notice(f"This link was made with {lacking} that is not here, so it shows a sample.")
    if isinstance(chosen.source, str):
        _editor(task, chosen.source)
    if problem := st.session_state.pop("input-problem", None):
        show.notice(problem, "error")
    return chosen


def _sample(name: str) -> Chosen:
    return Chosen(samples.sample(name), samples.reference(name))


def _test_ids(collection: Collection) -> list[str]:
    path = collection.per_encoder("test")
    return list(read_cached(path)[1]["ids"]) if path.is_file() else []


def _held_out(catalog: DatasetCatalog, ids: list[str]) -> Chosen:
    number = address.integer("number", 1, len(ids), 1)
    st.session_state["number"] = number
    st.number_input(
        f"Test example, of {len(ids):,}",
        1,
        len(ids),
        key="number",
        on_change=lambda: address.put(*address.PER_ANSWER, number=st.session_state["number"]),
        width=200,
    )
    with st.spinner("Reading the test split"):
        source = catalog.source(ids[number - 1])
    return Chosen(source, next(iter(next(catalog.contents([ids[number - 1]])).captions), ""))


def _uploader(task: Task) -> None:
    def take() -> None:
        if file := st.session_state[f"upload-{task.name}"]:
            _keep(task, file.getvalue(), file.name)

    # No list of endings: a photo with a wrong one still opens, and others get our own message.
    st.file_uploader(
        f"Or drop {VIEWS[task].drop}",
        key=f"upload-{task.name}",
        on_change=take,
        max_upload_size=(4 * MAX_CHARACTERS if VIEWS[task].edit else photos.MAX_BYTES) // 10**6,
    )


def _editor(task: Task, text: str) -> None:
    st.session_state["typed"], wording = text, VIEWS[task]
    with st.container(key=f"editor-{task.name}"), st.form("editor", border=False):
        st.text_area(wording.edit, key="typed", height=110)
        st.form_submit_button(
            wording.submit, on_click=lambda: _keep(task, st.session_state["typed"])
        )


def _keep(task: Task, source: bytes | str, name: str = "") -> None:
    """A bad input leaves the page as it was."""
    try:
        content = task.read(source, name)
    except RetaugError as error:
        st.session_state["input-problem"] = str(error)
    else:
        st.session_state[f"own-{task.name}"] = content if isinstance(content, str) else source
        address.put(*address.PER_ANSWER, sample=YOURS)

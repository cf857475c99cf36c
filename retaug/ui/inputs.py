"""Choosing the input: a sample, a held-out example, or the visitor's own.

The visitor's own is kept in `user_state`, where every page finds it; it never enters the address.
"""

import secrets
from functools import partial
from typing import Any, NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug.common.errors import RetaugError
from retaug.data.formats import photos
from retaug.data.sets import samples
from retaug.data.text import MAX_CHARACTERS
from retaug.evaluation.results import read_cached
from retaug.store.collections import OWN, Collection
from retaug.store.datasets import DatasetCatalog
from retaug.tasks.task import Task
from retaug.ui import navigation, query_params, show, user_state
from retaug.ui.views import VIEWS

YOURS, HELD_OUT = "yours", "test split"


class Chosen(NamedTuple):
    source: bytes | str
    reference: str = ""  # its caption or comment, if one is known


class Own(NamedTuple):
    source: bytes | str = ""
    tag: str = ""  # random; in an address, it tells this input from another visitor's


class Refused(NamedTuple):
    text: str
    typed_over: str
    reason: str


def own(task: Task) -> Own:
    return Own(*user_state.current(f"input-{task.name}", query_params.get("own")) or ())


def refused(task: Task) -> Refused | None:
    """Text that is in the editor, but that the page does not answer."""
    return user_state.mine().get(f"refused-{task.name}")


def pick(
    collection: Collection,
    bar: DeltaGenerator | None = None,
    compact: bool = False,
    familiar: bool = False,
) -> Chosen:
    """The choices go into the row `bar`. If `compact`, they have no labels, and a text's editor is
    behind a button there.

    With `familiar`, the sample that is shown until one is picked suits the dataset.
    """
    task, catalog = collection.task, DatasetCatalog(collection)
    names, mine = task.samples, own(task)
    has_test = catalog.has_test_split and collection.per_encoder("test").is_file()
    options = [*names, *([HELD_OUT] if has_test else []), *([YOURS] if mine.source else [])]
    steered = any(
        map(query_params.get, query_params.PER_ANSWER)
    )  # then the link was made on a sample
    first = samples.FAMILIAR.get(collection.name) if familiar else None
    first = HELD_OUT if collection.source == OWN else first
    usual = YOURS if mine.source and not steered else first
    key = f"at-sample-{mine.tag}"  # a new one for a new input, or an old choice would come back
    _follow_new_input(mine, key)
    _forget_foreign_link(options, mine)
    labels: dict[str, Any] = {"label_visibility": "collapsed"} if compact else {}
    with bar or show.row():
        name = query_params.choice(
            st.pills,
            f"Pick a {VIEWS[task].noun}",
            "sample",
            options,
            usual,
            (*query_params.PER_ANSWER, "own"),
            key=key,
            format_func=lambda name: name.capitalize() + " (fails)" * (name in samples.FAILURES),
            **labels,
        )
        own_text = st.container(width="content") if compact and VIEWS[task].edit else None
        uploader(task, f"Or {VIEWS[task].drop}", **labels)
    chosen = _sample(name if name in names else names[0])
    if name == YOURS:
        chosen = Chosen(mine.source)
        if (query_params.get("sample"), query_params.get("own")) != (YOURS, mine.tag):
            query_params.put(
                sample=YOURS, own=mine.tag
            )  # whoever gets the link is told what it lacks
    elif name == HELD_OUT:
        with show.problems(), show.row("center"):
            chosen = _held_out(collection)
    if isinstance(chosen.source, str):
        if own_text:
            look: dict[str, Any] = {"icon": ":material/edit:", "on_change": "rerun"}
            with own_text.popover("Type your own", key="editing", **look), st.container(width=560):
                _editor(task, chosen.source, 240)
        else:
            _editor(task, chosen.source, 100)
    if draft := refused(task):
        show.problem(f"{draft.reason} The answer is still for the earlier {VIEWS[task].noun}.")
    upload_problem()
    return chosen


def uploader(task: Task, label: str, **more: Any) -> bool:
    """Gives whether a file has just been taken."""
    key = f"upload-{task.name}-{own(task).tag}"  # it empties once its file is kept

    def take() -> None:
        if file := st.session_state.get(key):
            st.session_state["upload-problem"] = _keep(task, file.getvalue(), file.name)

    # No list of endings: a photo with a wrong one still opens, and others get our own message.
    most = (4 * MAX_CHARACTERS if VIEWS[task].edit else photos.MAX_BYTES) // 10**6
    st.file_uploader(label, key=key, on_change=take, max_upload_size=most, width=150, **more)
    return st.session_state.get("upload-problem") == ""


def open_on_page(task: Task, source: bytes | str, **address: str) -> None:
    """Leaves for the task's page, with this as the user's own input."""
    if reason := _keep(task, source):
        raise RetaugError(reason)
    address |= {"sample": YOURS, "own": own(task).tag}
    st.switch_page(navigation.page(VIEWS[task].page), query_params=address)


def upload_problem() -> None:
    if problem := st.session_state.pop("upload-problem", None):
        show.problem(problem)


def _follow_new_input(mine: Own, key: str) -> None:
    """The click that ends the typing may be sent with the old address, so the move is repeated."""
    replaced = st.session_state.pop("replaced-sample", None)
    behind = (
        replaced == (mine.tag, query_params.get("sample")) and query_params.get("own") != mine.tag
    )
    pills = user_state.drawn(key)
    if behind and (pills is None or pills.value == YOURS):
        st.session_state["replaced-sample"] = replaced
        query_params.put(*query_params.PER_ANSWER, sample=YOURS, own=mine.tag)


def _forget_foreign_link(options: list[str], mine: Own) -> None:
    asked = query_params.get("sample")
    foreign = asked == YOURS and query_params.get("own") not in ("", mine.tag)
    if foreign or asked in {YOURS, HELD_OUT} - set(options):
        lacking = "an upload" if asked == YOURS else "a dataset"
        show.notice(
            f"This link was made with {lacking} that is not here, so it shows another input, "
            "without the link's changes."
        )
        query_params.put(*query_params.PER_ANSWER, "sample", "own")


def _sample(name: str) -> Chosen:
    return Chosen(samples.sample(name), samples.reference(name))


def _held_out(collection: Collection) -> Chosen:
    catalog, (columns, about) = (
        DatasetCatalog(collection),
        read_cached(collection.per_encoder("test")),
    )
    count = len(about["ids"])
    row = query_params.number(f"Test example, of {count:,}", "number", count, width=170) - 1
    with st.spinner("Reading the test split"):
        source = catalog.source(about["ids"][row])
    reference = next(iter(next(catalog.contents([about["ids"][row]])).captions), "")
    if about["labels"]:
        show.quiet(f"True label: {about['labels'][columns['truth'][row]]}")
    elif reference:
        show.quiet(f"Reference {collection.task.output_noun}: {reference}")
    return Chosen(source, reference)


def _editor(task: Task, text: str, height: int) -> None:
    """In no form: a text is then taken as soon as the visitor turns to any other control."""
    slot, draft = f"refused-{task.name}", refused(task)
    if draft and draft.typed_over != text:
        user_state.mine()[slot] = draft = None
    shown, key = draft.text if draft else text, st.session_state.get("editor", "none yet")
    if st.session_state.get(key) != shown:  # a new box, so that an old text cannot pass for typing
        key = st.session_state["editor"] = f"typed-{task.name}-{secrets.token_hex(3)}"

    def take() -> None:
        reason = _keep(task, typed := st.session_state[key])
        user_state.mine()[slot] = Refused(typed, text, reason) if reason else None

    st.text_area(VIEWS[task].edit, shown, key=key, height=height, on_change=take)
    # Something to turn to. It closes the editor, so that the answer is in sight.
    close = partial(st.session_state.update, editing=False)
    st.button(VIEWS[task].submit, type="primary", on_click=close)


def _keep(task: Task, source: bytes | str, name: str = "") -> str:
    """Gives the reason if the input is refused, which leaves the page as it was."""
    try:
        content = task.read(source, name)
    except RetaugError as error:
        return str(error)
    mine = user_state.keep(f"input-{task.name}", content if isinstance(content, str) else source)
    st.session_state["replaced-sample"] = mine.tag, query_params.get("sample")
    return ""

"""Choosing the input: a sample, a held-out example, or the visitor's own.

The visitor's own is kept in `user_state`, where every page finds it. The address holds only its
random tag, which tells it from another visitor's.
"""

import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import streamlit as st
from PIL import Image
from streamlit.delta_generator import DeltaGenerator

from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.data.formats import photos
from retaug.data.sets import samples
from retaug.data.text import MAX_CHARACTERS
from retaug.evaluation.results import read_cached
from retaug.store.collections import OWN, Collection, encode_input
from retaug.store.datasets import DatasetCatalog
from retaug.tasks import PHOTOS
from retaug.tasks.task import Task
from retaug.ui import background, browser, navigation, query_params, show, user_state
from retaug.ui.views import VIEWS

YOURS = "yours"
HELD_OUT = "test split"
_MOST_BYTES_A_CHARACTER = 4
_MOST_LINKED = 100


class Chosen(NamedTuple):
    source: bytes | str
    reference: str = ""  # its caption or comment, if one is known


class UserInput(NamedTuple):
    """What the visitor uploaded or typed last. It is empty if they have not."""

    source: bytes | str = ""
    tag: str = ""


class Refused(NamedTuple):
    """A text that stands in the editor, but that the page does not answer."""

    text: str
    typed_over: str
    reason: str


def pick(
    collection: Collection, bar: DeltaGenerator | None = None, compact: bool = False
) -> Chosen:
    """Draws the choices into the row `bar`, and gives the input that is chosen.

    If `compact`, they have no labels, and a text's editor is behind a button.
    """
    task = collection.task
    view = VIEWS[task]
    yours = _user_input(task)
    labels: dict[str, Any] = {"label_visibility": "collapsed"} if compact else {}
    options = _on_offer(collection, yours)
    key = f"at-sample-{yours.tag}"  # a new one for a new input, or an old choice would come back
    _follow_new_input(yours, key)
    _forget_foreign_link(options, yours)
    default = _default(collection, options)
    with bar or show.row():
        name = query_params.choice(
            st.pills,
            f"Pick a {view.noun}",
            "sample",
            options,
            default,
            drops=(*query_params.PER_ANSWER, "own"),
            key=key,
            format_func=partial(_title, collection),
            **labels,
        )
        editor_place = st.container(width="content") if compact and view.edit else None
        _uploader(collection, f"Or {view.drop}", **labels)

    chosen = _named(collection, name, yours)
    if isinstance(chosen.source, str) and editor_place:
        popover = editor_place.popover(
            "Type your own", key="editing", icon=":material/edit:", on_change="rerun"
        )
        with popover, st.container(width=560):
            _editor(task, chosen.source, height=240)
    elif isinstance(chosen.source, str):
        _editor(task, chosen.source, height=100)
    if draft := refused(task):
        show.problem(f"{draft.reason} The answer is still for the earlier {view.noun}.")
    _upload_problem()
    if narrow := samples.NARROW.get(collection.name):
        show.quiet(narrow.knows)
    return chosen


def _on_offer(collection: Collection, yours: UserInput) -> list[str]:
    options = list(collection.task.samples)
    if DatasetCatalog(collection).has_test_split and collection.per_encoder("test").is_file():
        options.append(HELD_OUT)
    if yours.source:
        options.append(YOURS)
    return options


def _default(collection: Collection, options: list[str]) -> str:
    """The input to show where the address names none."""
    is_fresh = not query_params.is_about_one_answer()  # else the link was made on a sample
    if YOURS in options and is_fresh:
        return YOURS
    if HELD_OUT in options and collection.source == OWN:
        return HELD_OUT
    if HELD_OUT in options and collection.name in samples.NARROW and is_fresh:
        if not query_params.get("sample"):  # whoever gets the link may lack the dataset
            query_params.put(sample=HELD_OUT)
        return HELD_OUT
    return _first_sample(collection)


def _first_sample(collection: Collection) -> str:
    narrow = samples.NARROW.get(collection.name)
    return narrow.sample if narrow else collection.task.samples[0]


def _title(collection: Collection, name: str) -> str:
    """A sample is marked if the default model fails on it, which says little of another's."""
    has_default = collection.task.default_model.startswith(f"{collection.name}/")
    return name.capitalize() + (" (fails)" if has_default and name in samples.FAILURES else "")


def _named(collection: Collection, name: str, yours: UserInput) -> Chosen:
    if name == YOURS:
        # Whoever gets the link can then be told what it lacks.
        query_params.hold("sample", YOURS)
        query_params.hold("own", yours.tag)
        return Chosen(yours.source)
    if name == HELD_OUT:
        with show.problems(), show.row("center"):
            return _held_out(collection)
        name = _first_sample(collection)
    return Chosen(samples.sample(name), samples.reference(name))


def _held_out(collection: Collection) -> Chosen:
    catalog = DatasetCatalog(collection)
    columns, about = read_cached(collection.per_encoder("test"))
    count = len(about["ids"])
    row = query_params.number(f"Test example, of {count:,}", "number", count, width=170) - 1
    example_id = about["ids"][row]
    with st.spinner("Reading the test split"):
        source = catalog.source(example_id)
    (content,) = catalog.contents([example_id])
    reference = content.captions[0] if content.captions else ""
    if about["labels"]:
        show.quiet(f"True label: {about['labels'][columns['truth'][row]]}")
    elif reference:
        show.quiet(f"Reference {collection.task.output_noun}: {reference}")
    return Chosen(source, reference)


def _forget_foreign_link(options: list[str], yours: UserInput) -> None:
    """Says so when a link names an input that is not here, and drops what it did to that input."""
    asked = query_params.get("sample")
    is_anothers = asked == YOURS and query_params.get("own") not in ("", yours.tag)
    is_missing = asked in (YOURS, HELD_OUT) and asked not in options
    if is_anothers or is_missing:
        lacking = "an upload" if asked == YOURS else "a dataset"
        show.notice(
            f"This link was made with {lacking} that is not here, so it shows another input, "
            "without the link's changes."
        )
        query_params.put(*query_params.PER_ANSWER, "sample", "own")


# The visitor's own input


def _uploader(collection: Collection, label: str, **more: Any) -> None:
    """A button that takes a file as the input."""
    task = collection.task
    key = f"upload-{task.name}-{_user_input(task).tag}"  # it empties once its file is kept

    def take() -> None:
        if file := st.session_state.get(key):
            st.session_state["upload-problem"] = _keep(task, file.getvalue(), file.name)

    most_bytes = _MOST_BYTES_A_CHARACTER * MAX_CHARACTERS if VIEWS[task].edit else photos.MAX_BYTES
    # No list of endings: a photo with a wrong one still opens, and others get our own message.
    st.file_uploader(
        label, key=key, on_change=take, max_upload_size=most_bytes // 10**6, width=150, **more
    )
    if task is PHOTOS:  # whose samples were encoded beforehand, so that no encoder is loaded yet
        with st.container(key="unseen"):
            background.load_while_choosing(collection.encoder, partial(_warm_up, collection))


def _warm_up(collection: Collection) -> None:
    with suppress(RetaugError):  # the upload will report it
        encode_input(collection, Image.new("RGB", (224, 224)))


def _upload_problem() -> None:
    """Says why the last upload was refused, if it was."""
    if problem := st.session_state.pop("upload-problem", None):
        show.problem(problem)


def link(task: Task, label: str, key: str, read: Callable[[], bytes | str], **address: str) -> None:
    """A link to the task's page, with what `read` gives as the user's own input.

    `key` stands for that input, and `read` is called when the link is followed. A button with
    `st.switch_page` would leave its address on the page behind, where Back would then land.
    """
    tag = digest(browser.name(), key)
    linked = user_state.mine().setdefault(f"linked-{task.name}", {})
    linked.pop(tag, None)
    linked[tag] = read
    for oldest in list(linked)[:-_MOST_LINKED]:
        linked.pop(oldest, None)
    navigation.link(VIEWS[task].page, label, **address, sample=YOURS, own=tag)


def bring(task: Task, text: str) -> None:
    """Makes this text the user's input, for the next page that they open."""
    user_state.keep(f"input-{task.name}", text, "")


def refused(task: Task) -> Refused | None:
    """The text in the task's editor, if it was refused."""
    return user_state.mine().get(f"refused-{task.name}")


def _user_input(task: Task) -> UserInput:
    tag = query_params.get("own")
    if read := user_state.mine().get(f"linked-{task.name}", {}).pop(tag, None):
        st.session_state["upload-problem"] = _keep(task, read(), tag=tag)
    kept = user_state.current(f"input-{task.name}", tag)
    return UserInput(kept.value, kept.tag) if kept else UserInput()


def _editor(task: Task, text: str, height: int) -> None:
    """A box with the input. It is in no form, so a text is taken as soon as the box is left."""
    slot = f"refused-{task.name}"
    draft = refused(task)
    if draft and draft.typed_over != text:
        user_state.mine()[slot] = draft = None
    shown = draft.text if draft else text
    key = st.session_state.get("editor", "none yet")
    if st.session_state.get(key) != shown:  # a new box, so that an old text cannot pass for typing
        key = f"typed-{task.name}-{secrets.token_hex(3)}"
        st.session_state["editor"] = key

    def take() -> None:
        typed = st.session_state[key]
        reason = _keep(task, typed)
        user_state.mine()[slot] = Refused(typed, text, reason) if reason else None

    st.text_area(VIEWS[task].edit, shown, key=key, height=height, on_change=take)
    # Something to turn to. It closes the editor, so that the answer is in sight.
    close = partial(st.session_state.update, editing=False)
    st.button(VIEWS[task].submit, type="primary", on_click=close)


def _keep(task: Task, source: bytes | str, name: str = "", tag: str = "") -> str:
    """Makes this the user's input. Gives the reason if it is refused, which changes nothing."""
    try:
        content = task.read(source, name)
    except RetaugError as error:
        return str(error)
    value = content if isinstance(content, str) else source
    kept = user_state.keep(f"input-{task.name}", value, tag)
    st.session_state["replaced-sample"] = (kept.tag, query_params.get("sample"))
    return ""


def _follow_new_input(yours: UserInput, key: str) -> None:
    """Moves the address to an input that was just kept.

    The click that ends the typing may be sent with the old address, so the move is repeated until
    the address has followed, or the user picks something else.
    """
    replaced = st.session_state.pop("replaced-sample", None)
    names_replaced = replaced == (yours.tag, query_params.get("sample"))
    is_behind = names_replaced and query_params.get("own") != yours.tag
    pills = user_state.drawn(key)
    if is_behind and (pills is None or pills.value == YOURS):
        st.session_state["replaced-sample"] = replaced
        query_params.put(*query_params.PER_ANSWER, sample=YOURS, own=yours.tag)

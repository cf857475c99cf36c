"""The parts of the Edit memory page. Until they are saved, edits are one browser's."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import streamlit as st

from retaug import Explanation, Model
from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.data.sets import samples
from retaug.edits import Edit
from retaug.plots.style import clipped
from retaug.retrieval.catalog import Content
from retaug.retrieval.retriever import Neighbor
from retaug.store import edits
from retaug.store.datasets import DatasetCatalog
from retaug.tasks.task import Encoded
from retaug.ui import access, gallery, inputs, session, show, user_state
from retaug.ui.views import VIEWS

_EDITS_PROBED, _NEAR_EACH = 3, 8
_QUOTED = 90  # characters


def edited(model: Model) -> Model:
    """With the user's edits. If this memory refuses them, Undo must still be within reach."""
    if problem := st.session_state.pop("edit-problem", None):
        show.problem(problem)
    with show.problems():
        return session.with_edits(model)
    return model


def _apply(model: Model, change: Callable[[Model], Model], loads: bool = False) -> None:
    """Changes the latest edits, which a quick user's page may lack, or `loads` others in their
    place. A change that is refused leaves them as they are."""
    try:
        changed = change(model if loads else session.with_edits(model.with_edits(())))
    except RetaugError as error:
        st.session_state["edit-problem"] = str(error)
        return
    session.history(model.card.data).append(changed.all_edits)


def _target_form(
    model: Model,
    key: str,
    verb: str,
    change: Callable[[Model, str], Model],
    disabled: bool = False,
    present: str | None = None,
) -> None:
    """`present` is a label that would change nothing."""
    form = st.form(f"form-{key}", border=False)
    with form.container(horizontal=True, vertical_alignment="bottom"):
        if model.labels:
            others = [label for label in model.labels if label != present]
            target = st.selectbox("Label", others, key=f"target-{key}-{digest(present or '')}")
        else:
            task = model.task
            hint = VIEWS[task].target_hint
            target = st.text_input(
                task.output_noun.capitalize(), key=f"target-{key}", placeholder=hint
            )
        # The callback only notes the wish: it would still hold the input from before any typing.
        st.form_submit_button(
            verb, on_click=st.session_state.update, args=({"wish": key},), disabled=disabled
        )
    if st.session_state.get("wish") == key:
        del st.session_state["wish"]
        if not disabled:
            _apply(model, lambda latest: change(latest, target))
            st.rerun()


def add_form(model: Model, explanation: Explanation) -> None:
    verb, unread = "Add this input to the memory", bool(inputs.refused(model.task))
    _target_form(
        model, "add", verb, lambda one, t: one.add_example(explanation, t), disabled=unread
    )


def card_actions(model: Model) -> gallery.Actions:
    def draw(neighbor: Neighbor, key: str) -> None:
        def relabel(latest: Model, target: str) -> Model:
            return latest.relabel_example(neighbor.id, target)

        with st.container(horizontal=True, horizontal_alignment="distribute", gap=None):
            remove = (model, lambda one: one.remove_example(neighbor.id))
            st.button("Remove", f"remove-{key}", on_click=_apply, args=remove, type="tertiary")
            with st.popover("Relabel", type="tertiary"):
                _target_form(model, key, "Apply", relabel, present=neighbor.label)

    return draw


def _undo(states: list[tuple[Edit, ...]]) -> None:
    del states[-1:]


def history(model: Model) -> None:
    collection = model.card.data
    show.lines(_described(model))
    if idle := len(session.edits(collection)) - len(model.edits):
        show.quiet(f"Edits that do not apply to this memory, and are kept: {idle}.")
    with st.container(horizontal=True):
        states = session.history(collection)
        st.button(
            "Undo", icon=":material/undo:", on_click=_undo, args=(states,), disabled=not states
        )
        with st.popover("Save", disabled=not model.all_edits), show.problems():
            _save(model)
        with st.popover("Load"):
            _load(model)


def _described(model: Model) -> Iterator[str]:
    """Each edit with its example, as that stood at the time."""
    unedited, entries = model.with_edits(()), dict[str, Content]()
    for edit in model.edits:
        if edit.action == "add":
            entries[edit.id] = Content(edit.id, edit.text or None)
        entry = entries.get(edit.id) or unedited.example(edit.id)
        named = _named(entry)
        if edit.action == "remove":
            yield f"Removed {named}" + (f", labelled {entry.label}" if entry.label else "")
            continue
        was = f" from {entry.label}" if entry.label else ""
        target = edit.target if model.labels else f"“{edit.target}”"
        yield (
            f"Added {named} as {target}"
            if edit.action == "add"
            else f"Relabelled {named}{was} to {target}"
        )
        if model.labels:
            entries[edit.id] = replace(entry, label=edit.target)
        else:
            entries[edit.id] = Content(edit.id, name=entry.name, captions=(edit.target,))


def _named(entry: Content) -> str:
    if entry.name or entry.text or entry.captions or entry.description:
        return f"“{clipped(entry.words, _QUOTED)}”"
    if entry.keywords:
        return f"the example with the words {', '.join(entry.keywords[:5])}"
    return "your photo" if entry.id.startswith("added-") else entry.id


def _save(model: Model) -> None:
    collection = model.card.data
    name = user_state.text("Name", f"edits-name-{collection.name}", "my-edits").strip()
    path = edits.saved_path(collection, name)
    if access.is_owner():
        taken = name in edits.saved_names(collection)
        # Each label is another button, so a click that was meant to save never replaces.
        if st.button("Replace those saved under this name" if taken else "Save in the workspace"):
            model.save_edits(name, overwrite=taken)
            show.notice(f"Saved as {name}.")
    show.download("Download", lambda: edits.to_json(collection, model.all_edits), path.name)


def _load(model: Model) -> None:
    collection = model.card.data
    st.caption("Loaded edits take the place of yours. Undo brings yours back.")
    for name in edits.saved_names(collection) if access.is_owner() else []:
        load = (model, partial(Model.load_edits, name=name), True)
        st.button(show.literal(name), f"load-{digest(name)}", on_click=_apply, args=load)

    def take() -> None:
        if file := st.session_state["edits-file"]:
            read = partial(edits.from_json, collection, file.getvalue())
            _apply(model, lambda latest: latest.with_fitting_edits(read()), loads=True)

    st.file_uploader(
        "A file of edits", "json", key="edits-file", on_change=take, max_upload_size=100
    )


def changes(model: Model) -> None:
    """Tries the samples, and the training examples nearest to the latest edits."""
    collection = model.card.data
    sources = [samples.sample(name) for name in collection.task.samples]
    with st.spinner("Trying inputs near your edits"):
        probes = [session.encoded(collection, source) for source in sources] + _nearby(model)
        touched = model.changes(probes)
    changed = sum(before.output != after.output for before, after in touched)
    st.caption(
        f"Of {len(probes)} inputs tried (the samples, and training examples near your last "
        f"{_EDITS_PROBED} edits where they are at hand), {len(touched)} now get another neighbor "
        f"or target, and {changed} another answer."
    )
    for before, after in sorted(touched, key=lambda pair: pair[0].output == pair[1].output):
        left, right = st.columns([1, 4], vertical_alignment="center")
        with left:
            gallery.input_card(before.input)
        with right:
            gallery.before_and_after(before, after)


def _nearby(model: Model) -> list[Encoded]:
    """Only those that retrieve an edited example, before or after, are worth encoding."""
    old, new = (one.memory for one in (model.with_edits(()), model))
    catalog = DatasetCatalog(model.card.data)
    edited, found, k = (
        {edit.id for edit in model.edits},
        {},
        max(model.card.neighbors, 1),
    )
    for edit in model.edits[-_EDITS_PROBED:]:
        home = old if edit.id in old.rows else new
        if edit.id not in home.rows:
            continue
        rows = old.search(home.keys[[home.row(edit.id)]], 5 * _NEAR_EACH, [edit.id])[1][0]
        names = [old.ids[row] for row in rows]
        affected = {
            name: None
            for memory in (old, new)
            for name, used in zip(names, memory.search(old.keys[rows], k, names)[1], strict=True)
            if edited & {memory.ids[row] for row in used}
        }
        for name in list(affected)[:_NEAR_EACH]:
            with suppress(RetaugError):  # a photo that cannot be fetched is simply not tried
                if catalog.examples.get(name):
                    found[name] = session.encoded(model.card.data, catalog.source(name))
    return list(found.values())

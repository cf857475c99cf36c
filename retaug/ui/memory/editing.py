"""The parts of the Edit memory page. Edits lie on the visitor's desk, and nowhere else."""

from collections.abc import Callable
from contextlib import suppress

import streamlit as st

from retaug import Explanation, Model
from retaug.data.sets import samples
from retaug.edits import Edit
from retaug.errors import RetaugError
from retaug.files import digest
from retaug.retrieval.retriever import Neighbor
from retaug.store import edits
from retaug.store.catalogs import DatasetCatalog
from retaug.tasks.inputs import Encoded
from retaug.ui import access, gallery, inputs, session, show
from retaug.ui.views import VIEWS

_EDITS_PROBED, _NEAR_EACH = 3, 8
_DONE = {"add": "Added", "remove": "Removed", "relabel": "Relabelled"}


def _apply(model: Model, change: Callable[[Model], Model]) -> None:
    """To the latest edits, which a quick visitor's page may lack. A refused one changes nothing."""
    card = model.card
    try:
        session.history(card.data).append(change(session.model(card)).edits)
    except RetaugError as error:
        st.session_state["edit-problem"] = str(error)


def _target_form(
    model: Model, key: str, verb: str, change: Callable[[Model, str], Model], disabled: bool = False
) -> None:
    form = st.form(f"form-{key}", border=False)
    with form.container(horizontal=True, vertical_alignment="bottom"):
        if model.labels:
            target = st.selectbox("Label", model.labels, key=f"target-{key}")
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
        with st.container(horizontal=True, horizontal_alignment="distribute", gap=None):
            remove = (model, lambda one: one.remove_example(neighbor.id))
            st.button("Remove", f"remove-{key}", on_click=_apply, args=remove, type="tertiary")
            with st.popover("Relabel", type="tertiary"):
                _target_form(
                    model, key, "Apply", lambda one, t: one.relabel_example(neighbor.id, t)
                )

    return draw


def _undo(states: list[tuple[Edit, ...]]) -> None:
    del states[-1:]


def history(model: Model) -> None:
    collection = model.card.data
    for edit in model.edits:
        show.quiet(f"{_DONE[edit.action]} {edit.id}" + (f": {edit.target}" if edit.target else ""))
    with st.container(horizontal=True):
        none = not model.edits
        states = session.history(collection)
        st.button(
            "Undo", icon=":material/undo:", on_click=_undo, args=(states,), disabled=not states
        )
        with st.popover("Save", disabled=none), show.problems():
            name = st.text_input("Name", "my-edits")
            path = edits.saved_path(collection, name.strip())
            # On a shared server, saved edits would be open to every visitor.
            replacing = "Replace those saved under this name"
            if access.is_owner() and st.button(
                replacing if path.exists() else "Save in the workspace"
            ):
                model.save_edits(name.strip())
                show.notice(f"Saved as {name}.")
            show.download("Download", lambda: edits.to_json(collection, model.edits), path.name)
        with st.popover("Load"):
            st.caption("Loaded edits take the place of yours. Undo brings yours back.")
            for name in edits.saved_names(collection) if access.is_owner() else []:
                load = (model, lambda one, name=name: one.load_edits(name))
                st.button(show.literal(name), f"load-{digest(name)}", on_click=_apply, args=load)

            def take() -> None:
                if file := st.session_state["edits-file"]:
                    _apply(
                        model,
                        lambda one: one.with_edits(edits.from_json(collection, file.getvalue())),
                    )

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
                if name in catalog.examples:
                    found[name] = session.encoded(model.card.data, catalog.source(name))
    return list(found.values())

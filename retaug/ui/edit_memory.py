"""The Edit memory page. Until they are saved, edits are one browser's (`session.history`)."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from html import escape

import streamlit as st

from retaug import Explanation, Model
from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.data.sets import samples
from retaug.edits import Edit
from retaug.plots.style import category, clipped
from retaug.retrieval.catalog import Content
from retaug.retrieval.retriever import Neighbor
from retaug.store import edits
from retaug.store.cards import AnyCard
from retaug.store.datasets import DatasetCatalog
from retaug.tasks import PHOTOS
from retaug.tasks.task import Encoded
from retaug.ui import (
    access,
    external_models,
    gallery,
    inputs,
    memory_picker,
    pickers,
    query_params,
    session,
    show,
    user_state,
)
from retaug.ui.views import VIEWS

_CARDS = 8
_EDITS_PROBED = 3
_PROBES_OF_AN_EDIT = 8
_QUOTED = 90  # characters


def draw() -> None:
    card = _pick_model()
    source = inputs.pick(card.data).source
    unedited = memory_picker.chosen_model(card, edited=False)
    model = _edited(unedited)
    after = model.explain(session.encoded(card.data, source), k=_CARDS)

    answers = st.container()
    if not isinstance(after.input, str):  # a text stands in its editor already
        left, answers = answers.columns([1, 3], gap="medium")
        with left:
            gallery.input_card(after.input)
    with answers:
        _add_form(model, after)
        before = unedited.explain(after)
        gallery.before_and_after(before, after)
        if model.labels and len(after.context) > 1:
            _votes(model, before, after)
        _history(model)

    show.section("Its neighbors", "Remove or relabel one, or search for any other example.")
    with show.row("center"):
        query = gallery.search_box(label_visibility="collapsed")
        gallery.offer_photos(card.data)
    actions = partial(_card_actions, model)
    if query:
        gallery.found(model, query, "editable", actions)
    else:
        gallery.cards(model, after.neighbors[:_CARDS], "editable", actions)
    if model.edits:
        st.subheader("Which other predictions change", anchor=False)
        _other_changes(model)


def _pick_model() -> AnyCard:
    cards = pickers.ranked(external_models.with_ours())
    readers = {
        name: card for name, card in cards.items() if card.neighbors and card.data.task in VIEWS
    }
    last = user_state.last_choice("model", readers) or PHOTOS.default_model
    with show.row():
        datasets = [card.data.name for card in readers.values()]
        dataset = pickers.dataset(datasets, readers[last].data.name).name
        card = pickers.model(pickers.ranked(readers, dataset=dataset))
        memory_picker.control(card.data)
    pickers.missing_models(readers, query_params.get("model"))
    return card


def _edited(model: Model) -> Model:
    """The model with the user's edits. If it refuses them, Undo must still be within reach."""
    if problem := st.session_state.pop("edit-problem", None):
        show.problem(problem)
    with show.problems():
        return session.with_edits(model)
    return model


def _votes(model: Model, before: Explanation, after: Explanation) -> None:
    """A square for each neighbor's label, to show how little one edit weighs among many."""
    edited = {edit.id for edit in model.edits}
    sides = (_vote(model, explanation, edited) for explanation in (before, after))
    st.html(f'<div class="pair votes">{"".join(sides)}</div>')
    count = len(after.context)
    voters = len(edited.intersection(after.context.ids))
    outlined = f" Your edits cast {voters} of them, outlined." if voters else ""
    show.quiet(
        f"This model reads the labels of {count} neighbors, nearest first above, so an example "
        f"that you add is one vote of {count} and seldom turns the answer.{outlined}"
    )
    single = model.task.published_model
    if voters and model.has_own_memory and single.startswith(f"{model.card.data.name}/"):
        label = f"Try the same edits on {single}, which reads one neighbor"
        query_params.button(label, "one-neighbor", values={"model": single})


def _vote(model: Model, explanation: Explanation, edited: set[str]) -> str:
    neighbors = explanation.given.neighbors if explanation.given else ()

    def square(label: str | None, is_edited: bool = False) -> str:
        color = category(model.labels.index(str(label)))
        return f'<i class="{"edited" if is_edited else ""}" style="background: {color}"></i>'

    squares = "".join(square(neighbor.label, neighbor.id in edited) for neighbor in neighbors)
    counts = Counter(str(neighbor.label) for neighbor in neighbors)
    tally = " ".join(
        f"<span>{square(label)} {counts[label]} {escape(label)}</span>"
        for label in model.labels
        if counts[label]
    )
    return f'<div><div class="squares">{squares}</div><div class="tally">{tally}</div></div>'


# Making edits


def _apply(model: Model, change: Callable[[Model], Model], loads: bool = False) -> None:
    """Changes the latest edits, which a quick user's page may lack, or `loads` others.

    A change that is refused leaves the edits as they are.
    """
    try:
        changed = change(model if loads else session.with_edits(model.with_edits(())))
    except RetaugError as error:
        st.session_state["edit-problem"] = str(error)
        return
    session.history(model.card.data).append(changed.all_edits)


def _add_form(model: Model, explanation: Explanation) -> None:
    def add(latest: Model, target: str) -> Model:
        return latest.add_example(explanation, target)

    is_unread = inputs.refused(model.task) is not None  # the editor shows another text
    _target_form(model, "add", "Add this input to the memory", add, disabled=is_unread)


def _card_actions(model: Model, neighbor: Neighbor, key: str) -> None:
    def remove(latest: Model) -> Model:
        return latest.remove_example(neighbor.id)

    def relabel(latest: Model, target: str) -> Model:
        return latest.relabel_example(neighbor.id, target)

    with st.container(horizontal=True, horizontal_alignment="distribute", gap=None):
        st.button("Remove", f"remove-{key}", on_click=_apply, args=(model, remove), type="tertiary")
        with st.popover("Relabel", type="tertiary"):
            _target_form(model, key, "Apply", relabel, present=neighbor.label)


def _target_form(
    model: Model,
    key: str,
    verb: str,
    change: Callable[[Model, str], Model],
    disabled: bool = False,
    present: str | None = None,
) -> None:
    """Asks for a label or a caption, and applies `change`. The `present` label is not offered."""
    form = st.form(f"form-{key}", border=False)
    with form.container(horizontal=True, vertical_alignment="bottom"):
        if model.labels:
            others = [label for label in model.labels if label != present]
            box = f"target-{key}-{digest(present or '')}"
            target = st.selectbox("Label", others, key=box, width=220)
        else:
            label = model.task.output_noun.capitalize()
            hint = VIEWS[model.task].target_hint
            target = st.text_input(label, key=f"target-{key}", placeholder=hint)
        # The callback only notes the wish: it would still hold the input from before any typing.
        st.form_submit_button(
            verb, on_click=st.session_state.update, args=({"wish": key},), disabled=disabled
        )
    if st.session_state.get("wish") == key:
        del st.session_state["wish"]
        if not disabled:
            _apply(model, lambda latest: change(latest, target))
            st.rerun()


# The list of edits


def _history(model: Model) -> None:
    collection = model.card.data
    show.lines(_described(model))
    if idle := len(session.edits(collection)) - len(model.edits):
        show.quiet(f"Edits that do not apply to this memory, and are kept: {idle}.")
    states = session.history(collection)
    with st.container(horizontal=True):
        st.button(
            "Undo", icon=":material/undo:", on_click=_undo, args=(states,), disabled=not states
        )
        with st.popover("Save", disabled=not model.all_edits), show.problems():
            _save(model)
        with st.popover("Load"):
            _load(model)


def _undo(states: list[tuple[Edit, ...]]) -> None:
    del states[-1:]


def _described(model: Model) -> Iterator[str]:
    """A sentence for each edit, with its example as that stood at the time."""
    unedited = model.with_edits(())
    changed: dict[str, Content] = {}
    for edit in model.edits:
        if edit.action == "add":
            changed[edit.id] = Content(edit.id, edit.text or None)
        entry = changed.get(edit.id) or unedited.example(edit.id)
        target = edit.target if model.labels else f"“{edit.target}”"
        if edit.action == "remove":
            labelled = f", labelled {entry.label}" if entry.label else ""
            yield f"Removed {_named(entry)}{labelled}"
            continue
        if edit.action == "add":
            yield f"Added {_named(entry)} as {target}"
        else:
            was = f" from {entry.label}" if entry.label else ""
            yield f"Relabelled {_named(entry)}{was} to {target}"
        if model.labels:
            changed[edit.id] = replace(entry, label=edit.target)
        else:
            changed[edit.id] = Content(edit.id, name=entry.name, captions=(edit.target,))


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
        exists = name in edits.saved_names(collection)
        # Each label is another button, so a click that was meant to save never replaces.
        if st.button("Replace those saved under this name" if exists else "Save in the workspace"):
            model.save_edits(name, overwrite=exists)
            show.notice(f"Saved as {name}.")
    show.download("Download", lambda: edits.to_json(collection, model.all_edits), path.name)


def _load(model: Model) -> None:
    collection = model.card.data
    st.caption("Loaded edits take the place of yours. Undo brings yours back.")
    for name in edits.saved_names(collection) if access.is_owner() else []:
        load = partial(_apply, model, partial(Model.load_edits, name=name), loads=True)
        st.button(show.literal(name), f"load-{digest(name)}", on_click=load)

    def take() -> None:
        if file := st.session_state["edits-file"]:
            read = partial(edits.from_json, collection, file.getvalue())
            _apply(model, lambda latest: latest.with_fitting_edits(read()), loads=True)

    st.file_uploader(
        "A file of edits", "json", key="edits-file", on_change=take, max_upload_size=100
    )


# What else the edits change


def _other_changes(model: Model) -> None:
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
    """Training examples near the latest edits, as inputs."""
    catalog = DatasetCatalog(model.card.data)
    probes = {}
    for edit in model.edits[-_EDITS_PROBED:]:
        for name in _affected(model, edit)[:_PROBES_OF_AN_EDIT]:
            with suppress(RetaugError):  # a photo that cannot be fetched is simply not tried
                if catalog.examples.get(name):
                    probes[name] = session.encoded(model.card.data, catalog.source(name))
    return list(probes.values())


def _affected(model: Model, edit: Edit) -> list[str]:
    """The ids of the examples near an edit that retrieve an edited example, before or after."""
    old = model.with_edits(()).memory
    new = model.memory
    home = old if edit.id in old.rows else new
    if edit.id not in home.rows:
        return []
    edited_key = home.keys[[home.row(edit.id)]]
    _, (rows,) = old.search(edited_key, 5 * _PROBES_OF_AN_EDIT, [edit.id])
    names = [old.ids[row] for row in rows]
    edited_ids = {made.id for made in model.edits}
    affected = []
    for memory in (old, new):
        _, retrieved = memory.search(old.keys[rows], max(model.card.neighbors, 1), names)
        for name, its_rows in zip(names, retrieved, strict=True):
            if any(memory.ids[row] in edited_ids for row in its_rows):
                affected.append(name)
    return list(dict.fromkeys(affected))

"""Watching, cancelling, resuming and deleting a study, and taking its models away."""

import shutil
import tempfile
from pathlib import Path

import streamlit as st

from retaug.own_data import jobs, managing
from retaug.own_data.managing import export
from retaug.own_data.verdicts import read_study
from retaug.plots.scores import training_curves
from retaug.pretrained.models import AnyCard
from retaug.store.cards import CARD, Card
from retaug.store.collections import OWN, Collection, collections
from retaug.tasks import REVIEWS
from retaug.ui import access, external_models, navigation, pickers, query_params, show
from retaug.ui.models import results
from retaug.ui.views import VIEWS


def pick_model() -> AnyCard:
    """Of those that can answer a batch."""
    tasks = (task for task, view in VIEWS.items() if view.batch)
    offered = pickers.ranked(external_models.with_ours(), *tasks)
    pickers.missing_models(offered, query_params.get("model"))
    usual = _own_model(pickers.cards()) or REVIEWS.default_model
    return pickers.model(offered, default=usual, width=520)


def _own_model(offered: dict[str, Card]) -> str | None:
    """The one to use of the dataset that the user trained on last."""
    own = [card for card in offered.values() if card.data.source == OWN and card.scores]
    if not own:
        return None
    latest = max(own, key=lambda card: (card.folder / CARD).stat().st_mtime).data
    if study := read_study(latest):
        return study.models[study.recommended]
    return max(
        (c for c in own if c.data.name == latest.name), key=lambda c: c.validation_score
    ).name


def studies() -> None:
    names = [name for name, collection in collections().items() if collection.source == OWN]
    if not access.is_owner() or not names:
        show.notice("No study was started yet." if access.is_owner() else access.OWNER_ONLY)
        return
    collection = pickers.dataset(names)
    if jobs.is_running(collection):
        _watch(collection)
        return
    if study := read_study(collection):
        results.verdict(study)
        best = study.models[study.recommended]
        navigation.link(
            VIEWS[collection.task].page, f"Try your model, {show.literal(best)}", model=best
        )
        navigation.link("your_data", "Score a batch with it", view="score", model=best)
        navigation.link("results", "Open the results", dataset=collection.name)
        if not collection.task.writes:
            navigation.link(
                "results", "See its errors, class by class", dataset=collection.name, view="classes"
            )
        navigation.link("neighbors", "Browse the memory", dataset=collection.name)
    elif (done := jobs.progress(collection)).epochs_done or jobs.last_message(collection):
        show.notice(f"Stopped. {done.epochs_done} of {done.epochs} epochs are done, and kept.")
        show.quiet(f"Its last message: {show.worded(jobs.last_message(collection)) or 'none'}")
        st.button("Resume", type="primary", on_click=jobs.start, args=(collection,))
    else:
        show.notice("This dataset has no study.")
        st.button("Start one", type="primary", on_click=jobs.start, args=(collection,))
    with show.row():
        if study:
            _exporting(collection)
        _deleting(collection)


def _exporting(collection: Collection) -> None:
    with st.popover("Export the models", icon=":material/download:"):
        show.notice(
            f"The export holds all your {collection.task.examples_noun}, because the models look "
            "up their neighbors among them. Give it only to someone who may see those.",
            "warning",
        )
        name = f"{collection.name}.zip"
        show.download("Download the models and the examples", lambda: _zipped(collection), name)


def _deleting(collection: Collection) -> None:
    ways = {
        "Delete its study and models": managing.delete_models,
        "Delete the whole dataset": managing.delete_dataset,
    }
    with st.popover("Delete", icon=":material/delete:"):
        st.caption("This cannot be undone. The files that you brought stay where they are.")
        for label, delete in ways.items():
            # Keyed by dataset, so that a second click cannot reach the next one.
            if st.button(label, f"remove-{delete.__name__}-{collection.name}"):
                delete(collection)
                jobs.forget(collection)
                query_params.put(dataset=collection.name if collection.folder.exists() else "")
                st.rerun()


@st.fragment(run_every=3)
def _watch(collection: Collection) -> None:
    if not jobs.is_running(collection):
        st.rerun()
    done = jobs.progress(collection)
    left = (
        "" if done.seconds_left is None else f", about {done.seconds_left / 60 + 0.5:.0f} min left"
    )
    st.progress(
        min(done.epochs_done / done.epochs, 1.0),
        f"{done.epochs_done} of {done.epochs} epochs{left}",
    )
    show.quiet(show.worded(jobs.last_message(collection)))
    st.button("Cancel", on_click=jobs.cancel, args=(collection,))
    st.caption("It goes on if you close this page. Cancelling keeps every finished epoch.")
    if done.curves:
        show.figure(training_curves(done.curves, "validation", "Validation score"), "curves")


def _zipped(collection: Collection) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        copy = export(collection, Path(folder))
        return Path(shutil.make_archive(f"{folder}/all", "zip", folder, copy.name)).read_bytes()

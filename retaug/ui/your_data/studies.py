"""Watching, cancelling and resuming a study, and taking its models away."""

import shutil
import tempfile
from pathlib import Path

import streamlit as st

from retaug.plots.scores import training_curves
from retaug.store.collections import OWN, Collection, collections
from retaug.store.sharing import export
from retaug.studies import jobs
from retaug.studies.verdicts import read_study
from retaug.ui import access, navigation, pickers, show
from retaug.ui.models import results


def studies() -> None:
    names = [name for name, collection in collections().items() if collection.source == OWN]
    if not access.is_allowed() or not names:
        show.notice("No study was started yet." if access.is_allowed() else access.OFF)
        return
    collection = pickers.dataset(names)
    if jobs.is_running(collection):
        _watch(collection)
    elif study := read_study(collection):
        results.verdict(study)
        navigation.link("results", "Open the results", dataset=collection.name)
        navigation.link("neighbors", "Browse the memory", dataset=collection.name)
        show.download("Export the models", lambda: _zipped(collection), f"{collection.name}.zip")
    else:
        done = jobs.progress(collection)
        show.notice(f"Not running. {done.epochs_done} of {done.epochs} epochs are done, and kept.")
        show.quiet(jobs.last_message(collection))
        label = "Resume" if done.epochs_done else "Start"
        st.button(label, type="primary", on_click=jobs.start, args=(collection,))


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
    show.quiet(jobs.last_message(collection))
    st.button("Cancel", on_click=jobs.cancel, args=(collection,))
    st.caption("It goes on if you close this page. Cancelling keeps every finished epoch.")
    if done.curves:
        show.figure(training_curves(done.curves, "validation", "Validation score"), "curves")


def _zipped(collection: Collection) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        copy = export(collection, Path(folder))
        return Path(shutil.make_archive(f"{folder}/all", "zip", folder, copy.name)).read_bytes()

"""A study in a process of its own. Its state is all on disk, so any tab can look in on it."""

import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

import psutil

from retaug.common.files import digest, lock, workspace, write_json
from retaug.data.formats.parsed import ParsedDataset
from retaug.evaluation.results import read_cached, seed_path
from retaug.own_data.study import study_runs
from retaug.store.cards import CARD, read_card
from retaug.store.checkpoints import load_shared
from retaug.store.collections import Collection
from retaug.store.datasets import dataset_of
from retaug.tasks import TASKS
from retaug.training.folds import fold_snapshots
from retaug.training.loop import History, Snapshot
from retaug.training.preparation import Setup, claim, prepare
from retaug.training.recording import draw_map
from retaug.training.runs import Run, plan_card


@dataclass(frozen=True)
class Progress:
    curves: dict[str, History]  # by run
    epochs_done: int
    epochs: int
    seconds_left: float | None  # of training; None until an epoch has been timed


def start_on(parsed: ParsedDataset, name: str, vectors: Path | None = None) -> Collection:
    """Starts the study of data that were read, under the dataset's name `name`."""
    dataset = TASKS[parsed.task].split(parsed, name)
    # Where it can, the study's own process builds the memory, so that a reload loses nothing.
    build = prepare if vectors else claim
    collection = build(dataset, Setup(vectors=vectors))
    start(collection)
    return collection


def browsable(parsed: ParsedDataset, name: str, vectors: Path | None = None) -> Collection:
    """The collection of these data with its memory and its map, and no study."""
    collection = prepare(TASKS[parsed.task].split(parsed, name), Setup(vectors=vectors))
    draw_map(collection, load_shared(collection).memory)
    return collection


def start(collection: Collection) -> None:
    """Starts the study, or resumes it; does nothing if it is running."""
    record = _record(collection)
    with lock(record):
        if _process(collection):
            return
        command = ["study", str(collection.folder), "--out", str(collection.folder.parent)]
        with record.with_suffix(".log").open("w") as log:
            child = psutil.Popen(
                [sys.executable, "-m", "retaug", *command],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
                creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),  # the same, on Windows
            )
        write_json(record, {"pid": child.pid})


def is_running(collection: Collection) -> bool:
    return _process(collection) is not None


def cancel(collection: Collection) -> None:
    """Stops the study. Its finished epochs are kept."""
    process = _process(collection)
    if process:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            for member in family:
                member.kill()
            process.wait(timeout=10)


def forget(collection: Collection) -> None:
    """Deletes a deleted study's log, which would else speak for a later study."""
    record = _record(collection)
    record.unlink(missing_ok=True)
    record.with_suffix(".log").unlink(missing_ok=True)


def last_message(collection: Collection) -> str:
    log = _record(collection).with_suffix(".log")
    return log.read_text(errors="replace").strip().rpartition("\n")[2] if log.is_file() else ""


def progress(collection: Collection) -> Progress:
    dataset = dataset_of(collection)
    curves = {}
    epochs = 0
    seconds: list[float] = []  # of each finished epoch
    for run in study_runs(collection):
        card = plan_card(dataset, collection, run)
        if card.variant.network.kind == "vote":  # it has no epochs
            continue
        history = _history(collection, run)
        networks = collection.folds + 1  # a history's seconds are those of them all
        epochs += networks * (card.recipe.epochs + card.variant.warm_up_epochs)
        seconds += [entry["seconds"] / networks for entry in history] * networks
        if collection.folds and not history:
            for snapshot in fold_snapshots(card):
                seconds += [entry["seconds"] for entry in snapshot.history()]
        if history:
            curves[f"{run.variant}, seed {run.seed}"] = history
    left = max(epochs - len(seconds), 0) * mean(seconds) if seconds else None
    return Progress(curves, len(seconds), epochs, left)


def _history(collection: Collection, run: Run) -> History:
    """A run's finished epochs: from its results, its card or its snapshot."""
    first_seed = replace(run, seed=0, hidden=False).folder(collection)
    if (first_seed / CARD).is_file():
        card = read_card(first_seed)
        if not run.seed:
            return card.history
        if seed_path(card, run.seed).is_file():
            return list(read_cached(seed_path(card, run.seed))[1]["history"])
    folder = run.folder(collection)
    return read_card(folder).history if (folder / CARD).is_file() else Snapshot(folder).history()


def _record(collection: Collection) -> Path:
    """The file with the number of the study's process. Its log lies beside it."""
    return workspace() / "runs" / f"study-{digest(str(collection.folder))}.json"


def _process(collection: Collection) -> psutil.Process | None:
    """The running study. Its command tells it from a later process that got its number."""
    with suppress(FileNotFoundError, psutil.Error):
        noted = json.loads(_record(collection).read_text("utf-8"))
        process = psutil.Process(noted["pid"])
        if {"study", str(collection.folder)} <= set(process.cmdline()):
            return process
    return None

"""A study in a process of its own. Its state is all on disk, so any session can look in on it."""

import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

import psutil

from retaug.common.files import digest, lock, workspace, write_json
from retaug.evaluation.results import read_cached, seed_path
from retaug.own_data.study import study_runs
from retaug.store.cards import CARD, read_card
from retaug.store.collections import Collection
from retaug.store.datasets import dataset_of
from retaug.training.folds import snapshots
from retaug.training.loop import History, Snapshot
from retaug.training.runs import Run, plan_card


@dataclass(frozen=True)
class Progress:
    curves: dict[str, History]  # by run
    epochs_done: int
    epochs: int
    seconds_left: float | None  # of training; None until an epoch has been timed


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
    """Finished epochs are kept."""
    if process := _process(collection):
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            for member in family:
                member.kill()
            process.wait(timeout=10)


def forget(collection: Collection) -> None:
    """Once its models are deleted, so that its log does not speak for a later study."""
    for path in (record := _record(collection), record.with_suffix(".log")):
        path.unlink(missing_ok=True)


def last_message(collection: Collection) -> str:
    log = _record(collection).with_suffix(".log")
    return log.read_text(errors="replace").strip().rpartition("\n")[2] if log.is_file() else ""


def progress(collection: Collection) -> Progress:
    dataset = dataset_of(collection)
    curves, epochs, seconds = {}, 0, []
    for run in study_runs(collection):
        card = plan_card(dataset, collection, run)
        if card.variant.network.kind == "vote":  # it has no epochs
            continue
        history, times = _history(collection, run), collection.folds + 1
        epochs += times * (card.recipe.epochs + card.variant.warm_up_epochs)
        seconds += [entry["seconds"] / times for entry in history] * times
        if collection.folds and not history:
            seconds += [entry["seconds"] for one in snapshots(card) for entry in one.history()]
        curves[f"{run.variant}, seed {run.seed}"] = history
    left = max(epochs - len(seconds), 0) * mean(seconds) if seconds else None
    return Progress({n: h for n, h in curves.items() if h}, len(seconds), epochs, left)


def _history(collection: Collection, run: Run) -> History:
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
    return workspace() / "runs" / f"study-{digest(str(collection.folder))}.json"


def _process(collection: Collection) -> psutil.Process | None:
    """Its command tells the study from a later process that got its number."""
    with suppress(FileNotFoundError, psutil.Error):
        noted = json.loads(_record(collection).read_text("utf-8"))
        process = psutil.Process(noted["pid"])
        if {"study", str(collection.folder)} <= set(process.cmdline()):
            return process
    return None

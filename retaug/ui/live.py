"""The live view on a page. The answer is drawn at once, and its sources and photos as they come."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import Any, Literal, NamedTuple

import numpy as np
import streamlit as st

from retaug.analysis.sources import Sources
from retaug.common.errors import RetaugError
from retaug.common.files import digest
from retaug.explanation import Explanation
from retaug.model import Model
from retaug.plots.live.cards import set_aside_card
from retaug.plots.live.data import Data, Row, comparison_data, view_data
from retaug.plots.shares import numbered
from retaug.questions.verdicts import SentenceEffect
from retaug.readers.base import DatasetReader
from retaug.ui import changes, gallery, query_params, show
from retaug.ui.background import Job
from retaug.ui.opening import mounted_view

_PATIENCE = 0.15  # seconds; what comes sooner is drawn together with the answer


class Entry(NamedTuple):
    """One row of a comparison."""

    title: str
    note: str
    model: Model
    explanation: Explanation


def view(
    model: Model,
    explanation: Explanation,
    before: Explanation | None = None,
    *,
    key: str = "view",
    steerable: bool = True,
    sentences: Mapping[str, Sequence[SentenceEffect]] | None = None,
    sources: Sources | None = None,
    spotlight: Literal["measured"] | None = None,
    refusals: Sequence[str] = (),
) -> None:
    """Draws one answer. A click on a `steerable` view changes the address: see `changes`."""
    before = before or explanation
    usual = changes.unswapped(model, before, explanation)
    unmeasured = [] if sources else [(model, explanation)]
    photos = gallery.fetch_photos(model.memory.catalog, list(numbered(usual, explanation)))
    undoable = changes.undoable(before) if steerable else 0
    set_aside = changes.set_aside(model) if steerable and explanation.given else ""
    wait(_measure(key, unmeasured), _PATIENCE)
    visitor = copy_context()  # whose terms decide what a card shows; a fragment runs without it

    def data() -> Data:
        jobs = _measure(key, unmeasured)
        state = _state(jobs, list(photos.values()))
        word = query_params.integer("word", 0, len(explanation.words) - 1, -1)
        measured = sources or _result(jobs[0])
        arrived = gallery.arrived_photos(photos)
        shown = view_data(
            explanation, measured, before, usual=usual, photos=arrived, sentences=sentences or {}
        )
        if set_aside:
            shown["cards"].insert(0, set_aside_card(set_aside))
        return shown | state | {
            "steerable": steerable,
            "can_force": "prefix" in model.options,
            "undoable": undoable,
            "spotlight": spotlight,
            "pinned": steerable and {"refusals": [*map(show.worded, refusals)]},
            "word": word if word >= 0 and steerable else None,
        }  # fmt: skip

    @st.fragment
    def draw() -> None:
        asked = mounted_view(key, visitor.copy().run(data))
        gallery.note_failed_photos(photos, key)
        if asked["word"] is not None:
            query_params.put(word=asked["word"])
        if asked["undo"]:
            changes.undo(int(asked["undo"]))
        elif asked["force"]:
            query_params.put(prefix=asked["force"], word=str(asked["force"]).count(" "))
        elif set_aside and None in (asked["read"] or ()):  # a typed caption has no id
            query_params.put(swap="typed")
        elif asked["read"] is not None:
            changes.read([name for name in asked["read"] if name], usual, explanation)
        else:
            return
        st.rerun()  # the whole page

    draw()


def comparison(entries: Sequence[Entry], *, key: str = "comparison") -> None:
    """Several answers to one input, in rows."""
    answers = [(entry.model, entry.explanation) for entry in entries]
    wait(_measure(key, answers), _PATIENCE)

    def data() -> Data:
        jobs = _measure(key, answers)
        state = _state(jobs)
        rows = [
            Row(entry.title, entry.note, entry.explanation, _result(job))
            for entry, job in zip(entries, jobs, strict=True)
        ]
        return comparison_data(rows) | state

    @st.fragment
    def draw() -> None:
        mounted_view(key, data())

    draw()


def _state(jobs: Sequence[Future[Any]], photos: Sequence[Future[str]] = ()) -> Data:
    """What is still on its way.

    Read this before the results, or one that comes in between would never be asked for.
    """
    errors = (job.exception() for job in jobs if job.done())
    return {
        "measuring": not all(job.done() for job in jobs),
        "pending": not all(job.done() for job in (*jobs, *photos)),
        "problem": next((str(error) for error in errors if error), None),
    }


def _result(job: Future[Sources | None]) -> Sources | None:
    return job.result() if job.done() and not isinstance(job.exception(), RetaugError) else None


def _measure(
    key: str, answers: Sequence[tuple[Model, Explanation]]
) -> list[Future[Sources | None]]:
    """Each answer's sources. They are worked on only for as long as this is called again."""
    jobs: dict[str, Job[Sources | None]] = st.session_state.setdefault(f"measuring-{key}", {})
    names = [_fingerprint(*answer) for answer in answers]
    for name in list(jobs):
        if name not in names or jobs[name].future.cancelled():
            jobs.pop(name).cancel()
    return [_asked(jobs, name, *answer) for name, answer in zip(names, answers, strict=True)]


def _asked(
    jobs: dict[str, Job[Sources | None]], name: str, model: Model, explanation: Explanation
) -> Future[Sources | None]:
    kept = _kept(name)

    def measure() -> Sources | None:
        if not kept and not explanation.refusal:
            kept.append(model.sources(explanation))
        return next(iter(kept), None)

    if kept:
        done = Future[Sources | None]()
        done.set_result(kept[0])
        return done
    if name not in jobs:
        jobs[name] = Job(measure)
    jobs[name].ask()
    return jobs[name].future


@st.cache_resource(max_entries=256, show_spinner=False)
def _kept(fingerprint: str) -> list[Sources]:
    """A place for one answer's sources, which the thread that measures them fills."""
    return []


def _fingerprint(model: Model, explanation: Explanation) -> str:
    """Stands for all that the sources depend on: who read what, how steered, and what it wrote."""
    card = model.card
    reader = explanation.reader
    encoded = explanation.encoded
    weights = getattr(card, "weights_digest", "")
    content = encoded.content
    words = reader.vocabulary.words if isinstance(reader, DatasetReader) else ()
    return digest(
        repr((card.name, card.data.folder, weights, reader.labels)),
        "\n".join(words),  # a new word's number depends on the memory
        content if isinstance(content, str) else content.tobytes(),
        encoded.key.tobytes(),
        repr((explanation.context.ids, explanation.steering, explanation.words)),
        *(
            target.tobytes() if isinstance(target, np.ndarray) else repr(target)
            for target in explanation.context.targets
        ),
    )

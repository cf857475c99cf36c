"""The one shape of Photos, Reviews and Code: a row of controls, the live view, and tabs below."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

import streamlit as st

from retaug.common.errors import EncoderError
from retaug.common.progress import streaming
from retaug.tasks.task import Task
from retaug.ui import (
    changes,
    external_models,
    inputs,
    live,
    pickers,
    pictures,
    query_params,
    session,
    show,
)
from retaug.ui.explain.tabs import TABS
from retaug.ui.memory import choosing


def draw(task: Task) -> None:
    bar, notices = show.row("center", key="controls"), st.container(key="notices")
    with notices:
        offered = pickers.ranked(external_models.with_ours(), task)
        pickers.missing_models(offered, query_params.get("model"))
        with bar:
            card = pickers.model(
                offered, default=task.default_model, width=280, label_visibility="collapsed"
            )
        source = inputs.pick(card.data, bar, compact=True).source
        with bar:
            pictures.offer(card.data)
        try:
            encoded = session.encoded(card.data, source)
        except EncoderError as error:
            show.problem(str(error))
            if task.fallback_model in offered and card.data != offered[task.fallback_model].data:
                _offer(task.fallback_model)
            return
        model = choosing.chosen_model(card)
        with _streamed():
            outcome = changes.applied(model, encoded)
        for refusal in outcome.refusals:
            show.problem(refusal)
        session.note_edits(card.data)
    live.view(model, outcome.after, outcome.before)
    with st.container(key="below"):
        show.quiet(card.idea)
    tabs = {name: tab for name, tab in TABS.items() if tab.suits(model, outcome.after)}
    name, panel = query_params.tabs("tab", {name: tab.title for name, tab in tabs.items()})
    with panel, show.problems():
        tabs[name].draw(model, outcome)


def _offer(name: str) -> None:
    label = f"Use {name} instead, which knows fewer subjects"
    query_params.button(label, "fallback", *query_params.PER_ANSWER, values={"model": name})


@contextmanager
def _streamed() -> Iterator[None]:
    """A slow model's words are shown as it writes them."""
    line = st.empty()
    with streaming(lambda text: line.html(f'<div class="answer small">{escape(text)} …</div>')):
        yield
    line.empty()

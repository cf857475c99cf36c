"""Asking a question, and explaining an answer that was made elsewhere."""

import re

import streamlit as st

from retaug import Model
from retaug.common import hub
from retaug.common.files import digest
from retaug.plots.style import clipped
from retaug.questions import documents_sample, stored_answers
from retaug.questions.logs import Logged
from retaug.questions.task import PASSAGES, QUESTIONS
from retaug.store.cards import AnyCard
from retaug.ui import (
    external_models,
    memory_picker,
    navigation,
    pickers,
    query_params,
    session,
    show,
    user_state,
)
from retaug.ui.questions import answers, logs

_VIEWS = {"ask": "Ask", "elsewhere": "An answer from elsewhere", "log": "A whole log"}


def draw() -> None:
    bar = show.row("center", key="controls")
    with bar:
        view = query_params.choice(
            st.segmented_control, "View", "view", list(_VIEWS), drops=query_params.PER_ANSWER,
            format_func=_VIEWS.get, label_visibility="collapsed",
        )  # fmt: skip
        card = reader()
        if view == "ask":
            memory_picker.control(PASSAGES)
    if card is stored_answers.CARD and not hub.is_here(hub.ANSWERER):
        lead = "The samples were answered beforehand. For anything else, the reader "
        external_models.offer_download(hub.ANSWERER, lead)
    if view == "ask":
        _ask(memory_picker.chosen_model(card))
    else:
        (_elsewhere if view == "elsewhere" else logs.draw)(session.unedited(card))


def reader() -> AnyCard:
    """With a picker, if the server was given others than the default."""
    others = pickers.ranked(external_models.cards(), QUESTIONS)
    if not others.keys() - {stored_answers.CARD.name}:
        return stored_answers.CARD
    offered = others | {stored_answers.CARD.name: stored_answers.CARD}
    return pickers.model(offered, "Reader", "reader", width=260, label_visibility="collapsed")


def question_box() -> str:
    """The samples' questions are offered for as long as their documents are in the memory."""
    samples = memory_picker.chosen(PASSAGES) == memory_picker.OWN
    key, default = (
        ("sample-question", documents_sample.QUESTIONS[0]) if samples else ("question", "")
    )
    with show.row("center"):
        question = user_state.text(
            "Question", key, default, placeholder="Ask a question", label_visibility="collapsed"
        )
        for one in documents_sample.QUESTIONS if samples else ():
            if one != question:
                st.button(one, on_click=user_state.mine().update, args=({key: one},))
    return question.strip()


def _ask(model: Model) -> None:
    if not (question := question_box()):
        show.notice(f"Passages in the memory: {len(model.memory):,}. Type a question about them.")
        return
    read = list[str]()
    with show.problems():  # a passage that is refused must stay within reach, to be edited
        explanation = answers.draw(model, Logged("", question, ()), from_memory=True)
        entries = model.examples(explanation.context.ids)
        read = [one.id for one in sorted(entries, key=lambda e: explanation.output not in e.words)]
        if model.edits:
            unedited = model.with_edits(()).explain(explanation).output
            show.quiet(f"Without your edits, its answer is: {unedited}")
    _edit(model, read)
    navigation.link("neighbors", "Browse the passages", dataset=PASSAGES.name)
    navigation.link("results", "How far these measures can be trusted", dataset=PASSAGES.name)


def _edit(model: Model, read: list[str]) -> None:
    show.section(
        "Change the passages",
        "Change a name or a date, and see whether the model follows its documents or its weights.",
    )
    left, right = st.columns(2, gap="medium")
    changed, history = None, session.history(PASSAGES)
    if entries := {one.id: one for one in model.examples(read or model.memory.ids[:20])}:
        with left, show.problems():
            titles = {
                n: f"{one.origin or 'Added'}: {clipped(one.words, 50)}"
                for n, one in entries.items()
            }
            entry = entries[st.selectbox("Passage", list(entries), format_func=titles.__getitem__)]
            key = f"passage-{digest(entry.id, entry.words)}"
            text = user_state.text("Its text", key, entry.words, st.text_area)
            with show.row():
                if st.button("Use this text") and text != entry.words:
                    changed = model.relabel_example(entry.id, text)
                if st.button("Remove it from the memory"):
                    changed = model.remove_example(entry.id)
    with right, show.problems():
        text = user_state.text("A new passage", "new-passage", widget=st.text_area)
        with show.row():
            if st.button("Add it"):
                changed = model.add_example(text)
            if history and st.button("Undo the last edit"):
                history.pop()
                query_params.put(*query_params.PER_ANSWER)
                st.rerun()
    if changed:
        history.append((*session.edits(PASSAGES), changed.edits[-1]))
        query_params.put(*query_params.PER_ANSWER)
        st.rerun()


def _elsewhere(model: Model) -> None:
    sample, (left, right) = documents_sample.ELSEWHERE, st.columns(2, gap="medium")
    with left:
        question = user_state.text("The question", "their-question", sample.question)
        answer = user_state.text("Your system's answer", "their-answer", str(sample.answer))
    with right:
        label = "The passages that it retrieved, with an empty line between them"
        typed = user_state.text(
            label, "their-passages", "\n\n".join(sample.passages), st.text_area, height=152
        )
    passages = tuple(filter(str.strip, re.split(r"\n\s*\n", typed)))
    answers.draw(model, Logged("", question, passages, answer))

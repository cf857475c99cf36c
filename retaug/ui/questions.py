"""The Questions page: asking documents, explaining an answer from elsewhere, and judging a log."""

import re
from collections.abc import Sequence
from typing import cast

import streamlit as st

from retaug.common import hub
from retaug.common.errors import EncoderError, RetaugError
from retaug.common.files import digest
from retaug.data.formats.grids import Skipped
from retaug.explanation import Explanation
from retaug.plots.live.cards import without_headings
from retaug.plots.style import clipped
from retaug.questions import documents_sample, stored_answers
from retaug.questions.logs import Log, Logged, read_log
from retaug.questions.model import Answerer
from retaug.questions.results import what_a_count_is_worth
from retaug.questions.task import PASSAGES, QUESTIONS
from retaug.questions.verdicts import Verdict, least_supported_first, summary
from retaug.store.cards import AnyCard
from retaug.ui import (
    changes,
    external_models,
    live,
    memory_picker,
    navigation,
    pickers,
    query_params,
    session,
    show,
    uploads,
    user_state,
)

_VIEWS = {"ask": "Ask", "elsewhere": "An answer from elsewhere", "log": "A whole log"}
_EDITABLE = 20  # passages that are offered for editing, if no answer says which were read


def draw() -> None:
    with show.row("center", key="controls"):
        view = query_params.choice(
            st.segmented_control,
            "View",
            "view",
            list(_VIEWS),
            drops=query_params.PER_ANSWER,
            format_func=_VIEWS.get,
            label_visibility="collapsed",
        )
        card = _reader()
        if view == "ask":
            memory_picker.control(PASSAGES)
    if card is stored_answers.CARD and not hub.is_here(hub.ANSWERER):
        lead = "The samples were answered beforehand. For anything else, the reader "
        external_models.offer_download(hub.ANSWERER, lead)
    if view == "ask":
        _ask(cast(Answerer, memory_picker.chosen_model(card)))
    elif view == "elsewhere":
        _elsewhere(cast(Answerer, session.unedited(card)))
    else:
        _whole_log(cast(Answerer, session.unedited(card)))


def _reader() -> AnyCard:
    """The card of the reader. There is a picker if the server was given others than the default."""
    others = pickers.ranked(external_models.cards(), QUESTIONS)
    if not others.keys() - {stored_answers.CARD.name}:
        return stored_answers.CARD
    offered = others | {stored_answers.CARD.name: stored_answers.CARD}
    return pickers.model(offered, "Reader", "reader", width=260, label_visibility="collapsed")


def _answer(model: Answerer, asked: Logged, from_memory: bool = False) -> changes.Outcome:
    """Draws one answer in the live view."""
    about = digest(repr(asked))
    if st.session_state.setdefault("answer-about", about) != about:  # its passages are others
        query_params.put(*query_params.PER_ANSWER)
        st.session_state.pop("dropped-passages", None)
    st.session_state["answer-about"] = about
    given = {} if from_memory else {"passages": asked.passages, "answer": asked.answer}
    with st.spinner("Reading the passages"):
        outcome = changes.applied(model, session.encoded(PASSAGES, asked.question), **given)
    above = st.container()
    if asked.answer is not None:
        show.quiet(Verdict.caveat(model.name))
    sentences = {}
    hint = "Then open a passage's card: each sentence is tinted by what the word loses without it."
    if st.toggle("Measure the sentences of the passages that it used", help=hint):
        with show.problems(), st.spinner("Leaving out each sentence"):
            for passage in model.verdict(outcome.after).passages:
                if passage.used:
                    sentences[passage.id] = model.sentence_effects(outcome.after, passage.id)
            if not sentences:
                show.quiet("The reader used no passage.")
    with above:
        live.view(
            model, outcome.after, outcome.before, sentences=sentences, refusals=outcome.refusals
        )
    return outcome


# Asking one's documents


def question_box() -> str:
    """The question. The samples' own are offered for as long as their documents are chosen."""
    has_samples = memory_picker.chosen(PASSAGES) == memory_picker.OWN
    offered = documents_sample.QUESTIONS if has_samples else ()
    key = "sample-question" if has_samples else "question"
    with show.row("center"):
        question = user_state.text(
            "Question",
            key,
            offered[0] if offered else "",
            placeholder="Ask a question",
            label_visibility="collapsed",
        )
        for other in offered:
            if other != question:
                st.button(other, on_click=user_state.mine().update, args=({key: other},))
    return question.strip()


def _ask(model: Answerer) -> None:
    question = question_box()
    if not question:
        show.notice(f"Passages in your documents: {len(model.memory):,}. Type a question.")
        return
    outcome = None
    with show.problems():  # a passage that is refused must stay within reach, to be edited
        outcome = _answer(model, Logged("", question, ()), from_memory=True)
        if model.edits:
            unedited = model.with_edits(()).explain(outcome.after).output
            show.quiet(f"Without your changes, its answer is: {unedited}")
    _change_passages(model, outcome)
    navigation.link("neighbors", "Browse the passages", dataset=PASSAGES.name)
    navigation.link("results", "How far these measures can be trusted", dataset=PASSAGES.name)


def _change_passages(model: Answerer, outcome: changes.Outcome | None) -> None:
    show.section(
        "Change the passages",
        "Change a name or a date, and see whether the model follows its documents or its weights. "
        "A change belongs to these documents alone.",
    )
    history = session.history(PASSAGES, memory_picker.edited_set(PASSAGES))
    left, right = st.columns(2, gap="medium")
    changed = None
    with left, show.problems():
        changed = _rewritten(model, outcome.after if outcome else None)
    with right, show.problems():
        text = user_state.text("A new passage", "new-passage", widget=st.text_area)
        with show.row():
            adds = st.button("Add it")
            undoes = bool(history) and st.button("Undo the last edit")
        if adds:
            changed = model.add_example(text)
            user_state.mine().pop("new-passage", None)
        if undoes:
            history.pop()
            _keep_dropped(model.with_fitting_edits(history[-1] if history else ()), outcome)
            st.rerun()
    if changed:
        history.append(changed.all_edits)
        _keep_dropped(changed, outcome)
        st.rerun()


def _rewritten(model: Answerer, explanation: Explanation | None) -> Answerer | None:
    """The model with a passage rewritten or removed, if that was just asked for."""
    read = explanation.context.ids if explanation else ()
    entries = list(model.examples(read or model.memory.ids[:_EDITABLE]))
    if not entries:
        return None
    if explanation:
        entries.sort(key=lambda entry: explanation.output not in entry.words)
    by_id = {entry.id: entry for entry in entries}
    # The box tells its choices apart by their titles alone.
    titles = {
        entry.id: f"{number}. {clipped(without_headings(entry.words), 70)}"
        for number, entry in enumerate(entries, 1)
    }
    entry = by_id[st.selectbox("Passage", list(by_id), format_func=titles.__getitem__)]
    key = f"passage-{digest(entry.id, entry.words)}"
    text = user_state.text("Its text", key, entry.words, st.text_area)
    with show.row():
        rewrites = st.button("Use this text")
        removes = st.button("Remove this passage")
    if rewrites and text != entry.words:
        changed = model.relabel_example(entry.id, text)
        user_state.mine().pop(key, None)  # so that Undo brings the old text back into the box
        return changed
    return model.remove_example(entry.id) if removes else None


def _keep_dropped(changed: Answerer, outcome: changes.Outcome | None) -> None:
    """Sets the address for the changed memory, so that what the user dropped stays dropped."""
    query_params.put(*query_params.PER_ANSWER)
    if outcome is None or not len(changed.memory):
        return
    usual = set(outcome.before.context.ids)
    read = outcome.after.context.ids
    # One that an added passage has pushed out of sight is remembered, in case it comes back.
    dropped = st.session_state.get("dropped-passages", set()) | usual
    dropped = st.session_state["dropped-passages"] = dropped - set(read)
    nearest = changed.nearest(outcome.after, changed.card.neighbors)
    brought_in = [name for name in read if name not in usual and name in changed.memory.rows]
    ids = list(dict.fromkeys([*(name for name in nearest if name not in dropped), *brought_in]))
    if ids != nearest:
        query_params.put(swap="chosen" if ids else "none", neighbor="\n".join(ids))


# Answers that were made elsewhere


def _elsewhere(model: Answerer) -> None:
    sample = documents_sample.ELSEWHERE
    left, right = st.columns(2, gap="medium")
    with left:
        question = user_state.text("The question", "their-question", sample.question)
        answer = user_state.text(
            "Your system's answer", "their-answer", str(sample.answer), st.text_area, height=136
        )
    with right:
        label = "The passages that it retrieved, with an empty line between them"
        typed = user_state.text(
            label, "their-passages", "\n\n".join(sample.passages), st.text_area, height=220
        )
    if not (question.strip() and answer.strip()):
        show.notice("Paste the question and your system's answer, and it is judged here.")
        return
    passages = tuple(filter(str.strip, re.split(r"\n\s*\n", typed)))
    _answer(model, Logged("", question, passages, answer))


def _whole_log(model: Answerer) -> None:
    source = uploads.source("Upload a log", "log")
    if not source:
        show.quiet(
            "A table or JSON Lines, with a row for each answer: its question, the passages that "
            "were retrieved, and the answer. The columns' names of RAGAS, DeepEval, Phoenix and "
            "LlamaIndex are known."
        )
        return
    with st.expander("How to read it"):
        options = uploads.options(source, source.path, ())
    log = read_log(source.path, options)
    show.quiet(log.note)
    done = _judged(model, log, source)
    rows = [row for row in log.rows if row in done]
    if not rows:
        return
    rows.sort(key=lambda row: least_supported_first(done[row]))
    _sum_up([done[row] for row in rows], model.name)

    by_place = {row.where: row for row in rows}
    titles = {row.where: f"{row.where}, {done[row].status}: {row.question}" for row in rows}
    where = query_params.choice(
        st.selectbox,
        "Open an answer",
        "row",
        list(titles),
        drops=query_params.PER_ANSWER,
        format_func=titles.__getitem__,
    )
    query_params.hold("row", where)  # so that a reload opens this one, whatever is judged later
    if done[by_place[where]].sentences:
        _answer(model, by_place[where])
    else:
        show.notice("This answer is empty, or claims nothing.")


def _judged(model: Answerer, log: Log, source: uploads.Source) -> dict[Logged, Verdict]:
    """The verdicts so far, with a button for the rest. A click stops it, and what is done stays."""
    done: dict[Logged, Verdict] = source.work.setdefault(("verdicts", model.name), {})
    refused: dict[Logged, Skipped] = source.work.setdefault(("refused", model.name), {})
    left = [row for row in log.rows if row not in done and row not in refused]
    label = f"Judge {len(left):,} more" if done else "Judge them"
    if left and st.button(label, type="primary"):
        query_params.put("row", *query_params.PER_ANSWER)
        bar = st.progress(0)
        for count, row in enumerate(left):
            bar.progress(count / len(left), f"Answer {count + 1:,} of {len(left):,}")
            try:
                done[row] = model.judge(row)
            except EncoderError:
                raise
            except RetaugError as error:
                if model.name == stored_answers.CARD.name and not hub.is_here(hub.ANSWERER):
                    raise  # no row is at fault
                refused[row] = Skipped(row.where, str(error))
        st.rerun()
    uploads.skipped([*log.skipped, *(refused[row] for row in log.rows if row in refused)], [])
    return done


def _sum_up(verdicts: Sequence[Verdict], reader: str) -> None:
    summed = summary(verdicts)
    show.notice(summed.text)
    show.quiet(what_a_count_is_worth(reader))
    listed, ranks = st.columns([3, 1], gap="medium")
    with listed:
        show.section(
            "The least supported first",
            "An answer's support is that of its weakest sentence. Below 0, that is unsupported.",
        )
        first = ["where", "status", "support", "question", "unsupported sentences"]
        rows = [dict.fromkeys(first) | verdict.row for verdict in verdicts]
        show.table(rows, "verdicts", height=min(35 * len(rows) + 38, 283))
    with ranks:
        show.section("How many to retrieve", "How often a passage adds to those before it.")
        table = [{"Passage": rank, "Adds": adds, "Of": of} for rank, adds, of in summed.ranks]
        show.table(table, "ranks")

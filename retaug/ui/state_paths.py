"""Two decoders' hidden states for one input: along both paths, and after a wrong word."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from html import escape
from typing import NamedTuple

import streamlit as st

from retaug import plots
from retaug.common.files import digest
from retaug.data.text import MAX_WORDS, tokenize
from retaug.explanation import Explanation
from retaug.exposure.discrepancy import fed_words
from retaug.exposure.measuring import read_exposure, title_of
from retaug.exposure.recovery import Case
from retaug.model import Model
from retaug.plots.maps import path_maps
from retaug.plots.states import path_gaps
from retaug.plots.style import FREE, faded
from retaug.readers.base import MAX_BEAM
from retaug.retrieval.vocabulary import END, Vocabulary
from retaug.store.cards import Card
from retaug.store.datasets import DatasetCatalog
from retaug.ui import gallery, inputs, query_params, session, show, user_state
from retaug.ui.hidden_states import View
from retaug.ui.views import VIEWS


class Run(NamedTuple):
    title: str
    model: Model
    explanation: Explanation


def one_input(first: Card, second: Card, view: View | None) -> None:
    """Runs both models on an input that the user picks."""
    task = first.data.task
    cards = {first.name: first, second.name: second}.values()
    noun = VIEWS[task].noun
    written = task.output_noun
    show.section(
        f"Try it on one {noun}",
        f"Each model is fed the reference {written} (filled blue), and also writes its own (open "
        "red). Each point is a hidden state, named by the word that comes out of it.",
    )
    if view and not view.is_shipped:
        show.notice(
            f"This part does not follow the λ slider. It runs {title_of(second)}, since the "
            "weights for the other values were not kept."
        )
    source, known = inputs.pick(first.data)
    runs = [_run(card, source) for card in cards]
    left, right = st.columns([1, 2], gap="medium")
    with left:
        gallery.input_card(runs[0].explanation.input)
    with right:
        if not (words := _reference(runs, source, known)):
            show.notice(f"Type a {written} for this {noun} to go on.")
            return
        paths = {run.title: run.model.paths(run.explanation, " ".join(words)) for run in runs}
        show.figure(path_gaps(paths).update_layout(height=220), "path-gaps")
    drawn = path_maps(list(paths.values()))
    for n, column in enumerate(st.columns(len(runs), gap="medium", border=True)):
        with column:
            st.html(f"<b>{escape(runs[n].title)}</b> wrote: {escape(runs[n].explanation.output)}")
            show.figure(drawn[n], f"paths-{n}")
    show.section(
        "Make a mistake",
        f"Replace a word of the {written}. Both models go on from there by themselves; then both "
        "are fed the rest of the reference, to see how soon their states recover.",
    )
    if view and DatasetCatalog(first.data).has_test_split:
        _cases(first, second)
    _mistake(runs, words)


def own_paths(card: Card, source: bytes | str, reference: str, name: str) -> None:
    _, model, explanation = _run(card, source)
    _note_unknown(model.reader.vocabulary, fed_words(model.reader.vocabulary, reference))
    show.quiet(f"Running free, {card.name} wrote: {explanation.output}")
    show.figure(plots.path_map(model.paths(explanation, reference)), name)


def _run(card: Card, source: bytes | str) -> Run:
    model = session.unedited(card)
    title = title_of(card) if card.folder.name == card.variant_name else card.name
    return Run(title, model, model.explain(session.encoded(card.data, source)))


def _reference(runs: Sequence[Run], source: bytes | str, known: str) -> list[str]:
    """The words that the models are fed, which the user can edit."""
    vocabulary = runs[0].model.reader.vocabulary
    task = runs[0].model.task
    key = f"reference-{digest(source)}"  # so that it never outlives its input
    if len(whole := tokenize(known, vocabulary.style)) > MAX_WORDS:
        known = " ".join(whole[:MAX_WORDS])  # as the test split is measured
    if not known and key not in user_state.mine():
        user_state.mine()[key] = _suggestion(runs)
    label = f"Reference {task.output_noun}, fed to the models"
    if not (reference := user_state.text(label, key, known).strip()):
        return []
    if not known:
        show.quiet(
            "The first reference is a suggestion by the model itself, so it is easy to follow. "
            "Put it in your own words to see the real gap."
        )
    words = fed_words(vocabulary, reference)
    _note_unknown(vocabulary, words)
    return words


def _suggestion(runs: Sequence[Run]) -> str:
    """Of a wide beam's captions, the least like what was written, so that the paths do part."""

    def likeness(caption: str) -> float:
        written = (run.explanation.output.split() for run in runs)
        return max(SequenceMatcher(None, caption.split(), words).ratio() for words in written)

    beams = runs[0].model.explain(runs[0].explanation, beam=MAX_BEAM).probabilities
    return min(beams, key=likeness)


def _note_unknown(vocabulary: Vocabulary, words: Sequence[str]) -> None:
    if unknown := [word[:40] for word in dict.fromkeys(words) if word not in vocabulary.token_ids]:
        show.quiet(f"The model does not know, and reads as <unknown>: {', '.join(unknown)}")


def _cases(first: Card, second: Card) -> None:
    """Buttons that open mistakes of the test split."""
    of_first, of_second = (read_exposure(card).recovery for card in (first, second))
    labels: dict[Case, str] = {
        of_first.typical: "A typical mistake",
        of_first.worst: "The costliest one",
    }
    if of_second.worst != of_first.worst:
        labels[of_first.worst] = "The costliest for the first model"
        labels[of_second.worst] = "The costliest for the second"
    with show.row("center"):
        st.caption("From the test split:", width="content")
        for n, ((row, place, wrong), label) in enumerate(labels.items()):
            values = {"sample": inputs.HELD_OUT, "number": row + 1, "word": place, "target": wrong}
            query_params.button(label, f"case-{n}", values=values)


def _mistake(runs: Sequence[Run], words: list[str]) -> None:
    vocabulary, places = (
        runs[0].model.reader.vocabulary,
        [str(place) for place in range(len(words))],
    )
    early = vocabulary.encode(words[: len(words) // 2 + 1])
    rarest = str(early.index(max(early)))  # the vocabulary begins with the commonest words
    with show.row():
        with st.container(key=f"words-{digest(*words)}", width="content"):
            place = int(query_params.choice(
                st.pills, "The word to replace", "word", places, rarest,
                format_func=lambda place: show.literal(words[int(place)]),
            ))  # fmt: skip
        wrong = query_params.text(
            "Replace it with", "target", _wrong_word(runs[0], words), width=200
        )
    mistakes = {
        run.title: run.model.mistake(run.explanation, " ".join(words), place, wrong) for run in runs
    }
    fed, mark = escape(" ".join(words[:place])), f"background:{faded(FREE, 0.25)};color:inherit"
    columns = st.columns(len(mistakes), gap="medium", border=True)
    for column, (title, mistake) in zip(columns, mistakes.items(), strict=True):
        column.html(
            f'<b>{escape(title)}</b><div class="answer small" style="margin:.5rem 0">'
            f'<span style="opacity:.6">{fed}</span> <mark style="{mark}">{escape(mistake.wrong)}'
            f'</mark> {escape(mistake.wrong_ending)}</div><div class="quiet">Without the mistake: '
            f"{fed} {escape(words[place])} {escape(mistake.clean_ending)}<br>The reference's later "
            f"words {'gain' if mistake.cost < 0 else 'lose'} {abs(mistake.cost):.1f} nats; each "
            "0.7 is a factor of two in their probability.</div>"
        )
    left, right = st.columns(2, gap="medium")
    with left:
        show.figure(plots.mistake_curves(mistakes), "mistake-distances")
    with right:
        show.figure(plots.mistake_curves(mistakes, "losses"), "mistake-losses")


def _wrong_word(run: Run, words: Sequence[str]) -> str:
    """A noun that is plainly wrong, or for a vocabulary without these, its commonest other word."""
    vocabulary = run.model.reader.vocabulary
    nouns = ("query", "thread") if isinstance(run.explanation.input, str) else ("dog", "horse")
    choices = (*nouns, *vocabulary.words[END + 1 :])
    return next((w for w in choices if w in vocabulary.token_ids and w not in words), words[0])

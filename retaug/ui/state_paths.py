"""Two decoders' hidden states for one input: along both paths, and after a wrong word."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from html import escape
from typing import NamedTuple

import numpy as np
import streamlit as st

from retaug import plots
from retaug.common.files import digest
from retaug.data.text import FUNCTION_WORDS, MAX_WORDS, tokenize
from retaug.explanation import Explanation
from retaug.exposure.discrepancy import fed_words
from retaug.exposure.measuring import read_exposure, title_of
from retaug.exposure.recovery import Case, Mistake, tried_costs
from retaug.plots.maps import PATH_PROJECTIONS, PROJECTIONS, path_maps
from retaug.plots.states import path_gaps
from retaug.plots.style import FREE, faded
from retaug.readers.base import MAX_BEAM
from retaug.retrieval.vocabulary import END, Vocabulary
from retaug.store.cards import Card
from retaug.store.datasets import DatasetCatalog
from retaug.trained import TrainedModel, trained
from retaug.ui import gallery, inputs, query_params, session, show, user_state
from retaug.ui.hidden_states import View
from retaug.ui.views import VIEWS

# Nouns that are plainly wrong, of which the mistake that is shown first takes one.
_WRONG_IN_A_CAPTION = ("dog", "man", "bus")
_WRONG_IN_A_COMMENT = ("query", "thread", "exception")
_PLACES_TRIED = 4


class Run(NamedTuple):
    title: str
    model: TrainedModel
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
        "red). Each point is a hidden state, the vector that sums up what it has read, and "
        "is named by the word that comes out of it.",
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
    projection = view.projection if view else "pca"
    if projection not in PATH_PROJECTIONS:
        show.quiet(
            f"{PROJECTIONS[projection]} needs more than one {noun}'s states, so this is PCA."
        )
        projection = "pca"
    drawn = path_maps(list(paths.values()), projection)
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


def _run(card: Card, source: bytes | str) -> Run:
    model = trained(session.unedited(card))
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
    """Lets the user replace a word, and shows what each model makes of that."""
    tries = _tries(runs[0], words)
    # Both models' costs count, so that the choice favors neither.
    costs = np.sum([tried_costs(run.explanation, words, tries) for run in runs], axis=0)
    costliest = tries[int(costs.argmax())]
    with show.row():
        with st.container(key=f"words-{digest(*words)}", width="content"):
            places = [str(place) for place in range(len(words))]
            place = int(query_params.choice(
                st.pills, "The word to replace", "word", places, str(costliest[0]),
                format_func=lambda place: show.literal(words[int(place)]),
            ))  # fmt: skip
        wrong = query_params.text("Replace it with", "target", costliest[1], width=200)
    if (place, wrong) == costliest:
        show.quiet(
            f"This is the costliest of {len(tries)} mistakes that were tried. Most do less harm."
        )
    reference = " ".join(words)
    mistakes = {
        run.title: run.model.mistake(run.explanation, reference, place, wrong) for run in runs
    }
    columns = st.columns(len(mistakes), gap="medium", border=True)
    for column, (title, mistake) in zip(columns, mistakes.items(), strict=True):
        column.html(f"<b>{escape(title)}</b>{_sequel(mistake, words)}")
    left, right = st.columns(2, gap="medium")
    with left:
        show.figure(plots.mistake_curves(mistakes), "mistake-distances")
    with right:
        show.figure(plots.mistake_curves(mistakes, "losses"), "mistake-losses")


def _tries(run: Run, words: Sequence[str]) -> list[tuple[int, str]]:
    """Plainly wrong nouns, each at the places of the first words that carry meaning."""
    vocabulary = run.model.reader.vocabulary
    nouns = _WRONG_IN_A_COMMENT if isinstance(run.explanation.input, str) else _WRONG_IN_A_CAPTION
    usable = [noun for noun in nouns if noun in vocabulary.token_ids and noun not in words]
    # A small vocabulary may lack them all. It begins with its commonest words.
    others = (word for word in vocabulary.words[END + 1 :] if word not in words)
    usable = usable or [next(others, words[0])]
    places = [place for place, word in enumerate(words) if word not in FUNCTION_WORDS] or [0]
    return [(place, noun) for place in places[:_PLACES_TRIED] for noun in usable]


def _sequel(mistake: Mistake, words: Sequence[str]) -> str:
    """What a model wrote after the wrong word and after the right one, as HTML."""
    fed = escape(" ".join(words[: mistake.place]))
    mark = f"background:{faded(FREE, 0.25)};color:inherit"
    verb = "gain" if mistake.cost < 0 else "lose"
    return (
        '<div class="answer small" style="margin:.5rem 0">'
        f'<span style="opacity:.6">{fed}</span> <mark style="{mark}">{escape(mistake.wrong)}'
        f"</mark> {escape(mistake.wrong_ending)}</div>"
        f'<div class="quiet">Without the mistake: {fed} {escape(words[mistake.place])} '
        f"{escape(mistake.clean_ending)}<br>The reference's later words {verb} "
        f"{abs(mistake.cost):.1f} nats; each 0.7 is a factor of two in their probability.</div>"
    )

"""A decoder's hidden states for one input: after a wrong word, and along its two paths."""

from collections.abc import Sequence
from html import escape

import streamlit as st

from retaug import plots
from retaug.analysis.discrepancy import fed_words
from retaug.analysis.recovery import Mistake
from retaug.data.text import MAX_WORDS, tokenize
from retaug.files import digest
from retaug.plots.style import FREE, faded
from retaug.store.cards import Card
from retaug.store.catalogs import DatasetCatalog
from retaug.ui import gallery, inputs, query_params, session, show
from retaug.ui.models import gaps
from retaug.ui.views import VIEWS


def make_a_mistake(first: Card, second: Card) -> None:
    cards, task = (first, second), first.data.task
    written, read = task.output_noun, VIEWS[task].noun
    show.section(
        "Make a mistake",
        f"Click a word of the {written} and replace it. Both models go on from there by "
        "themselves; then both are fed the rest of it, to see whether their states recover.",
    )
    source, known = inputs.pick(first.data, familiar=True)
    with show.problems():
        _cases(cards)
    vocabulary = session.unedited(first).vocabulary
    if len(whole := tokenize(known, vocabulary.style)) > MAX_WORDS:
        known = " ".join(whole[:MAX_WORDS])  # as the test split is measured
    left, right = st.columns([1, 2], gap="medium")
    with left:
        gallery.input_card(session.encoded(first.data, source).content)
    with right:
        reference = st.text_input(
            f"Reference {written}, fed to the model",
            known,
            key=f"reference-{digest(source)}",  # so that it never outlives its input
            placeholder=f"Describe the {read}",
        )
        if not reference:
            show.notice(f"Type a {written} for this {read} to go on.")
            return
        words = fed_words(vocabulary, reference)
        _note_unknown(first, reference)
        places = [str(place) for place in range(len(words))]
        with st.container(key=f"words-{digest(*words)}"):
            place = int(query_params.choice(
                st.pills, "The word to replace", "word", places, places[len(words) // 3],
                format_func=lambda place: show.literal(words[int(place)]),
            ))  # fmt: skip
        usual = gaps.exposure(first).recovery.typical.wrong
        wrong = query_params.text("Replace it with", "target", usual, width=260)
    with show.problems():
        _consequences(cards, source, words, place, wrong)
    with st.expander(f"Both paths for this {read}: fed the reference, and running free"):
        st.caption("Every state of both runs, in a PCA of their own, named by the word it emits.")
        for n, column in enumerate(st.columns(2, gap="medium")):
            with column:
                _paths(cards[n], source, reference, f"paths-{n}")


def own_paths(card: Card, source: bytes | str, reference: str, name: str) -> None:
    _note_unknown(card, reference)
    _paths(card, source, reference, name)


def _paths(card: Card, source: bytes | str, reference: str, name: str) -> None:
    model = session.unedited(card)
    explanation = model.explain(session.encoded(card.data, source))
    paths = model.paths(explanation, reference)
    show.quiet(f"Running free, {card.name} wrote: {explanation.output}")
    show.figure(plots.path_map(paths), name)


def _note_unknown(card: Card, reference: str) -> None:
    vocabulary = session.unedited(card).vocabulary
    words = dict.fromkeys(fed_words(vocabulary, reference))
    if unknown := [word[:40] for word in words if word not in vocabulary.token_ids]:
        show.quiet(f"The model does not know, and reads as <unknown>: {', '.join(unknown)}")


def _cases(cards: Sequence[Card]) -> None:
    if not DatasetCatalog(cards[0].data).has_test_split:
        show.quiet(
            "With the dataset, the test split's typical and worst mistakes are offered here."
        )
        return
    left, right = (gaps.exposure(card).recovery for card in cards)
    cases = {
        "Typical (the left model's median)": left.typical,
        "Worst for the left model": left.worst,
        "Worst for the right model": right.worst,
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Found by searching the test split:", width="content")
        for n, (label, (row, place, wrong)) in enumerate(cases.items()):
            values = {"sample": inputs.HELD_OUT, "number": row + 1, "word": place, "target": wrong}
            query_params.button(label, f"case-{n}", values=values)


def _consequences(
    cards: Sequence[Card], source: bytes | str, words: list[str], place: int, wrong: str
) -> None:
    mistakes: dict[str, Mistake] = {}
    for card, column in zip(cards, st.columns(2, gap="medium", border=True), strict=True):
        model, over_split = session.unedited(card), gaps.exposure(card)
        explanation = model.explain(session.encoded(card.data, source))
        found = mistakes[over_split.title] = model.mistake(
            explanation, " ".join(words), place, wrong
        )
        fed, mark = escape(" ".join(words[:place])), f"background:{faded(FREE, 0.25)};color:inherit"
        column.html(
            f'<b>{escape(over_split.title)}</b> <span class="quiet">{escape(card.name)}</span>'
            f'<div class="answer small" style="margin:.5rem 0"><span style="opacity:.6">{fed}'
            f'</span> <mark style="{mark}">{escape(found.wrong)}</mark> '
            f'{escape(found.wrong_ending)}</div><div class="quiet">Without the mistake: {fed} '
            f"{escape(words[place])} {escape(found.clean_ending)}<br>The reference's later words "
            f"lose {found.cost:z.1f} nats; the test split's mean is "
            f"{over_split.recovery.cost.value:.1f}.</div>"
        )
    left, right = st.columns(2, gap="medium")
    with left:
        show.figure(plots.mistake_curves(mistakes), "mistake-distances")
    with right:
        show.figure(plots.mistake_curves(mistakes, "losses"), "mistake-losses")

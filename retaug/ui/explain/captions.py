"""Views of one caption or comment."""

from html import escape

import streamlit as st

from retaug import Explanation, Model, plots
from retaug._model import card_of
from retaug.memory.words import END, SPECIAL
from retaug.plots.code import shaded_code
from retaug.plots.explanations import probability_bars
from retaug.plots.style import ACCENT
from retaug.studies.results import load_results
from retaug.tasks.explanation import task_of
from retaug.tasks.task import Task
from retaug.ui import address, gallery, inputs, pickers, session, show
from retaug.ui.explain import answers, controls, swap
from retaug.ui.views import VIEWS

HOW_TO_READ_BARS = (
    "For each word, blue is the share of attention on the input and orange the share on what "
    "was retrieved. The dot is the model's confidence in the word."
)
HOW_TO_READ_EFFECTS = (
    "How far each word's probability drops without the neighbor: in all (bars), and when only "
    "one of its two paths is cut (marks)."
)


def page(task: Task) -> None:
    """All of Photos, or of Code."""
    card, k = pickers.model_and_k(task)
    source = inputs.pick(card.data).source
    model = session.model(card)
    beam = address.integer("beam", 1, 5, card.variant.search.beam)
    before = model.explain(session.encoded(card.data, source), k=k, beam=beam)
    changes = swap.requested(model, before)
    if prefix := address.get("prefix").strip():
        changes["prefix"] = prefix
    result = swap.attempt(
        before, lambda: model.explain(before, k=k, beam=beam, **changes), bool(changes)
    )
    answers.warnings(model, result.after)
    answer(result.after)
    swap.neighbors(model, result)
    _bars_and_effects(model, result.after)
    answers.among_neighbors(result.after)
    _steering(model, result)
    with show.problems():
        controls.over_the_test_split(load_results(card))
    answers.take_away(model, result.after)


@st.fragment  # a click on a word redraws this part alone
def answer(seen: Explanation, steerable: bool = True) -> None:
    """The caption, and one of its words: where the model looked, and what else it considered."""
    words = [token.text for token in seen.tokens]
    left, right = st.columns([5, 4] if seen.source else [2, 3], gap="medium")
    with right:
        st.html(f'<div class="answer">{escape(seen.output)}</div>')
        first_long = next((n for n, word in enumerate(words) if len(word) > 2), 0)
        chosen = address.choice(
            st.pills,
            "Choose a word to see where the model looked, and its runners-up",
            "word",
            [str(n) for n in range(len(words))],
            str(first_long),
            format_func=lambda n: show.literal(words[int(n)]) + "\u200b" * int(n),  # kept distinct
        )
        place = int(chosen)
        token = seen.tokens[place]
        others = token.runners_up or {}
        both = {token.text: token.probability or 0, **others}
        chances = dict(sorted(both.items(), key=lambda item: -item[1]))
        show.figure(probability_bars(chances, token.text, ACCENT), "runners-up")
        if steerable:
            _force_buttons(words[:place], [word for word in others if word != SPECIAL[END]])
    with left:
        if seen.source:
            attends = "The deeper the blue, the more attention for the chosen word."
            st.caption("This model has no attention." if seen.regions is None else attends)
            st.html(shaded_code(seen, place))
        elif seen.regions is None:
            gallery.input_card(seen.input)
            st.caption("This model sees the photo once and has no attention over it.")
        else:
            show.figure(plots.attention_map(seen, place), "attention-map")


def _force_buttons(before: list[str], words: list[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption("Force it to write instead:", width="content")
        for n, word in enumerate(words):
            if st.button(show.literal(word), f"force-{n}"):
                address.put(prefix=" ".join([*before, word]), word=len(before))
                st.rerun()  # the whole page, not just the fragment


def _bars_and_effects(model: Model, seen: Explanation) -> None:
    left, right = st.columns(2, gap="medium") if seen.given else (st.container(), None)
    with left:
        show.section("What each word leaned on", HOW_TO_READ_BARS)
        show.figure(plots.attention_bars(seen), "shares")
    if right:
        with right:
            show.section("What the neighbor really did", HOW_TO_READ_EFFECTS)
            show.figure(plots.effect_bars(model.effects(seen)), "effects")


def _steering(model: Model, result: swap.Outcome) -> None:
    after = result.after
    show.section("Steer", "Force the first words, or the share, and let the model go on.")
    left, right = st.columns(2, gap="medium")
    with left:
        hint = VIEWS[task_of(after)].prefix_hint
        address.text(f"Begin the {task_of(after).output_noun} with", "prefix", placeholder=hint)
        swap.share_control(model)
    with right:
        label = "Beam width: above 1, see the search's alternatives"
        address.slider(label, "beam", 1, 5, card_of(model).variant.search.beam)
        if len(after.probabilities) > 1:
            title = task_of(after).output_noun.capitalize()
            rows = [{title: text, "Probability": p} for text, p in after.probabilities.items()]
            small = {"Probability": st.column_config.NumberColumn(format="%.2e")}
            show.table(rows, "beams", column_config=small)
    if address.get("prefix") or address.get("share"):
        swap.outcome(result, "steer")

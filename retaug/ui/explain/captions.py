"""Views of one caption or comment."""

import math

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug import Explanation, Model, plots
from retaug.plots.captions import lit_photo, words_over_bars
from retaug.plots.code import shaded_code
from retaug.plots.explanations import probability_bars
from retaug.plots.markup import data_uri
from retaug.plots.style import ACCENT
from retaug.retrieval.vocabulary import END, SPECIAL
from retaug.ui import query_params, show
from retaug.ui.explain import internals, swap
from retaug.ui.explain.page import Parts, Tab
from retaug.ui.views import VIEWS

HOW_TO_READ_BARS = (
    "For each word, blue is the share of attention on the input and orange the share on what "
    "was retrieved. Purple, for a model that can, is the part that it copied. "
    "The dot is the model's confidence in the word."
)
HOW_TO_READ_EFFECTS = (
    "How far each word's probability drops without the neighbor: in all (bars), and when only "
    "one of its two paths is cut (marks)."
)


def answer(explanation: Explanation, slot: DeltaGenerator, steerable: bool = True) -> None:
    _words(explanation, slot, steerable, _chosen(explanation))


def _chosen(explanation: Explanation) -> int:
    first_long = next((n for n, token in enumerate(explanation.tokens) if len(token.text) > 2), 0)
    return query_params.integer("word", 0, len(explanation.tokens) - 1, first_long)


@st.fragment  # a click on a word redraws this part alone, which has no Plotly figure
def _words(explanation: Explanation, slot: DeltaGenerator, steerable: bool, drawn_for: int) -> None:
    place, words = _chosen(explanation), [token.text for token in explanation.tokens]
    if place != drawn_for and query_params.get("tab") == "figures":
        st.rerun()  # that tab shows the chosen word too
    photo = '<img class="photo" alt="The input" src="{}">'
    slot.html(
        shaded_code(explanation, place)
        if explanation.source
        else photo.format(data_uri(lit_photo(explanation, place)))
    )
    st.html(words_over_bars(explanation, place))
    if steerable and explanation.tokens[place].runners_up:
        with show.row("center", gap="xsmall"):
            st.caption(show.literal(f"Instead of “{words[place]}”, force:"), width="content")
            for word, chance in (explanation.tokens[place].runners_up or {}).items():
                if word != SPECIAL[END] and st.button(show.literal(f"{word} {chance:.0%}")):
                    query_params.put(prefix=" ".join([*words[:place], word]), word=place)
                    st.rerun()  # the whole page, not just the fragment
    # Hidden: clicks.js hands it the clicks on the words, since plain HTML cannot call the server.
    places = [str(n) for n in range(len(words))]
    query_params.choice(st.pills, "Word", "word", places, str(place), key="hidden-words")


def _forced(model: Model, before: Explanation) -> list[swap.Change]:
    prefix = query_params.get("prefix").strip()
    return [{"prefix": prefix}] * bool(prefix) + internals.requested(model)


def _steering(model: Model, result: swap.Outcome) -> None:
    after, search = result.after, model.trained_card.variant.search
    noun = after.task.output_noun
    share = ", or the share," if after.given else ""
    show.section("Steer", f"Force the first words{share} and let the model go on.")
    left, right = st.columns(2, gap="medium")
    with left:
        hint = VIEWS[after.task].prefix_hint
        query_params.text(f"Begin the {noun} with", "prefix", placeholder=hint)
        swap.share_control(model)
        if query_params.get("prefix") or query_params.get("share"):
            swap.outcome(result, "steer")
    with right:
        query_params.slider(
            f"Beam width: how many {noun}s it tries at once", "beam", 1, 5, search.beam
        )
        if len(after.probabilities) > 1:
            _beams(after, search.length_power)


def _beams(explanation: Explanation, power: float) -> None:
    rows = [
        {
            explanation.task.output_noun.capitalize(): text,
            "Score": math.log(max(chance, 1e-300)) / (len(text.split()) + 1) ** power,
            "Probability": chance,
        }
        for text, chance in explanation.probabilities.items()
    ]
    forms = {"Score": "%.2f", "Probability": "%.2e"}
    numbers = {name: st.column_config.NumberColumn(format=form) for name, form in forms.items()}
    allowance = ", adjusted for length, because the most probable row is mostly just the shortest"
    st.caption(f"The highest score wins. It is the log probability{allowance * bool(power)}.")
    show.table(rows, "beams", column_config=numbers)


def _effects(model: Model, result: swap.Outcome) -> None:
    show.section("What the neighbor really did", HOW_TO_READ_EFFECTS)
    show.figure(plots.effect_bars(model.effects(result.after)), "effects")


def _figures(model: Model, result: swap.Outcome) -> None:
    explanation, place = result.after, _chosen(result.after)
    plain = "This model has no attention. The dot is its confidence in each word."
    show.section("Every word", plain if explanation.regions is None else HOW_TO_READ_BARS)
    show.figure(plots.attention_bars(explanation), "shares")
    show.section("The chosen word", "Click a word in the answer to choose another.")
    left, right = st.columns(2, gap="medium")
    token = explanation.tokens[place]
    both = {token.text: token.probability or 0, **(token.runners_up or {})}
    with left:
        probabilities = dict(sorted(both.items(), key=lambda item: -item[1]))
        show.figure(probability_bars(probabilities, token.text, ACCENT), "runners-up")
    if explanation.regions is not None and not explanation.source:
        with right:
            show.figure(plots.attention_map(explanation, place), "attention-map")


PARTS = Parts(
    answer,
    _forced,
    {
        "attributes": Tab("Attributes", internals.attributes, lambda s: s.attributes, leads=True),
        "reviews": Tab("Review steps", internals.reviews, internals.has_reviews, leads=True),
        "steer": Tab("Steer", _steering),
        "figures": Tab("Figures", _figures),
        "effect": Tab("Real effect", _effects, lambda explanation: explanation.given),
    },
)

"""Views of one caption or comment."""

import math

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug import Explanation, Model, plots
from retaug._model import card_of
from retaug.memory.words import END, SPECIAL
from retaug.plots.captions import lit_photo, words_over_bars
from retaug.plots.code import shaded_code
from retaug.plots.explanations import probability_bars
from retaug.plots.markup import data_uri
from retaug.plots.style import ACCENT
from retaug.tasks.explanation import task_of
from retaug.ui import address, show
from retaug.ui.explain import swap, workings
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


def answer(seen: Explanation, slot: DeltaGenerator, steerable: bool = True) -> None:
    _words(seen, slot, steerable, _chosen(seen))


def _chosen(seen: Explanation) -> int:
    first_long = next((n for n, token in enumerate(seen.tokens) if len(token.text) > 2), 0)
    return address.integer("word", 0, len(seen.tokens) - 1, first_long)


@st.fragment  # a click on a word redraws this part alone, which has no Plotly figure
def _words(seen: Explanation, slot: DeltaGenerator, steerable: bool, drawn_for: int) -> None:
    place, words = _chosen(seen), [token.text for token in seen.tokens]
    if place != drawn_for and address.get("tab") == "figures":
        st.rerun()  # that tab shows the chosen word too
    photo = '<img class="photo" alt="The input" src="{}">'
    slot.html(
        shaded_code(seen, place) if seen.source else photo.format(data_uri(lit_photo(seen, place)))
    )
    st.html(words_over_bars(seen, place))
    if steerable and seen.tokens[place].runners_up:
        with show.row("center", gap="xsmall"):
            st.caption(show.literal(f"Instead of “{words[place]}”, force:"), width="content")
            for word, chance in (seen.tokens[place].runners_up or {}).items():
                if word != SPECIAL[END] and st.button(show.literal(f"{word} {chance:.0%}")):
                    address.put(prefix=" ".join([*words[:place], word]), word=place)
                    st.rerun()  # the whole page, not just the fragment
    # Hidden: clicks.js hands it the clicks on the words, since plain HTML cannot call the server.
    places = [str(n) for n in range(len(words))]
    address.choice(st.pills, "Word", "word", places, str(place), key="hidden-words")


def _forced(model: Model, before: Explanation) -> list[swap.Change]:
    prefix = address.get("prefix").strip()
    return [{"prefix": prefix}] * bool(prefix) + workings.requested(model)


def _steering(model: Model, result: swap.Outcome) -> None:
    after, search = result.after, card_of(model).variant.search
    noun = task_of(after).output_noun
    share = ", or the share," if after.given else ""
    show.section("Steer", f"Force the first words{share} and let the model go on.")
    left, right = st.columns(2, gap="medium")
    with left:
        hint = VIEWS[task_of(after)].prefix_hint
        address.text(f"Begin the {noun} with", "prefix", placeholder=hint)
        swap.share_control(model)
        if address.get("prefix") or address.get("share"):
            swap.outcome(result, "steer")
    with right:
        address.slider(f"Beam width: how many {noun}s it tries at once", "beam", 1, 5, search.beam)
        if len(after.probabilities) > 1:
            _beams(after, search.length_power)


def _beams(seen: Explanation, power: float) -> None:
    rows = [
        {
            task_of(seen).output_noun.capitalize(): text,
            "Score": math.log(max(chance, 1e-300)) / (len(text.split()) + 1) ** power,
            "Probability": chance,
        }
        for text, chance in seen.probabilities.items()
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
    seen, place = result.after, _chosen(result.after)
    plain = "This model has no attention. The dot is its confidence in each word."
    show.section("Every word", plain if seen.regions is None else HOW_TO_READ_BARS)
    show.figure(plots.attention_bars(seen), "shares")
    show.section("The chosen word", "Click a word in the answer to choose another.")
    left, right = st.columns(2, gap="medium")
    token = seen.tokens[place]
    both = {token.text: token.probability or 0, **(token.runners_up or {})}
    with left:
        chances = dict(sorted(both.items(), key=lambda item: -item[1]))
        show.figure(probability_bars(chances, token.text, ACCENT), "runners-up")
    if seen.regions is not None and not seen.source:
        with right:
            show.figure(plots.attention_map(seen, place), "attention-map")


PARTS = Parts(
    answer,
    _forced,
    {
        "attributes": Tab("Attributes", workings.attributes, lambda s: s.attributes, leads=True),
        "reviews": Tab("Review steps", workings.reviews, workings.has_reviews, leads=True),
        "steer": Tab("Steer", _steering),
        "figures": Tab("Figures", _figures),
        "effect": Tab("Real effect", _effects, lambda seen: seen.given),
    },
)

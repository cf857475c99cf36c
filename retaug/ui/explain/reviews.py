"""Views of one classified text."""

from html import escape

import streamlit as st

from retaug import Explanation, Model, plots
from retaug._model import predictor_of
from retaug.plots.explanations import probability_bars
from retaug.plots.markup import shaded_text, share_bar
from retaug.plots.style import ACCENT, RETRIEVED
from retaug.plots.texts import attribution_bars
from retaug.ui import address, show
from retaug.ui.explain import swap

_STRIKABLE = 400  # distinct words on offer


def strikable(seen: Explanation) -> dict[str, str]:
    """Distinct words, most attended first. The address names each by its first position."""
    first: dict[str, int] = {}
    for position, token in enumerate(seen.tokens):
        first.setdefault(token.text, position)
    ranked = sorted(seen.tokens, key=lambda token: -(token.attention or 0))
    words = list(dict.fromkeys(token.text for token in ranked))[:_STRIKABLE]
    return {str(first[word]): word for word in words}


def struck_text(seen: Explanation) -> str | None:
    offered = strikable(seen)
    words = {offered[place] for place in address.get("strike").split(",") if place in offered}
    positions = [n for n, token in enumerate(seen.tokens) if token.text in words]
    return seen.without(positions) if positions else None


def answer(seen: Explanation) -> None:
    left, right = st.columns([3, 2], gap="large")
    with right:
        sure = seen.probabilities[seen.output]
        st.html(f'<div class="answer">{escape(seen.output)}, {sure:.1%}</div>')
        show.figure(probability_bars(seen.probabilities, seen.output, ACCENT), "probabilities")
        if seen.retrieved_share is not None:
            st.caption("How the model split its attention:")
            st.html(share_bar(seen.retrieved_share))
    with left:
        read = sum(token.attention is not None for token in seen.tokens)
        part = (
            f" It read {read:,} of {len(seen.tokens):,} words." if read < len(seen.tokens) else ""
        )
        st.caption(f"The deeper the blue, the more attention the model paid to the word.{part}")
        st.html(shaded_text(seen))


def bars_and_effects(model: Model, seen: Explanation) -> None:
    left, right = st.columns([3, 2], gap="medium") if seen.given else (st.container(), None)
    with left:
        show.section("Attention on each word", "Hover over a bar for its word; drag to zoom in.")
        show.figure(plots.attention_bars(seen), "attention")
    if right:
        with right:
            show.section(
                "What the neighbor really did", "The answer's probability as its two paths are cut."
            )
            (effect,) = model.effects(seen)
            chances = {
                "With the neighbor": effect.probability,
                "Initial memory cut": effect.without_initial_memory,
                "Attention and vote cut"
                if predictor_of(model).network.votes
                else "Attention cut": effect.without_attention,
                "Both cut": effect.without_neighbor,
            }
            drawing = probability_bars(chances, "With the neighbor", RETRIEVED)
            show.figure(drawing.update_layout(height=220), "effects")


def steering(model: Model, result: swap.Outcome) -> None:
    before, after, _ = result
    show.section("Steer", "Strike words out, and see the probability and the neighbors move.")
    left, right = st.columns(2, gap="medium")
    with left:
        offered = strikable(before)
        hint = "Words, most attended first"
        address.several(
            "Strike", "strike", list(offered), format_func=offered.get, placeholder=hint
        )
    with right:
        swap.share_control(model)
    if address.get("strike") or address.get("share"):
        swap.outcome(result, "steer")
    if after.input != before.input:
        old, new = ([n.id for n in seen.neighbors] for seen in (before, after))
        nearest = "the same" if old[0] == new[0] else "another"
        st.caption(
            f"New neighbors above: {len(set(new) - set(old))}. The nearest is {nearest} one."
        )


def attribution(model: Model, seen: Explanation) -> None:
    show.section(
        "Which words carry the answer",
        "Attention is not evidence. Integrated gradients credit each word: green speaks for the "
        "answer, pink against it. The curves test both rankings by deleting words in their "
        "order: the sooner a curve falls, the better its ranking.",
    )
    found = model.attribution(seen)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show.figure(attribution_bars(seen, found), "attribution")
    with right:
        show.figure(plots.deletion_curves(found), "deletion")
    with st.expander("The text, shaded by attribution"):
        st.html(shaded_text(seen, found.scores))

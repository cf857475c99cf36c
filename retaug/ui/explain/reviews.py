"""Views of one classified text."""

from html import escape

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug import Explanation, Model, RetaugError, plots
from retaug.plots.explanations import has_attention, probability_bars
from retaug.plots.markup import shaded_text, share_bar
from retaug.plots.style import ACCENT, RETRIEVED
from retaug.plots.texts import attribution_bars
from retaug.ui import query_params, session, show
from retaug.ui.explain import swap
from retaug.ui.explain.page import Parts, Tab

_STRIKABLE = 400  # distinct words on offer


def strikable(explanation: Explanation) -> dict[str, str]:
    """Distinct words, most attended first. The address names each by its first position."""
    first: dict[str, int] = {}
    for position, token in enumerate(explanation.tokens):
        first.setdefault(token.text, position)
    ranked = sorted(explanation.tokens, key=lambda token: -(token.attention or 0))
    words = list(dict.fromkeys(token.text for token in ranked))[:_STRIKABLE]
    return {str(first[word]): word for word in words}


def _struck(model: Model, explanation: Explanation) -> list[swap.Change]:
    offered = strikable(explanation)
    words = {offered[place] for place in query_params.get("strike").split(",") if place in offered}
    positions = [n for n, token in enumerate(explanation.tokens) if token.text in words]
    if not positions:
        return []
    try:
        return [{"source": session.encoded(model.card.data, explanation.without(positions))}]
    except RetaugError:  # no word is left, which `explain` will say
        return [{"source": explanation.without(positions)}]


def _answer(explanation: Explanation, slot: DeltaGenerator) -> None:
    slot.html(shaded_text(explanation))
    with show.row("center"):
        sure = explanation.probabilities[explanation.output]
        st.html(
            f'<div class="answer">{escape(explanation.output)}, {sure:.1%}</div>', width="content"
        )
        if len(explanation.hidden) and explanation.retrieved_share is not None:
            st.html(share_bar(explanation))
    if has_attention(explanation):
        if not len(explanation.hidden):
            st.caption("Where its attention went:")
        show.figure(plots.attention_bars(explanation).update_layout(height=195), "attention")
    else:
        st.caption("This model has no attention to show. The tabs below measure what counted.")


def _effects(model: Model, result: swap.Outcome) -> None:
    explanation = result.after
    left, right = st.columns(2, gap="medium")
    with left:
        show.section("Every label", "The probability that the model gives to each.")
        show.figure(
            probability_bars(explanation.probabilities, explanation.output, ACCENT), "probabilities"
        )
    if not explanation.given:
        return
    (effect,) = model.effects(explanation)
    second = (
        "Attention and vote cut"
        if (own := model.trained_card.variant.retrieval) and own.vote
        else "Attention cut"
    )
    probabilities = {
        "With the neighbor": effect.probability,
        "Initial memory cut": effect.without_initial_memory,
        second: effect.without_attention,
        "Both cut": effect.without_neighbor,
    }
    with right:
        show.section(
            "What the neighbor really did", "The answer's probability as its two paths are cut."
        )
        show.figure(probability_bars(probabilities, "With the neighbor", RETRIEVED), "effects")


def _steering(model: Model, result: swap.Outcome) -> None:
    before, after, _ = result
    show.section("Steer", "Strike words out, and see the probability and the neighbors move.")
    left, right = st.columns(2, gap="medium")
    with left:
        offered = strikable(before)
        hint = "Words, most attended first"
        query_params.several(
            "Strike", "strike", list(offered), format_func=offered.get, placeholder=hint
        )
    with right:
        swap.share_control(model)
    if query_params.get("strike") or query_params.get("share"):
        swap.outcome(result, "steer")
    if after.input != before.input:
        old, new = ([n.id for n in explanation.neighbors] for explanation in (before, after))
        nearest = "the same" if old[0] == new[0] else "another"
        st.caption(
            f"New neighbors above: {len(set(new) - set(old))}. The nearest is {nearest} one."
        )


def _attribution(model: Model, result: swap.Outcome) -> None:
    explanation = result.after
    show.section(
        "Which words carry the answer",
        "Attention is not evidence. Each word is credited by "
        + ("leaving it out" if model.trained_card.variant.parts else "integrated gradients")
        + ": green speaks for the answer, pink against it. The curves test the rankings by "
        "deleting words in their order: the sooner a curve falls, the better its ranking.",
    )
    found = model.attribution(explanation)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show.figure(attribution_bars(explanation, found), "attribution")
    with right:
        show.figure(plots.deletion_curves(found), "deletion")
    with st.expander("The text, shaded by attribution"):
        st.html(shaded_text(explanation, found.scores))


PARTS = Parts(
    _answer,
    _struck,
    {
        "steer": Tab("Steer", _steering),
        "words": Tab("Telling words", _attribution),
        "effect": Tab("Real effect", _effects),
    },
)

"""Views of one classified text."""

from html import escape

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug import Explanation, Model, RetaugError, plots
from retaug._model import card_of, predictor_of
from retaug.plots.explanations import has_attention, probability_bars
from retaug.plots.markup import shaded_text, share_bar
from retaug.plots.style import ACCENT, RETRIEVED
from retaug.plots.texts import attribution_bars
from retaug.ui import address, session, show
from retaug.ui.explain import swap
from retaug.ui.explain.page import Parts, Tab

_STRIKABLE = 400  # distinct words on offer


def strikable(seen: Explanation) -> dict[str, str]:
    """Distinct words, most attended first. The address names each by its first position."""
    first: dict[str, int] = {}
    for position, token in enumerate(seen.tokens):
        first.setdefault(token.text, position)
    ranked = sorted(seen.tokens, key=lambda token: -(token.attention or 0))
    words = list(dict.fromkeys(token.text for token in ranked))[:_STRIKABLE]
    return {str(first[word]): word for word in words}


def _struck(model: Model, seen: Explanation) -> list[swap.Change]:
    offered = strikable(seen)
    words = {offered[place] for place in address.get("strike").split(",") if place in offered}
    positions = [n for n, token in enumerate(seen.tokens) if token.text in words]
    if not positions:
        return []
    try:
        return [{"source": session.encoded(card_of(model).data, seen.without(positions))}]
    except RetaugError:  # no word is left, which `explain` will say
        return [{"source": seen.without(positions)}]


def _answer(seen: Explanation, slot: DeltaGenerator) -> None:
    slot.html(shaded_text(seen))
    with show.row("center"):
        sure = seen.probabilities[seen.output]
        st.html(f'<div class="answer">{escape(seen.output)}, {sure:.1%}</div>', width="content")
        if len(seen.hidden) and seen.retrieved_share is not None:
            st.html(share_bar(seen))
    if has_attention(seen):
        if not len(seen.hidden):
            st.caption("Where its attention went:")
        show.figure(plots.attention_bars(seen).update_layout(height=195), "attention")
    else:
        st.caption("This model has no attention to show. The tabs below measure what counted.")


def _effects(model: Model, result: swap.Outcome) -> None:
    seen = result.after
    left, right = st.columns(2, gap="medium")
    with left:
        show.section("Every label", "The probability that the model gives to each.")
        show.figure(probability_bars(seen.probabilities, seen.output, ACCENT), "probabilities")
    if not seen.given:
        return
    (effect,) = model.effects(seen)
    second = "Attention and vote cut" if predictor_of(model).network.votes else "Attention cut"
    chances = {
        "With the neighbor": effect.probability,
        "Initial memory cut": effect.without_initial_memory,
        second: effect.without_attention,
        "Both cut": effect.without_neighbor,
    }
    with right:
        show.section(
            "What the neighbor really did", "The answer's probability as its two paths are cut."
        )
        show.figure(probability_bars(chances, "With the neighbor", RETRIEVED), "effects")


def _steering(model: Model, result: swap.Outcome) -> None:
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


def _attribution(model: Model, result: swap.Outcome) -> None:
    seen = result.after
    show.section(
        "Which words carry the answer",
        "Attention is not evidence. Each word is credited by "
        + ("leaving it out" if card_of(model).variant.parts else "integrated gradients")
        + ": green speaks for the answer, pink against it. The curves test the rankings by "
        "deleting words in their order: the sooner a curve falls, the better its ranking.",
    )
    found = model.attribution(seen)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show.figure(attribution_bars(seen, found), "attribution")
    with right:
        show.figure(plots.deletion_curves(found), "deletion")
    with st.expander("The text, shaded by attribution"):
        st.html(shaded_text(seen, found.scores))


PARTS = Parts(
    _answer,
    _struck,
    {
        "steer": Tab("Steer", _steering),
        "words": Tab("Telling words", _attribution),
        "effect": Tab("Real effect", _effects),
    },
)

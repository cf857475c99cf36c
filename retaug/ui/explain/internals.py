"""The tabs of the captioners that detect attributes, or review their input."""

import streamlit as st

from retaug import Explanation, Model
from retaug.plots import internals
from retaug.plots.explanations import probability_bars
from retaug.plots.style import INPUT
from retaug.ui import query_params, show
from retaug.ui.explain import swap


def requested(model: Model) -> list[swap.Change]:
    asked = {"strike": 0, "add": 1}
    edits = {w: p for name, p in asked.items() for w in query_params.get(name).split(",") if w}
    return [{"attributes": edits}] if edits and "attributes" in model.options else []


def attributes(model: Model, result: swap.Outcome) -> None:
    before, after, _ = result
    show.section(
        "Attributes",
        "A detector guesses which words this photo's captions would have, and the model writes "
        "from its guesses. Strike one or add one, and watch the caption.",
    )
    left, right = st.columns(2, gap="medium")
    with left:
        struck = [word for word in query_params.get("strike").split(",") if word]
        known = model.attributes
        shown = dict.fromkeys([*before.attributes, *after.attributes, *struck])
        query_params.several("Strike", "strike", [word for word in shown if word in known])
        query_params.several("Add", "add", sorted(known), placeholder="Type a word, such as snow")
    with right:
        st.caption("The likeliest attributes, with any changes of yours.")
        bars = probability_bars(after.attributes, "", INPUT, len(after.attributes))
        show.figure(bars.update_traces(marker_color=INPUT), "attributes")
    if "attributes" in after.attention:
        show.section("Attention on the attributes", "Which of them each written word drew on.")
        show.figure(internals.attribute_weights(after), "attribute-weights")


def has_reviews(explanation: Explanation) -> bool:
    return "reviews" in explanation.attention


def reviews(model: Model, result: swap.Outcome) -> None:
    show.section(
        "Review steps",
        "Before it writes, the model looks over its input eight times. This is where it looked.",
    )
    st.html(internals.reviews(result.after))
    show.section("Attention on the reviews", "Which of them each written word drew on.")
    show.figure(internals.review_weights(result.after), "review-weights")

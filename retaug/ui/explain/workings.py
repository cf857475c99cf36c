"""The tabs of the captioners that detect attributes, or review their input."""

import streamlit as st

from retaug import Explanation, Model
from retaug._model import writer_of
from retaug.plots import workings
from retaug.plots.explanations import probability_bars
from retaug.plots.style import INPUT
from retaug.ui import address, show
from retaug.ui.explain import swap


def requested(model: Model) -> list[swap.Change]:
    asked = {"strike": 0, "add": 1}
    edits = {w: p for name, p in asked.items() for w in address.get(name).split(",") if w}
    return [{"attributes": edits}] if edits and writer_of(model).detector else []


def attributes(model: Model, result: swap.Outcome) -> None:
    before, after, _ = result
    show.section(
        "Attributes",
        "A detector guesses which words this photo's captions would have, and the model writes "
        "from its guesses. Strike one or add one, and watch the caption.",
    )
    left, right = st.columns(2, gap="medium")
    with left:
        struck = [word for word in address.get("strike").split(",") if word]
        known = writer_of(model).attributes
        shown = dict.fromkeys([*before.attributes, *after.attributes, *struck])
        address.several("Strike", "strike", [word for word in shown if word in known])
        address.several("Add", "add", sorted(known), placeholder="Type a word, such as snow")
    with right:
        st.caption("The likeliest attributes, with any changes of yours.")
        bars = probability_bars(after.attributes, "", INPUT, len(after.attributes))
        show.figure(bars.update_traces(marker_color=INPUT), "attributes")
    if "attributes" in after.attention:
        show.section("Attention on the attributes", "Which of them each written word drew on.")
        show.figure(workings.attribute_weights(after), "attribute-weights")


def has_reviews(seen: Explanation) -> bool:
    return "reviews" in seen.attention


def reviews(model: Model, result: swap.Outcome) -> None:
    show.section(
        "Review steps",
        "Before it writes, the model looks over its input eight times. This is where it looked.",
    )
    st.html(workings.reviews(result.after))
    show.section("Attention on the reviews", "Which of them each written word drew on.")
    show.figure(workings.review_weights(result.after), "review-weights")

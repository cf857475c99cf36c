"""What the live view cannot do, in tabs below it. Only the open one is computed."""

import json
from collections.abc import Callable
from typing import NamedTuple

import streamlit as st

from retaug import plots
from retaug.explanation import Explanation
from retaug.model import Model
from retaug.plots import captions
from retaug.plots.explanations import has_attention, probability_bars
from retaug.plots.labels import attribution_bars, shaded_text
from retaug.plots.style import INPUT
from retaug.pretrained.transformer import MAX_PROMPT
from retaug.ui import query_params, show, user_state
from retaug.ui.changes import Outcome, prompt_key
from retaug.ui.explain import steering


class Tab(NamedTuple):
    title: str
    draw: Callable[[Model, Outcome], None]
    suits: Callable[[Model, Explanation], object] = lambda model, explanation: True


def _attributes(model: Model, outcome: Outcome) -> None:
    before, after, _ = outcome
    st.caption(
        "A detector guesses which words this photo's captions would have, and the model writes "
        "from its guesses. Strike one or add one, and watch the caption."
    )
    left, right = st.columns(2, gap="medium")
    with left:
        struck, known = query_params.get("strike").split(","), model.attributes
        shown = dict.fromkeys([*before.attributes, *after.attributes, *struck])
        query_params.several("Strike", "strike", [word for word in shown if word in known])
        query_params.several("Add", "add", sorted(known), placeholder="Type a word, such as snow")
    with right:
        st.caption("The likeliest attributes, with any changes of yours.")
        bars = probability_bars(after.attributes, "", INPUT, len(after.attributes))
        show.figure(bars.update_traces(marker_color=INPUT), "attributes")
    if "attributes" in after.attention:
        show.section("Attention on the attributes", "Which of them each written word attended to.")
        show.figure(captions.attribute_weights(after), "attribute-weights")


def _review_steps(model: Model, outcome: Outcome) -> None:
    st.caption("Before it writes, the model looks over its input eight times. Here it looked:")
    st.html(captions.reviews(outcome.after))
    show.section("Attention on the reviews", "Which of them each written word attended to.")
    show.figure(captions.review_weights(outcome.after), "review-weights")


def _attribution(model: Model, outcome: Outcome) -> None:
    found = model.attribution(outcome.after)
    method = "leaving it out" if model.trained_card.variant.parts else "integrated gradients"
    st.caption(
        f"Each word of the text is credited by {method}: green speaks for the answer, pink against "
        "it. The curves test the rankings by deleting words in their order: the sooner a curve "
        "falls, the better its ranking."
    )
    st.html(shaded_text(outcome.after, found))
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show.figure(attribution_bars(outcome.after, found), "attribution")
    with right:
        show.figure(plots.deletion_curves(found), "deletion")


def _prompt(model: Model, outcome: Outcome) -> None:
    st.caption(
        show.literal("{examples} stands for the neighbors. With none, its paragraph is left out.")
    )
    key = prompt_key(model)
    user_state.text(
        "Prompt",
        key,
        model.prompt or "",
        st.text_area,
        height=150,
        max_chars=MAX_PROMPT,
        label_visibility="collapsed",
    )
    with show.row():
        st.button("Ask with this prompt", type="primary")  # something to turn to
        st.button("Back to the usual one", on_click=user_state.mine().pop, args=(key, None))


def _figures(model: Model, outcome: Outcome) -> None:
    explanation, figures = outcome.after, {}
    if model.task.writes or has_attention(explanation):
        figures["shares"] = "Attention", plots.attention_bars(explanation)
    if explanation.given:
        bars = plots.effect_bars(model.effects(explanation))
        figures["effects"] = "What is lost without any neighbor", bars
    if explanation.word_map:
        figures["word-map"] = "Attention on the neighbors' words", plots.word_map(explanation)
    if explanation.regions is not None and model.task.has_regions:
        words = {str(n): word for n, word in enumerate(explanation.words)}
        label = "The word whose regions are drawn"
        word = query_params.choice(
            st.selectbox, label, "word", [*words], format_func=words.get, width=260
        )
        figures["attention-map"] = "Regions", plots.attention_map(explanation, int(word))
    columns = st.columns(2, gap="medium")
    for n, (name, (title, figure)) in enumerate(figures.items()):
        with columns[n % 2]:
            st.markdown(f"**{title}**")
            show.figure(figure, name)


def _downloads(model: Model, outcome: Outcome) -> None:
    before, after, _ = outcome

    def record() -> str:
        found = after.to_dict()
        return json.dumps(
            found if after.refusal else model.sources(after).added_to(found), indent=1
        )

    st.caption("The page's address holds this view too, but never an upload.")
    with show.row():
        page = lambda: plots.to_html(after, model, before=before)  # noqa: E731
        show.download("Offline page", page, "explanation.html")
        show.download("JSON", record, "explanation.json")


TABS = {  # by their names in the address
    "attributes": Tab("Attributes", _attributes, lambda _, one: one.attributes),
    "reviews": Tab("Review steps", _review_steps, lambda _, one: "reviews" in one.attention),
    "steer": Tab("Steer", steering.draw),
    "prompt": Tab("Prompt", _prompt, lambda model, _: "prompt" in model.options),
    "words": Tab(
        "Telling words",
        _attribution,
        lambda model, one: model.labels and model.card.family != "external" and not one.refusal,
    ),
    "figures": Tab("Figures", _figures, lambda _, one: not one.refusal),
    "save": Tab("Download", _downloads),
}

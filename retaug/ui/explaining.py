"""The controls that give a model other neighbors, or force something on it.

What the live view cannot do, in tabs below it. Only the open one is computed.

The one shape of Photos, Reviews and Code: a row of controls, the live view, and tabs below.
"""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from html import escape
from typing import Any, NamedTuple

import streamlit as st

from retaug import plots
from retaug.common.errors import EncoderError
from retaug.common.progress import streaming
from retaug.explanation import Explanation
from retaug.model import Model
from retaug.plots import captions
from retaug.plots.explanations import has_attention, probability_bars
from retaug.plots.labels import attribution_bars, shaded_text
from retaug.plots.style import INPUT
from retaug.pretrained.transformer import MAX_PROMPT
from retaug.readers.lstm_generator import generator_of
from retaug.retrieval.retriever import Neighbor
from retaug.tasks.task import Task
from retaug.trained import trained
from retaug.ui import (
    changes,
    external_models,
    gallery,
    inputs,
    live,
    memory_picker,
    pickers,
    query_params,
    session,
    show,
    user_state,
)
from retaug.ui.changes import Outcome, prompt_key
from retaug.ui.views import VIEWS

_KINDS = {
    "nearest": "Nearest",
    "chosen": "Any example",
    "random": "Random",
    "none": "None",
    "typed": "My own",
}


def _steer(model: Model, outcome: changes.Outcome) -> None:
    before, after, _ = outcome
    with show.row():
        kind = _neighbors(model, before) if before.given else ""
        memory_picker.control(model.card.data)
    if kind == "none" and "cut" in model.options:
        st.caption("The neighbors' place is left empty. Attention can still go to this empty slot.")
    if kind == "chosen" and (query := query_params.get("find").strip()):
        gallery.found(model, query, "found", partial(_read_button, outcome))
    left, middle, right = st.columns(3, gap="large")
    with left:
        if "prefix" in model.options:
            label, hint = f"Begin the {model.task.output_noun} with", VIEWS[model.task].prefix_hint
            query_params.text(label, "prefix", placeholder=hint)
        elif model.labels:
            words, hint = changes.strikable(before), "Words, most attended first"
            query_params.several(
                "Strike", "strike", [*words], format_func=words.get, placeholder=hint
            )
        share_control(model)
    with middle:
        if before.given:
            query_params.slider("Neighbors to read", "read", *changes.read_range(model), ["swap"])
        if after.layers > 1:
            layers = {"all": "The mean of all"} | {str(n): str(n) for n in range(after.layers)}
            query_params.choice(st.selectbox, "Layer", "layer", [*layers], format_func=layers.get)
    with right:
        if "beam" in model.options:
            _beams(model, after)


def share_control(model: Model) -> None:
    if "share" not in model.options:
        return
    share = query_params.integer("share", 0, 100, -1)
    forced = share >= 0
    switch = user_state.following(
        "force", forced, lambda on: query_params.put(share=50 if on else "")
    )
    st.toggle("Force the attention on the neighbors", forced, **switch)
    if forced:
        look: dict[str, Any] = {"format": "%d%%", "label_visibility": "collapsed", "width": 260}
        slider = user_state.following("share", share, lambda moved: query_params.put(share=moved))
        st.slider("Attention on the neighbors", 0, 100, share, **slider, **look)


def _neighbors(model: Model, before: Explanation) -> str:
    """For a row. Gives the kind that is chosen."""
    label, noun = "Neighbors that it reads", model.task.output_noun
    kind = query_params.choice(
        st.segmented_control, label, "swap", [*_KINDS], format_func=_KINDS.get
    )
    if kind == "random":
        seed = query_params.integer("seed", 0, 10**7, 0) + 1
        query_params.button("Draw again", "draw", values={"seed": seed}, icon=":material/casino:")
    elif kind == "typed" and model.labels:
        usual = changes.typed_label(model, before)
        query_params.choice(st.selectbox, "Label", "target", model.labels, usual, width=220)
    elif kind == "typed":
        query_params.text(noun.capitalize(), "target", placeholder=VIEWS[model.task].target_hint)
    elif kind == "chosen":
        gallery.search_box()
    return kind


def _read_button(outcome: changes.Outcome, neighbor: Neighbor, key: str) -> None:
    read = [one.id for one in outcome.after.given.neighbors] if outcome.after.given else []
    with show.row(gap="xsmall"):
        for label, ids in {"Add": [*read, neighbor.id], "Only this": [neighbor.id]}.items():
            done, arguments = {*ids} == {*read}, (ids, outcome.before, outcome.after)
            st.button(label, f"{label}-{key}", on_click=changes.read, args=arguments, disabled=done)


def _beams(model: Model, explanation: Explanation) -> None:
    noun, search = model.task.output_noun, trained(model).card.variant.search
    query_params.slider(f"Beam width: how many {noun}s it tries at once", "beam", 1, 5, search.beam)
    if len(explanation.probabilities) == 1:
        return
    allowance = ", adjusted for length" if search.length_power else ""
    st.caption(f"The highest score wins. It is the log probability{allowance}.")
    for text, probability in explanation.probabilities.items():
        score = math.log(max(probability, 1e-300)) / (len(text.split()) + 1) ** search.length_power
        show.quiet(f"{score:.2f}: {text}")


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
        struck, known = query_params.get("strike").split(","), generator_of(model.reader).attributes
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
    found = trained(model).attribution(outcome.after)
    method = "leaving it out" if trained(model).card.variant.parts else "integrated gradients"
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
        model.reader.prompt or "",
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
    "steer": Tab("Steer", _steer),
    "prompt": Tab("Prompt", _prompt, lambda model, _: "prompt" in model.options),
    "words": Tab(
        "Telling words",
        _attribution,
        lambda model, one: model.labels and model.card.family != "external" and not one.refusal,
    ),
    "figures": Tab("Figures", _figures, lambda _, one: not one.refusal),
    "save": Tab("Download", _downloads),
}


def draw(task: Task) -> None:
    bar, notices = show.row("center", key="controls"), st.container(key="notices")
    with notices:
        offered = pickers.ranked(external_models.with_ours(), task)
        pickers.missing_models(offered, query_params.get("model"))
        with bar:
            card = pickers.model(
                offered, default=task.default_model, width=280, label_visibility="collapsed"
            )
        source = inputs.pick(card.data, bar, compact=True).source
        with bar:
            gallery.offer_photos(card.data)
        try:
            encoded = session.encoded(card.data, source)
        except EncoderError as error:
            show.problem(str(error))
            if task.fallback_model in offered and card.data != offered[task.fallback_model].data:
                _offer(task.fallback_model)
            return
        model = memory_picker.chosen_model(card)
        with _streamed():
            outcome = changes.applied(model, encoded)
        for refusal in outcome.refusals:
            show.problem(refusal)
        session.note_edits(card.data)
    live.view(model, outcome.after, outcome.before)
    with st.container(key="below"):
        show.quiet(card.idea)
    tabs = {name: tab for name, tab in TABS.items() if tab.suits(model, outcome.after)}
    name, panel = query_params.tabs("tab", {name: tab.title for name, tab in tabs.items()})
    with panel, show.problems():
        tabs[name].draw(model, outcome)


def _offer(name: str) -> None:
    label = f"Use {name} instead, which knows fewer subjects"
    query_params.button(label, "fallback", *query_params.PER_ANSWER, values={"model": name})


@contextmanager
def _streamed() -> Iterator[None]:
    """A slow model's words are shown as it writes them."""
    line = st.empty()
    with streaming(lambda text: line.html(f'<div class="answer small">{escape(text)} …</div>')):
        yield
    line.empty()

"""The one shape of Photos, Reviews and Code: a row of controls, the live view, and tabs below.

The tabs hold what the live view cannot do. Only the open one is computed.
"""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from html import escape
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug import Explanation, Model, plots
from retaug.common.errors import EncoderError
from retaug.common.progress import streaming
from retaug.plots import captions
from retaug.plots.explanations import has_attention, probability_bars
from retaug.plots.labels import attribution_bars, shaded_text
from retaug.plots.live.page import stored_page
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
from retaug.ui.changes import Outcome
from retaug.ui.views import VIEWS

_SWAPS = {
    "nearest": "Nearest",
    "chosen": "Any example",
    "random": "Random",
    "none": "None",
    "typed": "My own",
}


def draw(task: Task) -> None:
    bar = show.row("center", key="controls")
    with st.container(key="notices"):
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
                _offer_fallback(task.fallback_model)
            return
        model = memory_picker.chosen_model(card)
        with _streamed():
            outcome = changes.applied(model, encoded)
        for refusal in outcome.refusals:
            show.problem(refusal)
        session.note_edits(card.data)

    live.view(model, outcome.after, outcome.before, refusals=outcome.refusals)
    with st.container(key="below"):
        show.quiet(card.idea)
    tabs = {name: tab for name, tab in _TABS.items() if tab.suits(model, outcome.after)}
    opened, panel = query_params.tabs("tab", {name: tab.title for name, tab in tabs.items()})
    with panel, show.problems():
        tabs[opened].draw(model, outcome)


def _offer_fallback(name: str) -> None:
    label = f"Use {name} instead, which knows fewer subjects"
    query_params.button(label, "fallback", *query_params.PER_ANSWER, values={"model": name})


@contextmanager
def _streamed() -> Iterator[None]:
    """Shows a slow model's words as it writes them."""
    line = st.empty()
    with streaming(lambda text: line.html(f'<div class="answer small">{escape(text)} …</div>')):
        yield
    line.empty()


# The Steer tab


def _steer(model: Model, outcome: Outcome) -> None:
    """The controls that give a model other neighbors, or force something on it."""
    reads_neighbors = outcome.before.given is not None
    with show.row():
        swap = _swap_control(model, outcome.before) if reads_neighbors else ""
        memory_picker.control(model.card.data)
    if swap == "none" and "cut" in model.options:
        st.caption("The neighbors' place is left empty. Attention can still go to this empty slot.")
    if swap == "chosen" and (query := query_params.get("find").strip()):
        usual = changes.unswapped(model, outcome.before, outcome.after)
        gallery.found(model, query, "found", partial(_read_buttons, usual, outcome))

    left, middle, right = st.columns(3, gap="large")
    with left:
        if "prefix" in model.options:
            label = f"Begin the {model.task.output_noun} with"
            query_params.text(label, "prefix", placeholder=VIEWS[model.task].prefix_hint)
        elif model.labels:
            words = changes.strikable(outcome.before)
            hint = "Words, most attended first"
            query_params.several(
                "Strike", "strike", [*words], format_func=words.get, placeholder=hint
            )
        _share_control(model)
    with middle:
        if reads_neighbors:
            query_params.slider("Neighbors to read", "read", *changes.read_range(model), ["swap"])
        if outcome.after.layers > 1:
            layers = {"all": "The mean of all"}
            layers |= {str(layer): str(layer) for layer in range(outcome.after.layers)}
            query_params.choice(st.selectbox, "Layer", "layer", [*layers], format_func=layers.get)
    with right:
        if "beam" in model.options:
            _beams(model, outcome.after)


def _swap_control(model: Model, before: Explanation) -> str:
    """Asks which neighbors the model is to read, and gives the kind that is chosen."""
    swap = query_params.choice(
        st.segmented_control, "Neighbors that it reads", "swap", [*_SWAPS], format_func=_SWAPS.get
    )
    if swap == "random":
        values = {"seed": changes.seed() + 1}
        query_params.button("Draw again", "draw", values=values, icon=":material/casino:")
    elif swap == "typed" and model.labels:
        usual = changes.typed_label(model, before)
        query_params.choice(st.selectbox, "Label", "target", model.labels, usual, width=220)
    elif swap == "typed":
        label = model.task.output_noun.capitalize()
        query_params.text(label, "target", placeholder=VIEWS[model.task].target_hint)
    elif swap == "chosen":
        gallery.search_box()
    return swap


def _read_buttons(usual: Explanation, outcome: Outcome, neighbor: Neighbor, key: str) -> None:
    """The buttons on the card of an example that a search has found."""
    given = outcome.after.given
    read_now = [read.id for read in given.neighbors] if given else []
    with show.row(gap="xsmall"):
        for label, ids in {"Add": [*read_now, neighbor.id], "Only this": [neighbor.id]}.items():
            read = partial(changes.read, ids, usual, outcome.after)
            st.button(label, f"{label}-{key}", on_click=read, disabled={*ids} == {*read_now})


def _share_control(model: Model) -> None:
    """A switch and a slider that force how much attention the neighbors get."""
    if "share" not in model.options:
        return
    share = changes.forced_share()
    is_forced = share is not None
    switch = user_state.following(
        "force", is_forced, lambda is_on: query_params.put(share=50 if is_on else "")
    )
    st.toggle("Force the attention on the neighbors", is_forced, **switch)
    if share is not None:
        st.slider(
            "Attention on the neighbors",
            0,
            100,
            share,
            format="%d%%",
            label_visibility="collapsed",
            width=260,
            **user_state.following("share", share, lambda moved: query_params.put(share=moved)),
        )


def _beams(model: Model, explanation: Explanation) -> None:
    search = trained(model).card.variant.search
    label = f"Beam width: how many {model.task.output_noun}s it tries at once"
    query_params.slider(label, "beam", 1, changes.WIDEST_BEAM, search.beam)
    if len(explanation.probabilities) == 1:
        return
    allowance = ", adjusted for length" if search.length_power else ""
    st.caption(f"The highest score wins. It is the log probability{allowance}.")
    for text, probability in explanation.probabilities.items():
        length = len(text.split()) + 1  # with its end
        score = math.log(max(probability, 1e-300)) / length**search.length_power
        show.quiet(f"{score:.2f}: {text}")


# The other tabs


def _attributes(model: Model, outcome: Outcome) -> None:
    before, after, _ = outcome
    st.caption(
        "A detector guesses which words this photo's captions would have, and the model writes "
        "from its guesses. Strike one or add one, and watch the caption."
    )
    left, right = st.columns(2, gap="medium")
    with left:
        known = generator_of(model.reader).attributes
        struck = query_params.get("strike").split(",")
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


def _prompt(model: Model, outcome: Outcome) -> None:
    st.caption(
        show.literal("{examples} stands for the neighbors. With none, its paragraph is left out.")
    )
    key = changes.prompt_key(model)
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


def _telling_words(model: Model, outcome: Outcome) -> None:
    classifier = trained(model)
    attribution = classifier.attribution(outcome.after)
    method = "leaving it out" if classifier.card.variant.parts else "integrated gradients"
    st.caption(
        f"Each word of the text is credited by {method}: green speaks for the answer, pink against "
        "it. The curves test the rankings by deleting words in their order: the sooner a curve "
        "falls, the better its ranking."
    )
    st.html(shaded_text(outcome.after, attribution))
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show.figure(attribution_bars(outcome.after, attribution), "attribution")
    with right:
        show.figure(plots.deletion_curves(attribution), "deletion")


def _figures(model: Model, outcome: Outcome) -> None:
    explanation = outcome.after
    figures = {}
    if not model.labels or has_attention(explanation):
        figures["shares"] = "Attention", plots.attention_bars(explanation)
    if explanation.given:
        bars = plots.effect_bars(model.effects(explanation))
        figures["effects"] = "What is lost without any neighbor", bars
    if explanation.word_map:
        figures["word-map"] = "Attention on the neighbors' words", plots.word_map(explanation)
    if explanation.regions is not None and not isinstance(explanation.input, str):
        words = {str(place): word for place, word in enumerate(explanation.words)}
        label = "The word whose regions are drawn"
        place = query_params.choice(
            st.selectbox, label, "word", [*words], format_func=words.get, width=260
        )
        figures["attention-map"] = "Regions", plots.attention_map(explanation, int(place))
    columns = st.columns(2, gap="medium")
    for number, (name, (title, figure)) in enumerate(figures.items()):
        with columns[number % 2]:
            st.markdown(f"**{title}**")
            show.figure(figure, name)


def _downloads(model: Model, outcome: Outcome) -> None:
    after = outcome.after

    def record() -> str:
        fields = after.to_dict()
        if not after.refusal:
            fields = model.sources(after).added_to(fields)
        return json.dumps(fields, indent=1)

    st.caption("The page's address holds this view too, but never an upload.")
    with show.row():
        page_place = st.empty()
        show.download("JSON", record, "explanation.json")
    _offline_page(outcome, page_place)


def _offline_page(outcome: Outcome, place: DeltaGenerator) -> None:
    """It is made on request, since it holds an answer for each drop."""
    hint = "One HTML file, in which neighbors can be dropped. Each drop is answered first."
    if not place.button("Make an offline page", help=hint):
        return

    def progress(done: int, total: int) -> None:
        place.progress(done / total, f"Answering drop {done + 1} of {total}", width=260)

    page = stored_page(outcome.after, outcome.before, drops=True, progress=progress)
    with place:
        show.download("Offline page", page, "explanation.html", type="primary")


class _Tab(NamedTuple):
    title: str
    draw: Callable[[Model, Outcome], None]
    suits: Callable[[Model, Explanation], object] = lambda model, answer: True


def _is_our_label(model: Model, answer: Explanation) -> bool:
    return bool(model.labels) and model.card.family != "external" and not answer.refusal


_TABS = {  # by their names in the address
    "attributes": _Tab("Attributes", _attributes, lambda _, answer: answer.attributes),
    "reviews": _Tab("Review steps", _review_steps, lambda _, answer: "reviews" in answer.attention),
    "steer": _Tab("Steer", _steer),
    "prompt": _Tab("Prompt", _prompt, lambda model, _: "prompt" in model.options),
    "words": _Tab("Telling words", _telling_words, _is_our_label),
    "figures": _Tab("Figures", _figures, lambda _, answer: not answer.refusal),
    "save": _Tab("Download", _downloads),
}

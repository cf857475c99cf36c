"""The tour's five steps, each with what to look for and a live view, and its ending."""

from collections.abc import Callable
from html import escape

import streamlit as st

from retaug import Explanation, Model, plots
from retaug.data.sets import samples
from retaug.store.cards import find_card
from retaug.studies.results import load_results
from retaug.tasks import PHOTOS
from retaug.ui import gallery, inputs, navigation, pictures, query_params, session, show
from retaug.ui.explain import captions, controls, swap
from retaug.ui.models import states


def _explained(photo: str, name: str = PHOTOS.default_model) -> tuple[Model, Explanation]:
    card = find_card(name)
    model = session.unedited(card)
    return model, model.explain(session.encoded(card.data, samples.sample(photo)), k=8)


def _retrieval(photo: str) -> None:
    st.markdown(
        "Before it writes, the model looks up the eight training photos nearest to this one, and "
        "reads the words of their captions. **Give it only one of these neighbors** and see if "
        "its own caption follows."
    )
    model, before = _explained(photo)
    after = swap.attempt(model, before, swap.requested(model, before)).after
    left, right = st.columns([1, 3], vertical_alignment="center")
    with left:
        gallery.input_card(before.input)
    with right:
        swap.before_and_after(before, after)
    pictures.offer(model.card.data)
    gallery.cards(model, after.neighbors, "tour", swap.use_button, strip=True)


def _first_level(photo: str) -> None:
    st.markdown(
        "For each word, the first level of attention weighs 49 regions of the photo and blends "
        "them into one vector. **Click a word** to light up the regions that it drew on."
    )
    left, right = st.columns([1, 2], gap="medium")
    with right:
        captions.answer(_explained(photo)[1], left.empty(), steerable=False)


def _second_level(photo: str) -> None:
    st.markdown(
        "The second level weighs that vector (blue) against the neighbors' words (orange), and "
        "the model may also copy one of them (purple). **Force the share** toward either end and "
        "see which words survive."
    )
    model, before = _explained(photo)
    after = swap.attempt(model, before, swap.requested(model, before)).after
    swap.share_control(model)
    swap.before_and_after(before, after)
    show.figure(plots.attention_bars(after), "shares")


def _share_and_effect(photo: str) -> None:
    st.markdown(
        "Orange bars do not prove that a neighbor matters. These are two older models, which read "
        "one neighbor and know only people and dogs. The right one lacks the left one's "
        "normalization. **Compare its bars with what is lost** when the neighbor is taken away, "
        "in the row below."
    )
    names = (PHOTOS.published_model, "flickr8k/icr-raw")
    for n, column in enumerate(st.columns(2, border=True)):
        model, explanation = _explained(photo, names[n])
        with column:
            st.html(f'<b>{escape(model.title)}</b> <span class="quiet">{names[n]}</span>')
            show.figure(plots.attention_bars(explanation), f"shares-{n}")
            show.figure(plots.effect_bars(model.effects(explanation)), f"effects-{n}")
    st.caption("The same over all test captions, in tenths by retrieved share:")
    controls.share_against_effect([load_results(find_card(name)) for name in names])
    label = "See the opposite fault: a classifier that was made to do nothing but copy"
    navigation.link("reviews", label, model="imdb/sar-raw", swap="typed")


def _exposure_bias(photo: str) -> None:
    st.markdown(
        "In training the model is fed a true caption (filled blue); in use it is fed its own "
        "words (open red). After the first different word the two runs part, and the model is in "
        "states that it never trained in: exposure bias. **Change the caption** and watch where."
    )
    reference = st.text_input("The caption it is fed", samples.PHOTOS[photo].caption)
    states.own_paths(find_card(PHOTOS.published_model), samples.sample(photo), reference, "paths")
    navigation.link("hidden_states", "See whether ARNet narrows this gap")


def ending() -> None:
    st.markdown(
        "You have seen a model read its neighbors' words, split its attention between those and "
        "the photo, and drift once it is fed its own words. **Upload a photo of your own**, and "
        "see which training photos it brings to mind."
    )
    if inputs.uploader(PHOTOS, "Your own photo"):
        st.switch_page(navigation.page("photos"), query_params={"sample": inputs.YOURS})
    inputs.upload_problem()
    navigation.link("photos", "Or go on with the samples")


STEPS: dict[str, Callable[[str], None]] = {
    "Retrieval": _retrieval,
    "Attention on the photo": _first_level,
    "Photo against neighbor": _second_level,
    "Share is not effect": _share_and_effect,
    "Exposure bias": _exposure_bias,
}


def turn_to(step: int, label: str, **more: object) -> None:
    if 1 <= step <= len(STEPS) + 1:
        query_params.button(
            label, f"to-{step}", *query_params.PER_ANSWER, values={"step": step}, **more
        )

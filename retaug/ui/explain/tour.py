"""The example on Start, and the tour's five steps, each with what to try and a live view."""

from collections.abc import Callable
from typing import Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug.data.sets import samples
from retaug.files import digest
from retaug.model import Model
from retaug.store.cards import find_card
from retaug.tasks import PHOTOS
from retaug.tasks.inputs import Encoded
from retaug.ui import (
    changes,
    inputs,
    live,
    navigation,
    pictures,
    query_params,
    session,
    show,
    user_state,
)
from retaug.ui.explain import steering
from retaug.ui.models import states

_OLDER = {
    PHOTOS.published_model: ("The paper's model", "Photo and neighbor are brought to one scale."),
    "flickr8k/icr-raw": ("The same, not normalized", "It leaves that step out."),
}


def opening(bar: DeltaGenerator) -> None:
    """Of Start."""
    with show.problems():
        model = _example(PHOTOS.samples[0])
        with bar:
            pictures.offer(model.card.data)


def _example(photo: str, spotlight: Literal["attention", "measured"] | None = None) -> Model:
    model, encoded = _loaded(PHOTOS.default_model, photo)
    before, after, refusals = changes.applied(model, encoded)
    live.view(model, after, before, spotlight=spotlight)
    for refusal in refusals:
        show.problem(refusal)
    return model


def _loaded(name: str, photo: str) -> tuple[Model, Encoded]:
    card = find_card(name)
    return session.unedited(card), session.encoded(card.data, samples.sample(photo))


def _neighbors(photo: str) -> None:
    st.markdown(
        "Before it writes, the model looks up the training examples most like this photo, its "
        "neighbors, and reads their words. **Click cards on the right to drop them**, until the "
        "caption changes."
    )
    _example(photo)


def _attention(photo: str) -> None:
    st.markdown(
        "For each word, attention weighs the photo's regions, and then the photo (blue) against "
        "the neighbors (orange). That is the upper bar. **Point at a word** to see its regions."
    )
    steering.share_control(_example(photo, "attention"))


def _sources(photo: str) -> None:
    st.markdown(
        "The lower bar is measured, by asking the model again with every choice of its sources. "
        "Neighbors that agree share the credit. **Point at a noun, and drop all that hold it.**"
    )
    _example(photo, "measured")


def _attention_is_not_cause(photo: str) -> None:
    st.markdown(
        "Two older models, which read one neighbor and know only people and dogs. **Compare the "
        "orange in each word's two bars.** Where only the upper bar has it, the model looked at "
        "its neighbor and took nothing from it."
    )
    entries = []
    for name, (title, note) in _OLDER.items():
        model, encoded = _loaded(name, photo)
        entries.append(live.Entry(title, note, model, model.explain(encoded)))
    live.comparison(entries)
    navigation.link("results", "See how well attention predicts the sources over many photos")
    label = "See the opposite fault: a classifier that was made to do nothing but copy"
    navigation.link("reviews", label, model="imdb/sar-raw", swap="typed")


def _exposure_bias(photo: str) -> None:
    st.markdown(
        "In training the model is fed a true caption (filled blue); in use it is fed its own "
        "words (open red). After the first different word the two runs part, and the model is in "
        "states that it never trained in: exposure bias. **Change the caption** and watch where."
    )
    key = f"reference-{digest(samples.sample(photo))}"
    reference = user_state.text("The caption it is fed", key, samples.PHOTOS[photo].caption)
    states.own_paths(find_card(PHOTOS.published_model), samples.sample(photo), reference, "paths")
    navigation.link("hidden_states", "See whether ARNet narrows this gap")


def ending() -> None:
    st.markdown(
        "You have seen where a model looks, what really causes its words, and how it drifts once "
        "it is fed its own. **Upload a photo of your own**, and see which training examples it "
        "brings to mind."
    )
    if inputs.uploader(PHOTOS, "Your own photo"):
        st.switch_page(navigation.page("photos"), query_params={"sample": inputs.YOURS})
    inputs.upload_problem()
    navigation.link("photos", "Or go on with the samples")


STEPS: dict[str, Callable[[str], None]] = {
    "Neighbors": _neighbors,
    "Attention": _attention,
    "Measured sources": _sources,
    "Attention is not cause": _attention_is_not_cause,
    "Exposure bias": _exposure_bias,
}


def turn_to(step: int, label: str, **more: object) -> None:
    """The button keeps its key from step to step, and so the keyboard's focus."""
    if 1 <= step <= len(STEPS) + 1:
        query_params.button(label, label, *query_params.PER_ANSWER, values={"step": step}, **more)

"""The tour's five steps, each with what to try and a live view."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import streamlit as st

from retaug.common.files import digest
from retaug.data.sets import samples
from retaug.model import Model
from retaug.store.cards import find_card
from retaug.tasks import PHOTOS
from retaug.tasks.task import Encoded
from retaug.ui import (
    changes,
    explaining,
    inputs,
    live,
    navigation,
    query_params,
    session,
    show,
    state_paths,
    user_state,
)

_OLDER = {
    PHOTOS.published_model: ("The paper's model", "Photo and neighbor are brought to one scale."),
    "flickr8k/icr-raw": ("The same, not normalized", "Photo and neighbor keep their own scales."),
}


class Step(NamedTuple):
    title: str
    text: str  # what to look for, and to try
    draw: Callable[[str], object]  # given a sample's name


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


def _attention(photo: str) -> None:
    explaining.share_control(_example(photo, "attention"))


def _older_models(photo: str) -> None:
    entries = []
    for name, (title, note) in _OLDER.items():
        model, encoded = _loaded(name, photo)
        entries.append(live.Entry(title, note, model, model.explain(encoded)))
    live.comparison(entries)
    navigation.link("results", "See how well attention predicts the sources", view="attention")
    label = "See the opposite fault: a classifier that was made to do nothing but copy"
    navigation.link("reviews", label, model="imdb/sar-raw", swap="typed")


def _exposure_bias(photo: str) -> None:
    key = f"reference-{digest(samples.sample(photo))}"
    reference = user_state.text("The caption it is fed", key, samples.PHOTOS[photo].caption)
    state_paths.own_paths(
        find_card(PHOTOS.published_model), samples.sample(photo), reference, "paths"
    )
    navigation.link("hidden_states", "See whether ARNet narrows this gap")


def ending() -> None:
    st.markdown(
        "You have seen where a model looks, what really causes its words, and how it drifts once "
        "it is fed its own. **Upload a photo of your own**, and see which training examples it "
        "brings to mind."
    )
    if inputs.uploader(find_card(PHOTOS.default_model).data, "Your own photo"):
        st.switch_page(navigation.page("photos"), query_params={"sample": inputs.YOURS})
    inputs.upload_problem()
    navigation.link("photos", "Or go on with the samples")


STEPS = [
    Step(
        "Neighbors",
        "Before it writes, the model looks up the training examples most like this photo, its "
        "neighbors, and reads their words. **Click the neighbors' cards to drop them**, until the "
        "caption changes.",
        _example,
    ),
    Step(
        "Attention",
        "For each word, attention weighs the photo's regions, and then the photo (blue) against "
        "the neighbors (orange). That is the upper bar. **Point at a word** to see its regions.",
        _attention,
    ),
    Step(
        "Measured sources",
        "The lower bar is measured by asking the model again, with every choice of its sources. "
        "Neighbors that agree share the credit. **Point at a noun, and drop those that have it.**",
        partial(_example, spotlight="measured"),
    ),
    Step(
        "Attention is not cause",
        "Two older models, which read one neighbor and know only people and dogs. **Compare the "
        "orange in a word's two bars.** If only the upper one has it, the model looked at its "
        "neighbor and took nothing from it.",
        _older_models,
    ),
    Step(
        "Exposure bias",
        "In training a model is fed a true caption (filled blue), and in use its own words (open "
        "red). After the first different word it is in states that it never trained in. **Change "
        "the caption**, and watch where the runs part.",
        _exposure_bias,
    ),
]


def turn_to(step: int, label: str, **more: object) -> None:
    """The button keeps its key from step to step, and so the keyboard's focus."""
    if 1 <= step <= len(STEPS) + 1:
        query_params.button(label, label, *query_params.PER_ANSWER, values={"step": step}, **more)

"""The tour: how to measure what a word came from, which the papers' diagrams do not teach."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import streamlit as st

from retaug import Model
from retaug.data.sets import samples
from retaug.store.cards import find_card
from retaug.tasks import PHOTOS
from retaug.tasks.task import Encoded
from retaug.ui import changes, live, navigation, query_params, session, show

_PAPERS_MODELS = {
    PHOTOS.published_model: ("The paper's model", "Photo and neighbor are brought to one scale."),
    "flickr8k/icr-raw": ("The same, not normalized", "Photo and neighbor keep their own scales."),
}


class Step(NamedTuple):
    title: str
    text: str  # what to look for, and to try
    draw: Callable[[str], None]  # given a sample's name
    sample: str = PHOTOS.samples[0]


def draw() -> None:
    number = query_params.integer("step", 1, len(STEPS), 1)
    step = STEPS[number - 1]
    lead = f":gray[Step {number} of {len(STEPS)}. Every view runs the real model.]"
    navigation.enter(step.title, lead)
    with show.row("center", key="controls"):
        _turn_to(number - 1, "Back")
        _turn_to(number + 1, "Next", type="primary")
        st.container(key="step").markdown(step.text)
        photo = query_params.choice(
            st.selectbox,
            "Photo",
            "sample",
            list(samples.PHOTOS),
            step.sample,
            drops=query_params.PER_ANSWER,
            format_func=str.capitalize,
            label_visibility="collapsed",
            width=160,
        )
    with show.problems():
        step.draw(photo)


def _turn_to(number: int, label: str, **more: object) -> None:
    """A button to another step. It keeps its key from step to step, and so the keyboard's focus."""
    if 1 <= number <= len(STEPS):
        dropped = (*query_params.PER_ANSWER, "sample")
        query_params.button(label, label, *dropped, values={"step": number}, **more)


def _example(photo: str, spotlight: Literal["measured"] | None = None) -> None:
    model, encoded = _loaded(PHOTOS.default_model, photo)
    before, after, refusals = changes.applied(model, encoded)
    live.view(model, after, before, spotlight=spotlight)
    for refusal in refusals:
        show.problem(refusal)


def _papers_models(photo: str) -> None:
    entries = []
    for name, (title, note) in _PAPERS_MODELS.items():
        model, encoded = _loaded(name, photo)
        entries.append(live.Entry(title, note, model, model.explain(encoded)))
    live.comparison(entries)
    with show.row():
        navigation.link("photos", "**Try a photo of your own**")
        navigation.link("papers", "See how the paper's model works", paper="retrieval")
        navigation.link("results", "See how well attention predicts the sources", view="attention")
        label = "See a classifier that does nothing but copy"
        navigation.link("reviews", label, model="imdb/sar-raw", swap="typed")


def _loaded(name: str, photo: str) -> tuple[Model, Encoded]:
    card = find_card(name)
    return session.unedited(card), session.encoded(card.data, samples.sample(photo))


STEPS = [
    Step(
        "What a word owes to each source",
        "The model reads the photo (blue) and the words of similar training examples, its "
        "neighbors (orange). The lower bar is what each adds, measured by asking again without it. "
        "**Point at a word.** The line above the photo says what its blue regions mean.",
        partial(_example, spotlight="measured"),
    ),
    Step(
        "Take the neighbors away",
        "**Click a card to drop that neighbor.** Most change little, since neighbors that agree "
        "stand in for each other. Then **point at a noun, and drop all that have it.** If the "
        "word stays, the model has it from the photo.",
        _example,
    ),
    Step(
        "Attention is not cause",
        "The retrieval paper's model reads one neighbor, and knows only people and dogs. **Compare "
        "the orange in a word's two bars.** If only the upper one has it, the model looked at its "
        "neighbor and took nothing from it.",
        _papers_models,
        samples.NARROW["flickr8k"].sample,
    ),
]

"""The Digits page: one digit, and each model's belief as far as it has been read."""

from collections.abc import Sequence
from html import escape

import numpy as np
import streamlit as st
from numpy.typing import NDArray
from PIL import Image

from retaug import Explanation
from retaug.data.formats.digits import ORDER, PIXELS, SIDE
from retaug.plots.labels import belief_map, movement_curves, state_path
from retaug.plots.style import category, data_uri
from retaug.tasks import DIGITS
from retaug.ui import inputs, navigation, pickers, query_params, session, show

_SHOWN_AT_FIRST = 5  # models
_UNREAD = (22, 92, 88)  # a dark green


def draw() -> None:
    offered = pickers.cards(DIGITS)
    bar = show.row()
    with bar:
        cards = pickers.several_models(offered, list(offered)[:_SHOWN_AT_FIRST], width=620)
    pickers.missing_models(offered, *query_params.get("models").split(",")[: pickers.MOST_COMPARED])
    if not cards:
        show.notice("Choose at least one variant.")
        return
    collection = cards[0].data
    encoded = session.encoded(collection, inputs.pick(collection, bar).source)
    explanations = [session.unedited(card).explain(encoded) for card in cards]
    _reading([card.variant.title for card in cards], explanations)
    navigation.link("results", "Their accuracy on all test digits", dataset=collection.name)


@st.fragment  # scrubbing redraws this part alone
def _reading(titles: Sequence[str], explanations: Sequence[Explanation]) -> None:
    left, right = st.columns(2, gap="medium", vertical_alignment="center")
    with right:
        step = query_params.slider("Pixels read", "step", 1, PIXELS, PIXELS)
        st.caption("Drag to scrub. Green pixels are still to come.")
    with left:
        _pictures(np.asarray(explanations[0].input).ravel(), step)

    show.section(
        "How each belief forms",
        "Above, each digit's probability had the model stopped at that step. Below, the path of "
        "its hidden state in a PCA of its own, faint as it is and bold smoothed.",
    )
    for number, column in enumerate(st.columns(len(explanations))):
        with column.container(border=True):
            _belief(titles[number], explanations[number], step, number)

    show.section(
        "How far the state moves each step",
        "The distance between one hidden state and the next, averaged over 25 steps.",
    )
    show.figure(movement_curves(explanations, step), "movement")


def _belief(title: str, explanation: Explanation, step: int, number: int) -> None:
    assert explanation.beliefs is not None
    belief = explanation.beliefs[step - 1]
    st.html(
        f'<b>{escape(title)}</b> <span class="quiet">{escape(explanation.model)}</span>'
        f'<div class="answer">{belief.argmax()} '
        f'<span class="quiet">with probability {belief.max():.1%}</span></div>'
    )
    show.figure(belief_map(explanation.beliefs, step), f"beliefs-{number}")
    show.figure(state_path(explanation.hidden, step, category(number)), f"path-{number}")


def _pictures(pixels: NDArray[np.uint8], step: int) -> None:
    whole = np.repeat(pixels[:, None], 3, axis=1)  # (pixels, colors)
    so_far = whole.copy()
    so_far[ORDER[step:]] = _UNREAD
    shown = {"The digit": whole, "Permuted, as read": so_far[ORDER], "Read so far": so_far}
    figures = ""
    for title, colors in shown.items():
        picture = data_uri(Image.fromarray(colors.reshape(SIDE, SIDE, 3)), "PNG")
        figures += f'<div><img alt="{title}" src="{picture}"><div class="quiet">{title}</div></div>'
    st.html(f'<div class="pixels">{figures}</div>')

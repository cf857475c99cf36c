"""Views of one digit, as far as it has been read."""

from collections.abc import Sequence
from html import escape

import numpy as np
import streamlit as st
from numpy.typing import NDArray
from PIL import Image

from retaug import Explanation
from retaug.data.formats.digits import ORDER, PIXELS, SIDE
from retaug.plots import labels as drawings
from retaug.plots.style import category, data_uri
from retaug.ui import query_params, show

_UNREAD = (22, 92, 88)


@st.fragment  # scrubbing redraws this part alone
def reading(explanation: Sequence[tuple[str, Explanation]]) -> None:
    """`explanation` has each variant's title, and its explanation of one digit."""
    left, right = st.columns(2, gap="medium", vertical_alignment="center")
    with right:
        step = query_params.slider("Pixels read", "step", 1, PIXELS, PIXELS)
        st.caption("Drag to scrub. Green pixels are still to come.")
    with left:
        _pictures(np.asarray(explanation[0][1].input).ravel(), step)

    show.section(
        "How each belief forms",
        "Above, each digit's probability had the model stopped at that step. Below, the path of "
        "its hidden state in a PCA of its own, faint as it is and bold smoothed.",
    )
    for n, (column, (title, one)) in enumerate(
        zip(st.columns(len(explanation)), explanation, strict=True)
    ):
        assert one.beliefs is not None
        now = one.beliefs[step - 1]
        with column.container(border=True):
            st.html(
                f'<b>{escape(title)}</b> <span class="quiet">{escape(one.model)}</span>'
                f'<div class="answer">{now.argmax()}, {now.max():.1%}</div>'
            )
            show.figure(drawings.belief_map(one.beliefs, step), f"beliefs-{n}")
            show.figure(drawings.state_path(one.hidden, step, category(n)), f"path-{n}")

    show.section(
        "How far the state moves each step",
        "The distance between one hidden state and the next, averaged over 25 steps.",
    )
    show.figure(drawings.movement_curves([one for _, one in explanation], step), "movement")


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

"""The tabs of a pretrained or wrapped model: attention beside effect, and the prompt."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

import streamlit as st

from retaug import Model
from retaug.analysis.effects import left_out
from retaug.plots.prompts import effect_grid, share_grid
from retaug.plots.style import clipped
from retaug.progress import streaming
from retaug.readers.transformer.prompts import MAX_PROMPT
from retaug.ui import query_params, show, user_state
from retaug.ui.explain.swap import Change, Outcome

_POOLING = (
    "A word's attention is the mean over its tokens and over all heads, summed over each part's "
    "tokens. Transformers park much of it on the prompt's first token, whatever that is. This "
    "sink is shown apart, and counts for no other part."
)


@contextmanager
def streamed() -> Iterator[None]:
    line = st.empty()
    with streaming(lambda text: line.html(f'<div class="answer small">{escape(text)} …</div>')):
        yield
    line.empty()


def options(model: Model) -> Change:
    """An edited prompt lies on the desk, like all that a visitor types."""
    prompt = user_state.mine().get(f"prompt-{model.name}", model.prompt)
    return {} if prompt == model.prompt else {"prompt": prompt}


def shares(model: Model, result: Outcome) -> None:
    explanation = result.after
    if "examples" in explanation.attention:
        show.section(
            "Where each word's attention went", _POOLING if model.prompt else "As it says."
        )
        if explanation.layers > 1:
            layers = {"all": "The mean of all"} | {
                str(n): str(n) for n in range(explanation.layers)
            }
            query_params.choice(
                st.selectbox, "Layer", "layer", list(layers), format_func=layers.get, width=200
            )
        show.figure(share_grid(explanation), "prompt-shares")
    else:
        show.notice("This model gives no attention, so only the effects can be shown.")
    if not explanation.context.targets:
        return
    show.section(
        "What each example really did",
        "How far each word's probability drops without that one example. Pink is a rise.",
    )
    show.figure(effect_grid(explanation, left_out(explanation)), "prompt-effects")
    for n, (text, target) in enumerate(explanation.context.targets, 1):
        show.quiet(f"Example {n}: {target}{f': {clipped(text, 120)}' * bool(text)}")


def prompt(model: Model, result: Outcome) -> None:
    if model.prompt is None:
        show.notice("This model has no prompt.")
        return
    show.section(
        "The prompt",
        show.literal("{examples}")
        + " stands for the neighbors. With none, its paragraph is left out.",
    )
    key = f"prompt-{model.name}"
    st.text_area(
        "Prompt",
        height=150,
        max_chars=MAX_PROMPT,
        label_visibility="collapsed",
        **user_state.bound(key, model.prompt),
    )
    with show.row():
        st.button("Ask with this prompt", type="primary")  # something to turn to
        st.button("Back to the usual one", on_click=user_state.mine().pop, args=(key, None))

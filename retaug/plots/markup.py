"""Small pieces of HTML, for the pages and for exports. Every text that goes in is escaped."""

import base64
import io
from collections.abc import Sequence
from difflib import SequenceMatcher
from html import escape

from PIL import Image

from retaug.explanation import Explanation
from retaug.plots.style import ACCENT, AGAINST, FOR, INPUT, RETRIEVED, clipped, faded

_UNREAD_SHOWN = 20_000  # characters


def shrunk(photo: Image.Image, side: int) -> Image.Image:
    copy = photo.copy()
    copy.thumbnail((side, side))
    return copy


def data_uri(photo: Image.Image, form: str = "JPEG") -> str:
    photo.save(saved := io.BytesIO(), form, quality=85)
    return f"data:image/{form.lower()};base64,{base64.b64encode(saved.getvalue()).decode()}"


def differences(text: str, other: str) -> str:
    """`text`, with the words marked that `other` does not have in that place."""
    words, first = text.split(), text <= other
    one, two = sorted((text, other))  # so that both sides align alike
    same = SequenceMatcher(None, one.split(), two.split(), autojunk=False).get_matching_blocks()
    kept = {(block.a if first else block.b) + n for block in same for n in range(block.size)}
    style = f"background:{faded(ACCENT, 0.3)};color:inherit;border-radius:4px;padding:0 2px"
    return " ".join(
        escape(word) if n in kept else f'<mark style="{style}">{escape(word)}</mark>'
        for n, word in enumerate(words)
    )


def retrieved_name(explanation: Explanation) -> str:
    empty = explanation.given is not None and explanation.given.kind == "none"
    return "Empty slot" if empty else f"Retrieved {explanation.task.output_noun}"


def before_and_after(before: Explanation, after: Explanation) -> str:
    def side(title: str, explanation: Explanation, other: Explanation) -> str:
        facts = (
            [f"{explanation.probabilities[explanation.output]:.1%}"]
            if not explanation.task.writes
            else []
        )
        if explanation.given and explanation.given.target:
            mixed = len({neighbor.label for neighbor in explanation.given.neighbors}) > 1
            facts.append(f"given {'mostly ' * mixed}“{explanation.given.target}”")
        if explanation.retrieved_share is not None:
            name = retrieved_name(explanation).lower()
            facts.append(f"{name}: {explanation.retrieved_share:.0%} of attention")
        return (
            f'<div><div class="quiet">{escape(" · ".join([title, *facts]))}</div>'
            f'<div class="answer small">{differences(explanation.output, other.output)}</div></div>'
        )

    title = "After" if after.output != before.output else "After: the same answer"
    return f'<div class="pair">{side("Before", before, after)}{side(title, after, before)}</div>'


def share_bar(explanation: Explanation) -> str:
    retrieved, name = explanation.retrieved_share or 0, retrieved_name(explanation)
    return (
        '<div style="display:flex;justify-content:space-between;gap:1em;font-size:.875em">'
        f"<span>Attention on the text {1 - retrieved:.0%}</span>"
        f"<span>{name} {retrieved:.0%}</span></div>"
        '<div style="display:flex;height:14px;border-radius:4px;overflow:hidden">'
        f'<div style="flex:1;background:{INPUT}"></div>'
        f'<div style="width:{retrieved:.2%};background:{RETRIEVED}"></div></div>'
    )


def shaded_text(explanation: Explanation, scores: Sequence[float | None] | None = None) -> str:
    """The text as typed, shaded by attention, or by signed scores. What was not read is gray."""
    text = str(explanation.input)
    values = [token.attention for token in explanation.tokens] if scores is None else scores
    if scores is None and not len(explanation.hidden):  # no LSTM, so no attention
        values = [0] * len(values)
    top = max((abs(value) for value in values if value), default=1)
    parts, written, skipped = [], 0, False
    for token, value in zip(explanation.tokens, values, strict=True):
        if value is None or token.span is None:
            skipped = True
            continue
        start, end = token.span
        color = INPUT if scores is None else FOR if value > 0 else AGAINST
        parts.append(unread(text[written:start]) if skipped else escape(text[written:start]))
        parts.append(
            f'<span title="{value:.3f}" style="border-radius:3px;background:'
            f'{faded(color, 0.7 * (abs(value) / top) ** 0.75)}">{escape(text[start:end])}</span>'
        )
        written, skipped = end, False
    parts.append(unread(text[written:]) if skipped else escape(text[written:]))
    style = "white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.7"
    return f'<div class="shaded" dir="auto" style="{style}">{"".join(parts)}</div>'


def unread(text: str) -> str:
    shown = escape(clipped(text, _UNREAD_SHOWN))
    return (
        '<details style="opacity:.6;margin:.4em 0"><summary style="cursor:pointer">'
        f"The model does not read this part</summary>{shown}</details>"
    )

"""Java as HTML: colored as an editor would, and lit where the model looked."""

from html import escape
from itertools import groupby

import numpy as np
from pygments.lexers.jvm import JavaLexer
from pygments.token import Comment, Keyword, Literal

from retaug.explanation import Explanation
from retaug.plots.markup import unread
from retaug.plots.style import CATEGORIES, FOR, INPUT, faded

_STYLES = {
    Comment: "opacity:.55;font-style:italic;",
    Keyword: f"color:{CATEGORIES[2]};font-weight:600;",
    Literal: f"color:{FOR};",
}
_LONGEST_GAP = 240  # characters; a longer comment is folded away


def shaded_code(explanation: Explanation, word: int | None = None) -> str:
    """For the written word at this position, or for all of them on average."""
    text, spans = str(explanation.input), [token.span for token in explanation.source if token.span]
    weights = np.zeros(len(spans))
    if explanation.regions is not None:
        weights = explanation.regions.mean(0) if word is None else explanation.regions[word]
    read = text[: spans[-1][1]]
    styles = [""] * len(read)
    for start, kind, part in JavaLexer().get_tokens_unprocessed(read):
        style = next((style for family, style in _STYLES.items() if kind in family), "")
        styles[start : start + len(part)] = [style] * len(part)

    def colored(start: int, end: int) -> str:
        runs = groupby(range(start, end), styles.__getitem__)
        pieces = ((style, escape("".join(read[n] for n in run))) for style, run in runs)
        return "".join(f'<span style="{s}">{piece}</span>' if s else piece for s, piece in pieces)

    parts, written, top = [], 0, max(weights.max(), 1e-9)
    for (start, end), weight in zip(spans, weights.tolist(), strict=True):
        folded = start - written > _LONGEST_GAP
        parts.append(unread(read[written:start]) if folded else colored(written, start))
        light = f"border-radius:3px;background:{faded(INPUT, 0.5 * (weight / top) ** 0.75)}"
        parts.append(f'<span title="{weight:.1%}" style="{light}">{colored(start, end)}</span>')
        written = end
    if rest := text[written:].strip():
        parts.append(unread(rest))
    style = "white-space:pre-wrap;overflow-wrap:anywhere;font:.82rem/1.5 ui-monospace,monospace"
    return f'<div class="shaded code" style="{style}">{"".join(parts)}</div>'

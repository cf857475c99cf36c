"""An input that is text, cut into the pieces that the view shades, colors or folds away."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NotRequired, TypedDict

from pygments.lexers.jvm import JavaLexer
from pygments.token import Comment, Keyword, Literal

from retaug.explanation import Explanation
from retaug.plots.style import clipped
from retaug.readers.base import Token
from retaug.tasks import CODE

_SYNTAX = {Comment: "comment", Keyword: "keyword", Literal: "literal"}
_LONGEST_GAP = 240  # characters between two tokens; a longer comment is folded away
_MOST_TOKENS, _MOST_FOLDED = 2000, 20_000


class Piece(TypedDict):
    text: str
    token: NotRequired[int]  # its place among `input_tokens`
    syntax: NotRequired[str]
    folded: NotRequired[str]  # why


def input_tokens(explanation: Explanation) -> Sequence[Token]:
    return explanation.source if explanation.task.writes else explanation.tokens


def pieces(explanation: Explanation) -> list[Piece]:
    text, tokens = str(explanation.input), input_tokens(explanation)
    if not tokens:
        return [{"text": clipped(text, _MOST_FOLDED)}]
    weighed = any(token.attention is not None for token in tokens)
    read = [
        (place, token.span)
        for place, token in enumerate(tokens)
        if token.span and not token.unread and not (weighed and token.attention is None)
    ]
    shown = read[:_MOST_TOKENS]
    is_code = explanation.task is CODE
    syntax = _syntax(text[: shown[-1][1][1]]) if is_code and shown else {}

    def between(start: int, end: int, skipped: int, cut: bool = False) -> Iterator[Piece]:
        if skipped or cut or end - start > _LONGEST_GAP:
            why = (
                f"{skipped:,} word{'s' if skipped > 1 else ''} not read" if skipped else "Not read"
            )
            yield {"text": clipped(text[start:end], _MOST_FOLDED), "folded": why}
            return
        for kind, run in groupby(range(start, end), lambda n: syntax.get(n, "")):
            yield {"text": "".join(text[n] for n in run), "syntax": kind}

    found, written, expected = list[Piece](), 0, 0
    for place, (start, end) in shown:
        found += between(written, start, place - expected)
        found.append({"text": text[start:end], "token": place, "syntax": syntax.get(start, "")})
        written, expected = end, place + 1
    if len(shown) < len(read):
        return [*found, {"text": clipped(text[written:], _MOST_FOLDED), "folded": "The rest"}]
    cut = is_code and any(map(str.isalnum, text[written:]))  # code's tokens end where reading did
    return [*found, *between(written, len(text), len(tokens) - expected, cut)]


def _syntax(code: str) -> dict[int, str]:
    """By character."""
    return {
        start + offset: name
        for start, kind, part in JavaLexer().get_tokens_unprocessed(code)
        for family, name in _SYNTAX.items()
        if kind in family
        for offset in range(len(part))
    }

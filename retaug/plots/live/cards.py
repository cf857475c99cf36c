"""The texts in the live view: an input that is text, cut into pieces, and the neighbors' cards."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, groupby
from typing import Any, NotRequired, TypedDict

from pygments.lexers.jvm import JavaLexer
from pygments.token import Comment, Keyword, Literal

from retaug.data.text import FUNCTION_WORDS, tokenize
from retaug.explanation import Explanation
from retaug.plots.shares import numbered
from retaug.plots.style import clipped
from retaug.questions.verdicts import SentenceEffect
from retaug.readers.base import Token
from retaug.retrieval.catalog import Content
from retaug.tasks import CODE

# An input that is text

_SYNTAX = {Comment: "comment", Keyword: "keyword", Literal: "literal"}
_LONGEST_GAP = 240  # characters between two tokens; a longer comment is folded away
_MOST_TOKENS = 2000
_MOST_FOLDED = 20_000  # characters


class Piece(TypedDict):
    """A stretch of the input that the view shades, colors or folds away."""

    text: str
    token: NotRequired[int]  # its place among `input_tokens`
    syntax: NotRequired[str]
    folded: NotRequired[str]  # why


def input_tokens(explanation: Explanation) -> Sequence[Token]:
    return explanation.tokens if explanation.reader.labels else explanation.source


def pieces(explanation: Explanation) -> list[Piece]:
    """The input's text: each token that was read, and what lies between them."""
    text = str(explanation.input)
    tokens = input_tokens(explanation)
    if not tokens:
        return [{"text": clipped(text, _MOST_FOLDED)}]
    read = _read_spans(tokens)
    shown = read[:_MOST_TOKENS]
    is_code = explanation.task is CODE
    syntax = _syntax(text[: shown[-1][1][1]]) if is_code and shown else {}

    def between(start: int, end: int, skipped: int, is_cut: bool = False) -> Iterator[Piece]:
        if skipped or is_cut or end - start > _LONGEST_GAP:
            count = f"{skipped:,} word{'s' if skipped > 1 else ''}"
            why = f"{count} not read" if skipped else "Not read"
            yield {"text": clipped(text[start:end], _MOST_FOLDED), "folded": why}
            return
        for kind, run in groupby(range(start, end), lambda n: syntax.get(n, "")):
            yield {"text": "".join(text[n] for n in run), "syntax": kind}

    result: list[Piece] = []
    next_character = 0
    next_token = 0
    for place, (start, end) in shown:
        result += between(next_character, start, place - next_token)
        result.append({"text": text[start:end], "token": place, "syntax": syntax.get(start, "")})
        next_character = end
        next_token = place + 1
    rest = text[next_character:]
    if len(shown) < len(read):
        return [*result, {"text": clipped(rest, _MOST_FOLDED), "folded": "The rest"}]
    is_cut = is_code and any(map(str.isalnum, rest))  # code's tokens end where reading did
    return [*result, *between(next_character, len(text), len(tokens) - next_token, is_cut)]


def _read_spans(tokens: Sequence[Token]) -> list[tuple[int, tuple[int, int]]]:
    """The place and the span of each token that the model read."""
    has_attention = any(token.attention is not None for token in tokens)
    return [
        (place, token.span)
        for place, token in enumerate(tokens)
        if token.span and not token.unread and not (has_attention and token.attention is None)
    ]


def _syntax(code: str) -> dict[int, str]:
    """The kind of syntax at each character that has a color."""
    return {
        start + offset: name
        for start, kind, part in JavaLexer().get_tokens_unprocessed(code)
        for family, name in _SYNTAX.items()
        if kind in family
        for offset in range(len(part))
    }


# The neighbors

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_LONGEST_TEXT = 6000  # characters
_SHORTEST_EXCERPT = 30


def cards(
    explanation: Explanation,
    before: Explanation | None,
    photos: Mapping[str, str],
    sentences: Mapping[str, Sequence[SentenceEffect]],
) -> list[dict[str, Any]]:
    """A card for each neighbor. Those that the user brought in come first.

    The others keep the number and the place that they had `before`, so that none moves when it is
    dropped.
    """
    usual = (
        before
        if before and before.encoded.content_id == explanation.encoded.content_id
        else explanation
    )
    nearest = numbered(usual)
    listed = numbered(usual, explanation)
    ids = sorted(listed, key=lambda name: (name in nearest, name not in usual.context.ids))
    read = explanation.context.ids
    weights = _word_weights(explanation)
    result = [
        _typed_card(text, place, explanation)
        for place, text in zip(range(len(read)), cycle(_typed_targets(explanation)))
    ]
    for content in explanation.reader.entries(explanation.memory, ids):
        number, neighbor = listed[content.id]
        result.append(
            {
                "id": content.id,
                "number": number,
                "place": read.index(content.id) if content.id in read else None,
                "usual": content.id in usual.context.ids,
                "distance": neighbor.distance,
                "label": neighbor.label,
                "photo": photos.get(content.id),
                "sentences": [
                    {"text": (content.text or "")[slice(*span)], "values": [*map(float, values)]}
                    for span, values in sentences.get(content.id, ())
                ],
                **wording(content, weights, explanation.words),
            }
        )
    return result


def set_aside_card(caption: str) -> dict[str, Any]:
    """The card of a caption that the user typed, and that is not read now."""
    said = wording(Content("", captions=(caption,)))
    return said | {"title": "Your own", "place": None, "usual": True, "sentences": []}


def wording(
    content: Content, weights: Mapping[str, float] = {}, answer: Sequence[str] = ()
) -> dict[str, Any]:
    """What a card says of an example.

    The excerpt of a text is the sentence whose words have the most `weights`. Keywords that are in
    the `answer` come first.
    """
    captions = [re.sub(r" ([.,])", r"\1", caption) for caption in content.captions]
    by_model = bool(content.description) and captions in ([], [content.description])
    text = clipped(content.text or "", _LONGEST_TEXT)
    texts = captions or [content.description or text]
    words = tokenize(texts[0], "caption")
    keywords = [] if [*content.keywords] == words else content.keywords
    chips = [word for word in dict.fromkeys(keywords) if word not in FUNCTION_WORDS]
    return {
        "title": content.name or (content.origin if text and not content.label else ""),
        "excerpt": _excerpt(text, weights) if texts == [text] else texts[0],
        "texts": texts,
        "by_model": by_model,
        "chips": sorted(chips, key=lambda word: word not in answer),
        "holds": sorted({*(content.keywords or words)} & {*map(bare, answer)}),
    }


def bare(word: str) -> str:
    """A word as a keyword has it, without a transformer's capitals and punctuation."""
    return next(iter(tokenize(word, "caption")), word)


def without_headings(text: str) -> str:
    """A passage without its first line, if that lists its headings, which others share."""
    return re.sub(r"\A.*:\n(?=\S)", "", text)


def _excerpt(text: str, weights: Mapping[str, float]) -> str:
    def merit(sentence: str) -> tuple[bool, float]:
        words = {*tokenize(sentence, "review")} - FUNCTION_WORDS
        weight = sum(weights.get(word, 0) for word in words if word[0].isalnum())
        return len(sentence) >= _SHORTEST_EXCERPT, weight / (1 + len(sentence) / 100)

    return max(_SENTENCE_END.split(without_headings(text)), key=merit)


def _word_weights(explanation: Explanation) -> Mapping[str, float]:
    """The attention on each word of the input; without any, long words count most."""
    weights = defaultdict[str, float](float)
    for token in input_tokens(explanation):
        weights[token.text] += token.attention or 0
    if any(weights.values()):
        return weights
    return {word: len(word) for word in (*weights, *map(bare, explanation.words))}


def _typed_targets(explanation: Explanation) -> list[str]:
    given = explanation.given
    return str(given.target).split(" | ") if given and given.kind == "typed" else []


def _typed_card(target: str, place: int, explanation: Explanation) -> dict[str, Any]:
    """The card of a label or a caption that the user typed in place of a neighbor's."""
    label = target if explanation.reader.labels else None
    captions = () if label else (target,)
    said = wording(Content("", captions=captions), answer=explanation.words)
    return said | {"title": "Your own", "place": place, "label": label, "sentences": []}

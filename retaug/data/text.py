"""Turns text into tokens that remember where they stood."""

import re
import unicodedata
from typing import Literal, NamedTuple

from retaug.errors import RetaugError
from retaug.files import digest

MAX_CHARACTERS = 5_000_000  # longer than War and Peace
MAX_WORDS = 25  # of a caption or a comment

Style = Literal["caption", "review", "comment", "pixels"]
_PATTERNS: dict[Style, re.Pattern[str]] = {
    # As the caption metrics' own tokenizer: no punctuation, whole hyphenated words, clitics apart.
    "caption": re.compile(r"\w+(?=n't\b)|n't\b|'s\b|\w+(?:-\w+)*", re.IGNORECASE),
    "review": re.compile(r"\w+(?:'\w+)*|[!?.,]"),
    "comment": re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+|\d+"),  # parseXML: parse, xml
}
_LINE_BREAK = re.compile(r"<br\s*/?>|\r\n?", re.IGNORECASE)
_PLAIN_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class Span(NamedTuple):
    word: str  # lower case
    start: int
    end: int


def clean(text: str) -> str:
    """One spelling of a text, whichever line breaks and quotes it was saved with."""
    text = _LINE_BREAK.sub("\n", unicodedata.normalize("NFC", text))
    return text.translate(_PLAIN_QUOTES).strip()


def checked(text: str) -> str:
    """A user's text, cleaned; refuses one that no model could read."""
    if len(text) > MAX_CHARACTERS:
        raise RetaugError(
            f"The text has {len(text):,} characters; shorten it to {MAX_CHARACTERS:,} or fewer."
        )
    text = clean(text)
    if not re.search(r"[^\W_]", text):
        raise RetaugError("The text has no words; type or paste at least one.")
    return text


def spans(text: str, style: Style) -> list[Span]:
    """The tokens of a cleaned text."""
    return [Span(m.group().lower(), m.start(), m.end()) for m in _PATTERNS[style].finditer(text)]


def tokenize(text: str, style: Style) -> list[str]:
    return [word.lower() for word in _PATTERNS[style].findall(clean(text))]


def text_id(text: str) -> str:
    """The same for texts that differ only in spacing or letter case."""
    return digest(" ".join(clean(text).lower().split()))

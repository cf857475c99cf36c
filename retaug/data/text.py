"""Turns text into tokens that remember where they stood."""

import html
import re
import unicodedata
from collections import deque
from collections.abc import Iterable
from html.entities import html5
from itertools import islice
from typing import Literal, NamedTuple

from retaug.errors import RetaugError
from retaug.files import digest

MAX_CHARACTERS = 5_000_000  # longer than War and Peace
MAX_TARGET = 200  # words of a typed caption, or of a sentence in a memory
MAX_WORDS = 25  # of a caption or a comment

Style = Literal["caption", "review", "comment", "pixels"]
# \w leaves out combining marks, which are the vowels of Hindi, Tamil and Thai.
MARKS = "".join(c for c in map(chr, range(0x300, 0x1B00)) if unicodedata.category(c)[0] == "M")
_WORD = rf"\w[\w{MARKS}]*"
_SMALL = r"[^\W\d_A-Z]"
_PATTERNS: dict[Style, re.Pattern[str]] = {
    # No punctuation, whole hyphenated words, and n't and 's apart.
    "caption": re.compile(rf"\w+(?=n't\b)|n't\b|'s\b|{_WORD}(?:-{_WORD})*", re.IGNORECASE),
    "review": re.compile(rf"{_WORD}(?:'{_WORD})*|[!?.,]"),
    # parseXML: parse, xml
    "comment": re.compile(rf"[A-Z]+(?!{_SMALL})|[A-Z]?{_SMALL}+(?:[{MARKS}]+{_SMALL}*)*|\d+"),
}
# Longer than a word: of Chinese or Japanese, or of Thai, Lao, Burmese or Khmer.
_UNSPACED = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff]{6}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{12}"
)
# Only with its semicolon, or a link's &copy=1 would change. Exports often escape twice.
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7}|#x[\da-f]{1,6}|[a-z][a-z\d]{1,31});", re.IGNORECASE)
_EXCEL_ESCAPE = re.compile(r"_x(000[9AD])_")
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


def unescaped(text: str) -> str:
    """Without what web pages and Excel put in place of a character, and without half an emoji."""
    text = _ENTITY.sub(_character, text)
    text = _EXCEL_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return text.encode(errors="replace").decode()


def checked(text: str) -> str:
    """A user's text, cleaned; refuses one that no model could read."""
    if len(text) > MAX_CHARACTERS:
        raise RetaugError(
            f"The text has {len(text):,} characters; shorten it to {MAX_CHARACTERS:,} or fewer."
        )
    text = clean(unescaped(text))
    if not re.search(r"[^\W_]", text):
        raise RetaugError("The text has no words; type or paste at least one.")
    return text


def script_warning(text: str) -> str:
    """A warning, if the text is in a script that has no spaces between its words."""
    if text.isascii() or not _UNSPACED.search(text):
        return ""
    return (
        "Chinese, Japanese, Thai and the like are read a whole phrase to a token; put spaces "
        "between the words first."
    )


def spans(text: str, style: Style, ends: tuple[int, int] | None = None) -> list[Span]:
    """The tokens of a cleaned text. `ends` keeps only so many of the first and of the last."""
    return [Span(m[0].lower(), m.start(), m.end()) for m in _matches(text, style, ends)]


def tokenize(text: str, style: Style, ends: tuple[int, int] | None = None) -> list[str]:
    if ends:
        return [match[0].lower() for match in _matches(clean(text), style, ends)]
    return [word.lower() for word in _PATTERNS[style].findall(clean(text))]


def _character(entity: re.Match[str]) -> str:
    name = f"{entity[1]};"
    return html.unescape(f"&{name}") if name[0] == "#" else html5.get(name, f"&{name}")


def _matches(text: str, style: Style, ends: tuple[int, int] | None) -> Iterable[re.Match[str]]:
    found = _PATTERNS[style].finditer(text)
    if ends is None:
        return found
    first, last = ends
    return [*islice(found, first), *(deque(found, last) if last else ())]


def text_id(text: str) -> str:
    """The same for texts that differ only in spacing or letter case."""
    return digest(" ".join(clean(text).lower().split()))

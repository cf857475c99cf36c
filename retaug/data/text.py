"""Text: from a file's bytes to one clean spelling, and on to tokens that remember their place."""

import codecs
import html
import re
import unicodedata
from collections import deque
from collections.abc import Iterable
from html.entities import html5
from itertools import islice
from typing import Literal, NamedTuple

import ftfy
import webencodings

from retaug.common.errors import RetaugError
from retaug.common.files import digest

MAX_CHARACTERS = 5_000_000  # longer than War and Peace
MAX_TARGET = 200  # words of a typed caption, or of a sentence in a memory
MAX_WORDS = 25  # of a caption or a comment
TEXT_PIECES = 128  # what the published sentence encoder reads of a text


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# The one list of stop words is STOP_WORDS, and the sets before it are its parts. The shipped models
# were trained with exactly these, so another word would change their answers.
ARTICLES = _set("a an the")
PREPOSITIONS = _set(
    "to in on at with by for from up down out off over under into onto through near next behind "
    "beside between along across around above below against inside outside atop underneath "
    "towards toward past during about like"
)
# Nothing in a photo can be pointed at for these.
# A caption may repeat these, and no detector of attributes learns them.
LINKING_WORDS = ARTICLES | _set(
    "and or of to in on at with by for from is are it its his her their"
)
# These add no fact to a sentence, unlike a number, a negation or most prepositions.
FUNCTION_WORDS = LINKING_WORDS | _set(
    "but as into onto up was were be been has have had he she they i you this that these there "
    "some who while 's"
)
# Nothing in a photo can be pointed at for these. The captioners were trained without "i" and "you".
STOP_WORDS = (FUNCTION_WORDS - {"i", "you"} | PREPOSITIONS) | _set(
    "n't being having those which what so if than then not no other another each all both very "
    "several many him them one two three four five six front together just also can where away "
    "top side middle"
)

Style = Literal["caption", "review", "comment", "pixels"]
# \w leaves out combining marks, which are the vowels of Hindi, Tamil and Thai.
MARKS = "".join(c for c in map(chr, range(0x300, 0x1B00)) if unicodedata.category(c)[0] == "M")
_WORD = rf"\w[\w{MARKS}]*"
_SMALL = r"[^\W\d_A-Z]"
_EMOJI = r"[\u2600-\u27bf\u2b50\U0001f300-\U0001f3fa\U0001f400-\U0001faff]"  # but no skin tone
_PATTERNS: dict[Style, re.Pattern[str]] = {
    # No punctuation, whole hyphenated words, and n't and 's apart.
    "caption": re.compile(rf"\w+(?=n't\b)|n't\b|'s\b|{_WORD}(?:-{_WORD})*", re.IGNORECASE),
    "review": re.compile(rf"{_WORD}(?:'{_WORD})*|[!?.,]|{_EMOJI}"),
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
_APOSTROPHE = re.compile(  # what keyboards and fonts put in its place
    r"(?<=[^\W\d_])[\u00b4`\u02b9\u02bb-\u02bd\u02c8\u02ca\u02cb\u055a\u0092\u1fbd\u1fbf"
    r"\u201b\u2032\u2035\u275b\u275c\ua78c\uff07\uff40](?=[^\W\d_])"
)
_LINK = re.compile(
    r"(?<![\w.-])(?:https?://|www\.|[\w.-]{1,99}\.(?:com|org|net|io|ly|be|co|me|tv)/)"
    r"""[^\s<>"]*[^\s<>"'.,;:!?)\]]""",
    re.IGNORECASE,
)
_LINK_SIGN = "\N{LINK SYMBOL}"
_PLAIN_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class Span(NamedTuple):
    word: str  # lower case
    start: int
    end: int


def decoded(content: bytes, name: str, encoding: str | None = None) -> str:
    """A file's text. A byte-order mark comes before `encoding`, which is UTF-8 by default."""
    remedy = "save it as UTF-8, or name its encoding, such as cp1252, with"
    try:
        codec = webencodings.Encoding("", codecs.lookup(encoding or "utf-8"))
        text: str = webencodings.decode(content, codec, "strict")[0]
    except LookupError as error:
        raise RetaugError(f"There is no encoding {encoding!r}; try cp1252 or utf-16.") from error
    except ValueError as error:
        raise RetaugError(
            f"{name} is not {encoding or 'UTF-8'} text; {remedy}", option="encoding"
        ) from error
    if "\0" in text:
        raise RetaugError(
            f"{name} holds NUL characters, so it is no plain text; {remedy}", option="encoding"
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def clean(text: str) -> str:
    """One spelling of a text, whichever line breaks and quotes it was saved with."""
    text = _LINE_BREAK.sub("\n", unicodedata.normalize("NFC", text))
    return text.translate(_PLAIN_QUOTES).strip()


def unescaped(text: str) -> str:
    """The text without what web pages and spreadsheets put in place of a character."""
    text = _ENTITY.sub(_character, text)
    text = _EXCEL_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    text = text.encode(errors="replace").decode()  # half an emoji
    return text if text.isascii() else ftfy.fix_encoding(text)  # UTF-8 that was read as cp1252


def check_length(*texts: str) -> None:
    if (length := max(map(len, texts), default=0)) > MAX_CHARACTERS:
        raise RetaugError(
            f"The text has {length:,} characters; shorten it to {MAX_CHARACTERS:,} or fewer."
        )


def checked(text: str, word: str = r"[^\W_]") -> str:
    """A user's text, cleaned; refuses one that no model could read."""
    check_length(text)
    text = _APOSTROPHE.sub("'", clean(unescaped(text)))
    if not re.search(word, text):
        raise RetaugError("The text has no words; type or paste at least one.")
    return text


def checked_review(text: str) -> str:
    """A text to be labelled, cleaned. An emoji counts as a word.

    A sign stands for each link, whose words are not the writer's.
    """
    return _LINK.sub(_LINK_SIGN, checked(text, rf"[^\W_]|{_EMOJI}"))


def respelled(caption: str, entries: Iterable[str]) -> str:
    """The caption with its words as these entries spell them: O'Malley 2.5 for o malley 2 5."""
    names = (name.strip("\"'.,;:!?()[]") for entry in entries for name in entry.split())
    spellings = {" ".join(tokenize(name, "caption")): name for name in reversed([*names])}
    for words in sorted(spellings.keys() - {"", "a", "an", "the"}, key=len, reverse=True):
        caption = f" {caption} ".replace(f" {words} ", f" {spellings[words]} ").strip()
    return caption


def script_warning(text: str) -> str:
    """A warning, if the text is in a script that has no spaces between its words."""
    if text.isascii() or not _UNSPACED.search(text):
        return ""
    return (
        "Chinese, Japanese, Thai and the like are read a whole phrase to a token; put spaces "
        "between the words first."
    )


def emoji_warning(text: str) -> str:
    if text.isascii() or not re.search(_EMOJI, text.replace(_LINK_SIGN, "")):
        return ""
    return "A model reads emoji only if its training texts had them, and IMDB's have none."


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
    matches = _PATTERNS[style].finditer(text)
    if ends is None:
        return matches
    first, last = ends
    return [*islice(matches, first), *(deque(matches, last) if last else ())]


def text_id(text: str) -> str:
    """An id that is the same for texts that differ only in spacing or letter case."""
    return digest(" ".join(clean(text).lower().split()))

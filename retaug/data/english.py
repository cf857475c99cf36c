"""The little grammar that captions need: stop words, articles, and where a name ends."""

import re
from collections.abc import Container, Sequence

from retaug.data.text import clean, tokenize


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ARTICLES = _set("a an the")
_DETERMINERS = ARTICLES | _set("its his her their my our some")
_PREPOSITIONS = _set(
    "to in on at with by for from up down out off over under into onto through near next behind "
    "beside between along across around above below against inside outside atop underneath "
    "towards toward past during about like"
)
# Nothing in a photo can be pointed at for these.
STOP_WORDS = (ARTICLES | _PREPOSITIONS) | _set(
    "and or of is are it its his her their 's n't was were be been being has have had having that "
    "this these those there who which what while as but so if than then not no some other another "
    "each all both very several many he she they him them one two three four five six front "
    "together just also can where away top side middle"
)
_VERBS = _set(
    "sitting standing lying laying sleeping running walking playing looking eating holding wearing "
    "riding flying jumping resting swimming grazing driving hanging perched parked asleep "
    "sits stands lies lays sleeps runs walks plays looks eats holds rides jumps rests"
)
_LONGEST_NAME = 15  # words
_AN = re.compile(r"[aeiou]|h(our|onest|onor|eir)|x-|(suv|rv|lcd|mri)s?$|(8|1[18]$)")
_A = re.compile(r"u(ni[^dmn]|[rst][aeiou]|ku|sb|fo)|eu|ewe|one\b|once")
_EDGES = "\"'()[],;:!?"


def article(word: str) -> str:
    """By the word's first sound, as far as its spelling tells."""
    return "an" if _AN.match(word.lower()) and not _A.match(word.lower()) else "a"


def spelled(text: str, common: Container[str]) -> list[str]:
    """As `tokenize`, but a name stays as it was typed: O'Malley, iPhone, 2.5.

    The capital that opens a sentence makes no name of a `common` word.
    """
    parts = [
        part for part in (one.strip(_EDGES) for one in clean(text).rstrip(" .").split()) if part
    ]
    if len(parts) > 1 and parts[0].istitle():
        first = parts[0].lower()
        if first in ("a", "an") or (first in common and parts[1].islower()):
            parts[0] = first
    words = []
    for part in parts:
        plain = tokenize(part, "caption")
        words += plain if part.rstrip(".") == "".join(plain) else [part]
    return words


def name_length(words: Sequence[str], known: Container[str]) -> int:
    """How many of a sentence's first words name its subject, before it turns to the scene.

    They include every word that is not `known`, since such a word is what its writer cares about.
    """
    opening = words[:_LONGEST_NAME]
    first = max((n for n, word in enumerate(opening) if word not in known), default=0) + 1
    for n in range(first, len(opening)):
        following = words[n + 1] if n + 1 < len(words) else "the"
        if words[n - 1] not in ARTICLES and (
            words[n] in ("is", "are", "that")
            or (words[n] in _VERBS and following in STOP_WORDS)
            or (words[n] in _PREPOSITIONS and following in _DETERMINERS | _PREPOSITIONS)
        ):
            return n
    return len(opening)

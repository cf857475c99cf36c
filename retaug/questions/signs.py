"""Stand-ins for the signs and letters for which a reader has no token.

T5 has none for the minus sign, <, ñ and many more, and would drop them without a word. So it reads
"less than 5" for "<5", and what it copies into its answer is then spelt as the passages spell it.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

from anyascii import anyascii

_SIGNS = {
    "<": "less than ",
    "\N{LESS-THAN OR EQUAL TO}": "at most ",
    "\N{GREATER-THAN OR EQUAL TO}": "at least ",
    "\N{NOT EQUAL TO}": "not ",
    "\N{ALMOST EQUAL TO}": "about ",
    "~": "about ",
    "\N{MICRO SIGN}": "micro",
    "\N{GREEK SMALL LETTER MU}": "micro",
    "{": "(",
    "}": ")",
    "\\": "/",
    "`": "'",
    "^": "**",
}
_BEFORE_NUMBER = "-\N{MINUS SIGN}<>\N{LESS-THAN OR EQUAL TO}\N{GREATER-THAN OR EQUAL TO}±~"
_PUNCTUATION = "\"'()[].,;:!?"


class Spelling:
    """How texts are spelt for one tokenizer. `echo` gives a text back through its tokens."""

    def __init__(self, echo: Callable[[str], str]) -> None:
        self._echo = echo
        self._stand_in = cache(self._find_stand_in)

    def readable(self, text: str) -> str:
        """The text with a stand-in for each character that the reader would lose."""
        return text.translate({ord(sign): self._stand_in(sign) for sign in set(text)})

    def foreign_letters(self, text: str) -> int:
        """How many of its characters are letters of a script which the reader lacks."""
        foreign = [
            letter
            for letter in set(text)
            if unicodedata.category(letter)[0] in "LM"
            and self._stand_in(letter) != letter
            and letter not in _SIGNS
            and not unicodedata.name(letter, "").startswith("LATIN")
        ]
        return sum(map(text.count, foreign))

    def restored(self, answer: str, texts: Sequence[str]) -> str:
        """An answer with the words that it took from `texts` as they stand there."""
        words = {word.strip(_PUNCTUATION) for text in texts for word in text.split()}
        originals = {}
        for word in sorted(words):
            read = self.readable(word).strip()
            if read != word and read not in words and re.search(r"\w", word):
                originals[read] = word
        for read in sorted(originals, key=len, reverse=True):
            parts = re.split(rf"(?<!\w){re.escape(read)}(?!\w)", answer, flags=re.IGNORECASE)
            answer = originals[read].join(parts)
        return _with_sign(answer, texts)

    def _find_stand_in(self, sign: str) -> str:
        if sign.isspace() or self._reads(sign):
            return sign
        stand_in = _SIGNS.get(sign) or anyascii(sign)
        if self._reads(stand_in):
            return stand_in
        return f" {unicodedata.name(sign, '').lower()} "

    def _reads(self, text: str) -> bool:
        return text.strip() in self._echo(f"a{text}a")


def _with_sign(answer: str, texts: Sequence[str]) -> str:
    """An answer that was copied from just after a sign, as "70 °C" from "-70 °C", gets it back."""
    if not answer[:1].isdigit():
        return answer
    copied = re.escape(answer.rstrip("."))
    signed = rf"(?:(?<![^\s(])([{_BEFORE_NUMBER}]=?|[{_BEFORE_NUMBER[2:]}]=? ))?"
    signs = {sign for text in texts for sign in re.findall(rf"{signed}(?<!\w){copied}(?!\w)", text)}
    return signs.pop() + answer if len(signs) == 1 else answer

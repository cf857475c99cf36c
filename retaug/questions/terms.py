"""The words of a claim, and where the passages have them. It runs no model."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from retaug.data.text import STOP_WORDS
from retaug.questions.sentences import Span, sentence_spans

_STEM = 5  # letters, by which two words count as one
_MOST_SENTENCES = 4  # of the passages, that are shown to the reader with a claim
_ENOUGH_WORDS = 70  # of those sentences
_LONGEST_SENTENCE = 100  # words; a table or a list may have no full stop

# What an answer can say without any passage: grammar, and the words that a chat model pads with.
_PADDING = """
    i me my we us our you your yours am do does did doing done will would shall should may might
    must could cannot don doesn didn isn aren wasn weren won ll ve re when why how whether whom
    whose because since until before after once again then now here such same any every either
    neither nor none never without within upon per via more most less least much few only even
    still yet too already often always usually sometimes else itself themselves yourself etc yes
    however therefore thus hence although though whereas otherwise instead rather moreover
    furthermore additionally alternatively finally lastly first second third last overall typically
    generally specifically simply well get make made take put go give keep find see use uses used
    using need help helps include includes including involves refers follow following provide
    provides provided given based according mentioned mentions known called passage passages answer
    question information note step steps way ways various different difference differences specific
    additional certain important main sure desired hand due example able among approximately depend
    depends depending factors general variety vary varies varying
"""
_EMPTY_WORDS = STOP_WORDS.union(_PADDING.split())
_NUMBER_WORDS = {
    "two": "2", "three": "3", "four": "4", "five": "5", "six": "6", "seven": "7", "eight": "8",
    "nine": "9", "ten": "10", "eleven": "11", "twelve": "12", "fifteen": "15", "twenty": "20",
    "thirty": "30", "forty": "40", "fifty": "50", "sixty": "60",
}  # fmt: skip
_SIGNS = {"\u2212": "-", "\u2013": "-", "<=": "\u2264", ">=": "\u2265"}
_TERM = re.compile(
    r"(?P<sign>[<>]= ?|[<>\u2264\u2265] ?|(?<![^\s(])[-\u2212\u2013])?"
    r"(?P<number>\d+(?:,\d{3})*(?:\.\d+)?)(?:st|nd|rd|th)?|[^\W\d_]+"
)
_NEGATION = re.compile(
    r"\b(?:not|no|never|neither|nor|none|cannot|except|unless|without|false|untrue|myth)\b|n't",
    re.IGNORECASE,
)


class Term(NamedTuple):
    """A word or a number, in the form in which it is compared."""

    stem: str
    sign: str  # before a number, as in -70 and <5
    span: Span
    is_empty: bool  # it says nothing by itself
    is_specific: bool  # a number, or a name


class Quote(NamedTuple):
    """A sentence of a passage."""

    passage: int  # its place among those read, from 0
    text: str


def terms_of(text: str) -> list[Term]:
    terms = []
    for match in _TERM.finditer(text):
        word = unicodedata.normalize("NFKD", match[0].lower())
        word = "".join(letter for letter in word if not unicodedata.combining(letter))
        if match["number"]:
            sign = (match["sign"] or "").strip()
            number = unicodedata.normalize("NFKC", match["number"]).replace(",", "")
            number = number.rstrip("0").rstrip(".") if "." in number else number.lstrip("0") or "0"
            terms.append(Term(number, _SIGNS.get(sign, sign), match.span(), False, True))
        elif word in _NUMBER_WORDS:
            terms.append(Term(_NUMBER_WORDS[word], "", match.span(), False, False))
        else:
            is_empty = word in _EMPTY_WORDS or len(word) == 1
            in_mid_sentence = re.search(
                r"[a-z\d,] $", text[max(match.start() - 2, 0) : match.start()]
            )
            is_name = match[0][0].isupper() and bool(in_mid_sentence) and not is_empty
            terms.append(Term(_stem(word), "", match.span(), is_empty, is_name))
    return terms


def telling(text: str) -> list[Term]:
    """The terms that say something; or all, of a text that has no other."""
    terms = terms_of(text)
    return [term for term in terms if not term.is_empty] or terms


class Passages:
    """The passages of one answer, ready to be searched for its claims."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.quotes = [
            Quote(place, piece)
            for place, text in enumerate(texts)
            for span in sentence_spans(text)
            for piece in re.findall(rf"(?:\S+\s*){{1,{_LONGEST_SENTENCE}}}", text[slice(*span)])
        ]
        self._terms = [terms_of(quote.text) for quote in self.quotes]
        self._stems = [{term.stem for term in terms} for terms in self._terms]
        self._counts = Counter(stem for stems in self._stems for stem in stems)
        self._signed = {(term.sign, term.stem) for terms in self._terms for term in terms}

    def lack(self, term: Term) -> bool:
        """Whether no passage has the term. 70 is not -70, and <65 is not >65."""
        if term.sign == "-":
            return ("-", term.stem) not in self._signed
        signs = ("", term.sign) if term.sign else ("", "<", ">", "\u2264", "\u2265")
        return not any((sign, term.stem) in self._signed for sign in signs)

    def stating(self, claim: str) -> Quote | None:
        """A sentence that has the claim word for word, and does not deny or limit it."""
        wanted = _in_a_row(terms_of(claim))
        negations = len(_NEGATION.findall(claim))
        for quote, terms in zip(self.quotes, self._terms, strict=True):
            if wanted in _in_a_row(terms) and len(_NEGATION.findall(quote.text)) == negations:
                return quote
        return None

    def nearest(self, claim: str) -> list[Quote]:
        """A few sentences that together have most of the claim's words, the nearest first."""
        wanted = {term.stem for term in telling(claim)} & self._counts.keys()
        weights = {stem: 1 / math.sqrt(self._counts[stem]) for stem in wanted}
        left = [row for row, stems in enumerate(self._stems) if stems & wanted]
        chosen: list[Quote] = []

        def nearness(row: int) -> tuple[float, int]:
            shared = math.fsum(weights[stem] for stem in self._stems[row] & wanted)
            return shared, -len(self.quotes[row].text)

        while left and len(chosen) < _MOST_SENTENCES:
            if sum(len(quote.text.split()) for quote in chosen) >= _ENOUGH_WORDS:
                break
            row = max(left, key=nearness)
            left.remove(row)
            chosen.append(self.quotes[row])
            for stem in self._stems[row] & wanted:
                weights[stem] /= 5  # so that the next sentence brings other words
        return chosen

    def text_of(self, quotes: Sequence[Quote]) -> str:
        """These sentences in the order in which they were written."""
        return " ".join(quote.text for quote in sorted(quotes, key=self.quotes.index))


def _stem(word: str) -> str:
    return re.sub(r"(?<=...)(?:ing|ed|es|e|s|ly|y)$", "", word)[:_STEM]


def _in_a_row(terms: Sequence[Term]) -> str:
    return f" {' '.join(term.sign + term.stem for term in terms)} "

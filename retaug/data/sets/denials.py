"""Plain opinions denied by rule. Reviews seldom negate a word from afar, or in order to praise.

Each kind of denial has affirmations of the same shape, so that the shape alone tells nothing.
"""

import random
import re
from collections.abc import Iterator, Sequence

from retaug.data.sets.behavior import has_a_form
from retaug.data.sets.sentences import Opinions, Sentence

_CLAIM = re.compile(
    r"(?P<subject>.*?)(?P<verb> (?:is|was|are|were)|(?<=\b[Ii]t)'s) "
    r"(?:(?:very|so|just|too|quite|pretty|\w+ly) )*(?P<rest>(?:an? )?(?P<word>\w+).*?)[.!]*"
)
_SUBJECT = re.compile(r"(?:This|The|It|That|Its|His|Her)\b[\w' ]{0,25}")
_STATEMENT = re.compile(rf"{_SUBJECT.pattern}?(?: is| was| are|'s) [^,]+")
# Each pair is the words that deny, and those that affirm.
_AFTER_VERB = (
    "not|not|not at all|not that|not very|not really|not exactly|not even close to|not remotely"
    "|not the least bit|not in any way|never|never once|hardly|scarcely|far from|anything but"
    "|by no means|in no way|nowhere near|less than|no longer",
    "nothing but|nothing short of|never less than|by all means|in every way|always|more than",
)
_FRONTED = (
    "Never|Not once|Not for a moment|Not for one second|In no way|By no means|In no sense|Nowhere",
    "Boy|Wow|How|Oh",
)
_PARTS = "None of|No part of|Not a minute of|Nothing in|Not much of", "All of|Most of|Everything in"
_SPEAKERS = (
    "I don't|I do not|I didn't|I can't|I cannot|I wouldn't|I couldn't|I never|You can't"
    "|I could hardly|No one would|No one can|Nobody will|Few people would",
    "I|I do|I can|I would|I must|I have to|I really|You can|Everyone would|Anybody will",
)
_SAYING = "believe|feel|claim|agree|argue|tell you|say"
_JUDGING = "call|consider|find|label|rate"
_ENDINGS = "||| at all| in any way| one bit| by any means"
_DENIED = 0.7  # the share of them


def denied(sentences: Sequence[Sentence], words: Opinions) -> list[Sentence]:
    draw = random.Random(0)
    sure = (s for s in sentences if s.kind == "plain" and not 0.02 < s.positive < 0.98)
    return [
        sentence._replace(text=text, positive=abs(denies - sentence.positive))
        for sentence in sure
        for text, denies in _rewritings(sentence, words, draw)
        if not has_a_form(text)
    ]


def _rewritings(
    sentence: Sentence, words: Opinions, draw: random.Random
) -> Iterator[tuple[str, bool]]:
    """Each with whether it turns the opinion around."""

    def one(choices: str) -> str:
        return draw.choice(choices.split("|"))

    def either(pair: tuple[str, str], after: str, before: str = "") -> tuple[str, bool]:
        denies = draw.random() < _DENIED
        return f"{before}{one(pair[not denies])} {after}", denies

    text, tokens = sentence.text, re.findall(r"[\w']+", sentence.text.lower())
    if _STATEMENT.fullmatch(text):
        yield either(_SPEAKERS, f"{one(_SAYING)}{one('| that')} {_lower(text)}")
    own = [word for word in tokens if word in words.any]
    if len(own) != 1 or (own[0] in words.blame) != (sentence.positive < 0.5):
        return
    if not (claim := _CLAIM.fullmatch(text)) or claim["word"].lower() != own[0]:
        if len(tokens) <= 2:
            yield f"Not {_lower(text)}", True
        return
    subject, verb, rest = claim["subject"], claim["verb"].replace("'s", " is"), claim["rest"]
    ending = one(_ENDINGS) if rest == claim["word"] else ""
    yield f"{subject}{verb}" + one("n't| not") + f" {rest}{ending}.", True
    for _ in range(2):
        yield either(_AFTER_VERB, f"{rest}.", f"{subject}{claim['verb']} ")
    if _SUBJECT.fullmatch(subject):
        subject = _lower(subject)
        yield either(_FRONTED, f"{verb.strip()} {subject} {rest}.")
        yield either(_PARTS, f"{subject}{verb} {rest}.")
        yield either(_SPEAKERS, f"{one(_JUDGING)} {subject} {rest}.")


def _lower(text: str) -> str:
    return text[0].lower() + text[1:]

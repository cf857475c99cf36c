"""The short sentences that teach a review model negation and turns of opinion.

`chosen` takes them from reviews. Reviews seldom negate a word from afar, or in order to praise, so
`denied` also rewrites plain opinions by rule. Each kind of denial has affirmations of the same
shape, so that the shape alone tells nothing.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from retaug.data.dataset import Dataset, Example
from retaug.data.sets.behavior import has_a_form
from retaug.data.text import text_id, tokenize

Kind = Literal["denied blame", "turn", "negated", "plain"]
_WANTED: dict[Kind, int] = {"denied blame": 7000, "turn": 11000, "negated": 14000, "plain": 24000}
_FEWEST_REVIEWS = 40  # that use an opinion word
# Both classes use these alike, since they are so often negated.
_MILD = "good like liked enjoy enjoyed funny fun interesting recommend worth"
_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\bMrs\.)\s+|\s*\n\s*")
_NEGATION = re.compile(
    r"(?:\b(?:not|no|never|nothing|none|neither|nor|hardly|barely|without|cannot|far from"
    r"|anything but)|n't)\b((?: [\w']+){0,4})"
)
_TURN = re.compile(
    r"\b(?:but|though|although|yet|however|despite|expected|expecting|thought|used to|at first)\b"
)


class Sentence(NamedTuple):
    id: str  # its review's, and its number there
    text: str
    kind: Kind
    review: Example  # without a target if it is unlabelled
    positive: float = 0.5  # the probability that a teacher gave

    def example(self) -> Example:
        label = "positive" if self.positive > 0.5 else "negative"
        return Example(self.id, self.text, (label,), self.review.group)


class Opinions(NamedTuple):
    blame: set[str]
    any: set[str]


class WithSentences(dict[str, Example]):
    """Reviews by id, where `get` also finds a sentence of one."""

    def get(self, name: str, default: None = None) -> Example | None:  # type: ignore[override]
        review_id, _, number = name.partition("-")
        review = super().get(review_id)
        if not review or not number:
            return review
        sentences = _END.split(review.input)
        if not number.isdecimal() or int(number) >= len(sentences):
            return None
        return replace(review, id=name, input=sentences[int(number)], targets=())


def opinions(reviews: Sequence[Example]) -> Opinions:
    """The words that the reviews of one class use twice as often as those of the other."""
    uses = {"negative": Counter[str](), "positive": Counter[str]()}
    for review in reviews:
        uses[review.targets[0]].update(set(tokenize(review.input, "review")))

    def typical(label: str, other: str) -> set[str]:
        counts = uses[label].items()
        return {word for word, n in counts if n >= max(_FEWEST_REVIEWS, 2 * uses[other][word])}

    blame = typical("negative", "positive")
    praise = typical("positive", "negative")
    return Opinions(blame, blame | praise | set(_MILD.split()))


def chosen(dataset: Dataset, words: Opinions) -> list[Sentence]:
    """Sentences of each kind, from all but the test reviews. None has a behavioral test's form."""
    test_ids = {review.id for review in dataset.test}
    validation_ids = {review.id for review in dataset.validation}
    unlabelled = (Example(text_id(text), text, ()) for text in dataset.unlabelled)
    reviews = [*dataset.train, *dataset.validation]
    reviews += (review for review in unlabelled if review.id not in validation_ids)
    by_digest: dict[str, Sentence] = {}
    for review in reviews:
        if review.id in test_ids:
            continue
        for number, text in enumerate(_END.split(review.input)):
            if kind := _kind(text, words):
                sentence = Sentence(f"{review.id}-{number}", text, kind, review)
                by_digest.setdefault(text_id(text), sentence)
    shuffled = [by_digest[digest] for digest in sorted(by_digest)]
    taken = []
    for kind, count in _WANTED.items():
        taken += [sentence for sentence in shuffled if sentence.kind == kind][:count]
    return [sentence for sentence in taken if not has_a_form(sentence.text)]


def trusted(sentences: Sequence[Sentence], positive_review: Mapping[str, bool]) -> list[Sentence]:
    """The sentences, but for those whose negation the teacher missed, as their review shows.

    The teacher calls "I can't recommend this movie" positive, and "not bad" often negative.
    """

    def doubtful(sentence: Sentence) -> bool:
        if not _NEGATION.search(sentence.text.lower()):
            return False
        positive_unnegated = sentence.kind != "denied blame"
        missed = (sentence.positive > 0.5) == positive_unnegated
        return missed and positive_unnegated != positive_review[sentence.review.id]

    return [sentence for sentence in sentences if not doubtful(sentence)]


def _kind(text: str, words: Opinions) -> Kind | None:
    length = text.count(" ") + 1
    if length > 16 or not text[:1].isalpha():
        return None
    text = text.lower()
    judges = not words.any.isdisjoint(re.findall(r"[\w']+", text))
    negated = _NEGATION.findall(text)
    if length <= 14 and not words.blame.isdisjoint(" ".join(negated).split()):
        return "denied blame"
    if judges and _TURN.search(text):
        return "turn"
    if negated:
        return "negated" if length <= (12 if judges else 6) else None
    return "plain" if judges and length <= 10 else None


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
_DENIED = 0.7  # the share of rewritings that deny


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
    """The sentence's rewritings, each with whether it turns the opinion around."""

    def any_of(choices: str) -> str:
        return draw.choice(choices.split("|"))

    def either(pair: tuple[str, str], after: str, before: str = "") -> tuple[str, bool]:
        denies = draw.random() < _DENIED
        return f"{before}{any_of(pair[not denies])} {after}", denies

    text = sentence.text
    tokens = re.findall(r"[\w']+", text.lower())
    if _STATEMENT.fullmatch(text):
        yield either(_SPEAKERS, f"{any_of(_SAYING)}{any_of('| that')} {_lower(text)}")
    opinion_words = [word for word in tokens if word in words.any]
    if len(opinion_words) != 1 or (opinion_words[0] in words.blame) != (sentence.positive < 0.5):
        return
    claim = _CLAIM.fullmatch(text)
    if not claim or claim["word"].lower() != opinion_words[0]:
        if len(tokens) <= 2:
            yield f"Not {_lower(text)}", True
        return
    subject = claim["subject"]
    verb = claim["verb"].replace("'s", " is")
    rest = claim["rest"]
    ending = any_of(_ENDINGS) if rest == claim["word"] else ""
    yield f"{subject}{verb}" + any_of("n't| not") + f" {rest}{ending}.", True
    for _ in range(2):
        yield either(_AFTER_VERB, f"{rest}.", f"{subject}{claim['verb']} ")
    if _SUBJECT.fullmatch(subject):
        subject = _lower(subject)
        yield either(_FRONTED, f"{verb.strip()} {subject} {rest}.")
        yield either(_PARTS, f"{subject}{verb} {rest}.")
        yield either(_SPEAKERS, f"{any_of(_JUDGING)} {subject} {rest}.")


def _lower(text: str) -> str:
    return text[0].lower() + text[1:]

"""Behavioral tests for review models, in the manner of CheckList (Ribeiro and others, 2020).

The sentences are model-written forms with words filled in. None is for training or for choosing.
"""

import re
from functools import cache
from itertools import cycle
from typing import NamedTuple


class Case(NamedTuple):
    test: str
    text: str
    label: str | None = None  # that it must get
    like: str | None = None  # or a text whose label it must get, whichever that is


_OPINIONS = {
    "positive": ("wonderful", "good", "gripping", "charming", "brilliant", "believable"),
    "negative": ("dreadful", "bad", "tedious", "clumsy", "ridiculous", "bland"),
}
_THINGS = ("film", "story", "script", "movie", "sequel")
_NAMES = ("Mary", "Ahmed", "Priya", "John", "Keiko", "Carlos", "Olga")
_PLAIN = (
    "What a {opinion} {thing}.",
    "All in all, I found the {thing} {opinion}.",
    "From start to finish the {thing} is {opinion}.",
)
_FORMS = {
    "Plain opinion": _PLAIN,
    "Negation": (
        "Honestly, the {thing} is not {opposite}.",
        "The {thing} wasn't {opposite} in the slightest.",
        "I would never describe the {thing} as {opposite}.",
        "Nobody could call this {thing} {opposite}.",
        "There is nothing {opposite} about the {thing}.",
        "I don't think the {thing} is {opposite}.",
        "At no point is the {thing} {opposite}.",
        "Whatever they say, this isn't a {opposite} {thing}.",
    ),
    "But": (
        "The trailer looks {opposite}, but the {thing} itself is {opinion}.",
        "Some scenes are {opposite}, but as a whole the {thing} is {opinion}.",
        "My friends call it {opposite}, but to me the {thing} is {opinion}.",
    ),
    "Past and present": (
        "I used to think the {thing} was {opposite}, and now I find it {opinion}.",
        "Years ago the {thing} seemed {opposite}. Today it is {opinion}.",
        "I now find the {thing} {opinion}, although I once thought it {opposite}.",
    ),
}
_NAMED = (
    "{name} is {opinion} in the leading role.",
    "I saw it with {name}, and we agreed that it was {opinion}.",
    "{name} has directed a {opinion} picture.",
)
TESTS = {
    "Plain opinion": "One word of praise or blame decides.",
    "Negation": "A denied word means its opposite.",
    "But": "What follows the word 'but' decides.",
    "Past and present": "Today's opinion decides, not an earlier one.",
    "Another name": "The label must not change with a person's name.",
    "A typo": "The label must not change when two letters of the longest word swap.",
}


@cache
def cases() -> tuple[Case, ...]:
    """All cases. A test has as many of one label as of the other, so a constant fails half."""
    good, bad = _OPINIONS.values()
    pairs = [("positive", *words) for words in zip(good, bad, strict=True)]
    pairs += [("negative", *words) for words in zip(bad, good, strict=True)]
    things = cycle(_THINGS)
    names = cycle(_NAMES)
    made = [
        Case(test, form.format(opinion=opinion, opposite=opposite, thing=next(things)), label)
        for test, forms in _FORMS.items()
        for form in forms
        for label, opinion, opposite in pairs
    ]
    for form in _NAMED:
        for _, opinion, _ in pairs:
            first, second = (form.format(name=next(names), opinion=opinion) for _ in range(2))
            made.append(Case("Another name", second, like=first))
    plain = [case.text for case in made if case.test == "Plain opinion"]
    return (*made, *(Case("A typo", _with_typo(text), like=text) for text in plain))


def has_a_form(sentence: str) -> bool:
    """Whether it is one of the forms, with any words filled in."""
    return bool(_any_form().fullmatch(sentence.rstrip(".!")))


@cache
def _any_form() -> re.Pattern[str]:
    forms = (re.escape(form.rstrip(".")) for group in (*_FORMS.values(), _NAMED) for form in group)
    return re.compile("|".join(re.sub(r"\\{\w+\\}", r"[\\w' -]+", form) for form in forms), re.I)


def _with_typo(text: str) -> str:
    word = max(re.findall(r"\w+", text), key=len)
    middle = next(n for n in range(len(word) // 2, len(word)) if word[n - 1] != word[n])
    return text.replace(
        word, word[: middle - 1] + word[middle] + word[middle - 1] + word[middle + 1 :]
    )

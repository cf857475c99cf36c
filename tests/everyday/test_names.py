"""Articles, a user's spelling, and where a name ends."""

import pytest

from retaug.data.text import tokenize
from retaug.everyday import things
from retaug.everyday.names import name_length, spelled
from retaug.everyday.reader import article


def test_articles_follow_the_sound():
    for word in ("ostrich", "hourglass", "iPhone", "x-ray", "umbrella", "uninflated", "8", "suv"):
        assert article(word) == "an", word
    for word in ("horse", "unicycle", "ukulele", "eucalyptus", "one", "urinal", "usb", "110"):
        assert article(word) == "a", word


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A cat named O'Malley.", "a cat named O'Malley"),
        ("iPhone 15 (blue), 2.5 oz", "iPhone 15 blue 2.5 oz"),
        ("Red dog's ball", "red dog 's ball"),
        ("Red Bull can", "Red Bull can"),
        ("Biscuit sleeps", "Biscuit sleeps"),
        ("Ben & Jerry's", "Ben & Jerry's"),
    ],
)
def test_a_name_keeps_its_spelling(text, words):
    assert spelled(text, {"red"}) == words.split()


@pytest.mark.parametrize(
    "parted",
    [
        "a tabby named Zorblax |",
        "Biscuit | lying on the sofa",
        "a cat | is asleep",
        "a man films with a Bolex | on a tripod",
        "Nike running shoes |",
        "mug with lid |",
    ],
)
def test_a_name_ends_where_the_scene_begins(parted):
    name, scene = (part.split() for part in parted.split("|"))
    known = {word for word in (*name, *scene) if word.islower()}
    assert name_length([*name, *scene], known) == len(name)


def test_the_things_are_plain_sentences_of_which_some_are_held_out():
    examples = things.sentences().values()
    names = {example.input for example in examples}
    assert len(names) > 1500 and len(examples) == 4 * len(names)
    for ids in things.sentences_about().values():
        *scenes, plain = (tokenize(things.sentences()[name].targets[0], "caption") for name in ids)
        assert all(2 < len(scene) < 16 for scene in scenes) and 0 < len(plain) < 7
    assert 0.15 < sum(map(things.is_held_out, names)) / len(names) < 0.25

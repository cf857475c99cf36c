"""Small labelled tables of several kinds, cut from the public datasets."""

import random
from collections.abc import Callable, Sequence

from retaug.data.dataset import Example
from retaug.data.sets import habeas, imdb
from retaug.data.text import tokenize
from retaug.everyday import dataset as everyday

Rows = list[tuple[str, str]]
_SUBJECTS = "kitchen street bathroom table field room beach water sign grass".split()  # noqa: SIM905


def sentences() -> Rows:
    """Pang and Lee's sentence polarity data (ACL 2005)."""
    return list(imdb.packaged_reviews("rotten_tomatoes"))


def _reviews() -> Rows:
    return [(example.input, example.targets[0]) for example in imdb.read().test]


def _one_to_nine(rare: Rows, common: Rows) -> Rows:
    return rare[: len(common) // 9] + common


def _skewed_sentences() -> Rows:
    rows = sentences()
    return _one_to_nine(*([r for r in rows if r[1] == one] for one in ("negative", "positive")))


def _sources() -> Rows:
    """Whether a caption is Flickr8k's or COCO's."""
    dataset = everyday.read()
    rare = [(example.targets[0].rstrip(" ."), "flickr") for example in dataset.train]
    return _one_to_nine(rare, [(e.targets[0].rstrip(" ."), "coco") for e in dataset.captions_alone])


def _subjects() -> Rows:
    """A caption, and the one subject that its photo's other captions name."""

    def named(example: Example) -> set[str]:
        return set(_SUBJECTS).intersection(tokenize(" ".join(example.targets[1:]), "caption"))

    found = ((e.targets[0], named(e)) for e in everyday.read().captions_alone)
    return [(caption, min(subjects)) for caption, subjects in found if len(subjects) == 1]


def _projects() -> Rows:
    """A class's comment, and its project."""
    return list({e.targets[0]: e.id.partition("/")[0] for e in habeas.read().train}.items())


CUTS: dict[str, tuple[Callable[[], Rows], int]] = {
    "short, 2 classes": (sentences, 1000),
    "short, 1 to 9": (_skewed_sentences, 1000),
    "captions, 1 to 9": (_sources, 600),
    "captions, 10 classes": (_subjects, 1000),
    "comments, by project": (_projects, 300),
    "long, 2 classes": (_reviews, 300),
}


def drawn(rows: Rows, count: int) -> Rows:
    return random.Random(0).sample(rows, count)


def with_flips(rows: Sequence[tuple[str, str]], share: float) -> tuple[Rows, set[int]]:
    """Also gives the positions of the wrong labels."""
    draw, labels, flipped = random.Random(1), sorted({label for _, label in rows}), list(rows)
    planted = draw.sample(range(len(rows)), round(share * len(rows)))
    for n in planted:
        flipped[n] = rows[n][0], draw.choice([one for one in labels if one != rows[n][1]])
    return flipped, set(planted)

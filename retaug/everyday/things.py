"""Model-written sentences about things that COCO lacks. They ship as text, in things.tsv.

Each thing has a few scenes, such as "a goldfish in a bowl", and last its plain name: "a goldfish".
"""

from collections import defaultdict
from functools import cache
from pathlib import Path

from retaug.common.files import digest
from retaug.data.dataset import Example

_HELD_OUT = 5  # one name in so many


def is_its(name: str) -> bool:
    return name in sentences()


@cache
def sentences() -> dict[str, Example]:
    """By id, such as thing-red-panda-2. An example's input is the thing's name."""
    lines = Path(__file__).with_suffix(".tsv").read_text("utf-8").splitlines()
    examples = (
        Example(f"thing-{name.replace(' ', '-')}-{number}", name, (sentence,))
        for name, *texts in (line.split("\t") for line in lines if not line.startswith("#"))
        for number, sentence in enumerate(texts, 1)
    )
    return {example.id: example for example in examples}


@cache
def sentences_about() -> dict[str, list[str]]:
    """For each thing's name, the ids of its sentences."""
    ids = defaultdict(list)
    for example in sentences().values():
        ids[example.input].append(example.id)
    return dict(ids)


def is_held_out(name: str) -> bool:
    """Whether training never meets that thing, so that only the memory can teach its name."""
    return int(digest(name), 16) % _HELD_OUT == 0

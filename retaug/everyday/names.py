"""A user's names: how they are spelt, where they end, and which entries are read for them.

A user's entry, such as "Biscuit the cat on a sofa", is read only for a photo that it matches. Its
name, "Biscuit the cat", then opens the caption.
"""

from collections.abc import Container, Sequence

import numpy as np
from numpy.typing import NDArray

from retaug.data.text import ARTICLES, PREPOSITIONS, STOP_WORDS, clean, tokenize
from retaug.retrieval.memory import Memory
from retaug.retrieval.retriever import Query
from retaug.retrieval.vocabulary import END

END_OF_NAME = END  # in a neighbor's row of word ids, the words before it are a name

_SENTENCE_REACH = 1.25  # a user's sentence matches a photo that is this near
_PHOTO_REACH = 0.9  # any two photos are nearer to each other than a photo is to a sentence
_ABOUT_AS_NEAR = 0.05
_LONGEST_NAME = 15  # words
_EDGES = "\"'()[],;:!?"
_DETERMINERS = ARTICLES | {"its", "his", "her", "their", "my", "our", "some"}
_VERBS = frozenset(
    "sitting standing lying laying sleeping running walking playing looking eating holding wearing "  # noqa: SIM905
    "riding flying jumping resting swimming grazing driving hanging perched parked asleep "
    "sits stands lies lays sleeps runs walks plays looks eats holds rides jumps rests".split()
)


def spelled(text: str, common: Container[str]) -> list[str]:
    """The words of a text, as `tokenize` gives them, but a name stays as it was typed: O'Malley,
    iPhone, 2.5. The capital that opens a sentence makes no name of a `common` word."""
    stripped = (part.strip(_EDGES) for part in clean(text).rstrip(" .").split())
    parts = [part for part in stripped if part]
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
            or (words[n] in PREPOSITIONS and following in _DETERMINERS | PREPOSITIONS)
        ):
            return n
    return len(opening)


def name_length_in(row: NDArray[np.generic]) -> int:
    """How many words of a neighbor's row are a name; 0 if it has none."""
    return row.tolist().index(END_OF_NAME) - 1 if END_OF_NAME in row else 0


def unnamed(row: NDArray[np.generic], drop_name: bool = False) -> NDArray[np.generic]:
    """A neighbor's row as a plain sentence; with `drop_name`, as just the scene after its name."""
    if END_OF_NAME not in row:
        return row
    end = name_length_in(row) + 1
    kept = np.delete(row, slice(1 if drop_name else end, end + 1))
    return np.pad(kept, (0, len(row) - len(kept)))


def name_alone(row: NDArray[np.generic]) -> NDArray[np.generic]:
    """A neighbor's row without the scene after its name, which is that of another photo."""
    if END_OF_NAME not in row:
        return row
    kept = row[: name_length_in(row) + 2]
    return np.pad(kept, (0, len(row) - len(kept)))


def has_names(memory: Memory) -> bool:
    """Whether it has entries of the user's that are read only for a photo that they match. A memory
    of nothing but the user's photos is a training set instead: its nearest are always read."""
    added = memory.added
    if added is None or not added.any():
        return False
    return not (added.all() and memory.catalog.is_photo(memory.ids[0]))


def matching(memory: Memory, query: Query, most: int) -> list[int]:
    """The rows of the user's entries that match a photo, nearest first. An entry that does not
    match is never read, or its name might land on the wrong photo."""
    matched: list[int] = []
    limit = _SENTENCE_REACH
    for distance, row in _by_distance(memory, query):
        if distance > limit or len(matched) == most:
            break
        if distance <= _PHOTO_REACH or not memory.catalog.is_photo(memory.ids[row]):
            matched.append(row)
            limit = min(limit, distance + _ABOUT_AS_NEAR)
    return matched


def about_nearest(memory: Memory, query: Query) -> list[int]:
    """The rows of the user's nearest entry and of those about as near, if they are within reach."""
    ranked = _by_distance(memory, query)
    limit = min(_SENTENCE_REACH, ranked[0][0] + _ABOUT_AS_NEAR) if ranked else 0
    return [row for distance, row in ranked if distance <= limit]


def _by_distance(memory: Memory, query: Query) -> list[tuple[float, int]]:
    """The distance and the row of each of the user's entries."""
    assert memory.added is not None
    rows = np.flatnonzero(~memory.barred(query.name) & memory.added)
    distances = np.linalg.norm(memory.keys[rows] - query.key, axis=1)
    return sorted(zip(distances.tolist(), rows.tolist(), strict=True))

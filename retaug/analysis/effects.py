"""What an answer loses without its neighbors: all of them, each path, or one at a time."""

import math
from dataclasses import dataclass
from typing import get_args

from retaug.errors import RetaugError
from retaug.explanation import Explanation
from retaug.readers.base import Array, Context, RetrievalPath


@dataclass(frozen=True)
class Effect:
    """The probability of one written word, or of the label, with and without the neighbor."""

    text: str
    probability: float
    without_neighbor: float
    without_initial_memory: float = math.nan  # for a reader that has these two paths
    without_attention: float = math.nan


def effects(explanation: Explanation) -> list[Effect]:
    """For a caption, the earlier words stay as they were written."""
    if not explanation.given:
        raise RetaugError(f"{explanation.model} reads no neighbor; choose a retrieval model.")
    columns = explanation.under([explanation.context, Context()]).tolist()
    if "cut" in explanation.reader.options:
        for path in get_args(RetrievalPath):
            columns += explanation.under([explanation.context], cut=path).tolist()
    return [Effect(*row) for row in zip(explanation.words, *columns, strict=True)]


@dataclass(frozen=True)
class NeighborEffect:
    """What the answer loses when one of the neighbors that were read is left out."""

    id: str
    share: float | None  # its part of the retrieved share
    effect: float  # the drop in probability; for a caption, the mean over its words
    words: tuple[float, ...] = ()  # the drop for each of them


def neighbor_effects(explanation: Explanation) -> list[NeighborEffect]:
    if not (explanation.given and explanation.given.neighbors):
        raise RetaugError(
            f"{explanation.model} read no neighbor here; use a retrieval model's own."
        )
    pairs = zip(explanation.given.neighbors, left_out(explanation), strict=True)
    return [NeighborEffect(n.id, n.share, float(d.mean()), tuple(d.tolist())) for n, d in pairs]


def left_out(explanation: Explanation) -> Array:
    """(neighbors, words): the drop in each probability without each neighbor that was read."""
    context, read = explanation.context, range(len(explanation.context))
    table = explanation.under(
        [context, *(context.keeping(m for m in read if m != n) for n in read)]
    )
    drops: Array = table[0] - table[1:]
    return drops

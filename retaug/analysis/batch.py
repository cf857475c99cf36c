"""One row of results for each input of a batch."""

from statistics import geometric_mean

from retaug.data.formats.batches import Item
from retaug.errors import RetaugError
from retaug.tasks.explanation import Explanation

COLUMNS = (
    "where", "input", "output", "confidence", "far_from_memory", "neighbors", "distances", "error",
)  # fmt: skip


def result_row(item: Item, result: Explanation | RetaugError) -> list[object]:
    """In the order of COLUMNS. A caption's confidence is the geometric mean over its words."""
    if isinstance(result, RetaugError):
        return [item.where, item.input, *[None] * 5, str(result)]
    words = [token.probability for token in result.tokens if token.probability]
    confidence = geometric_mean(words) if words else result.probabilities[result.output]
    return [
        item.where,
        item.input,
        result.output,
        round(confidence, 4),
        result.far_from_memory,
        " | ".join(neighbor.id for neighbor in result.neighbors),
        " | ".join(f"{neighbor.distance:.3f}" for neighbor in result.neighbors),
        "",
    ]

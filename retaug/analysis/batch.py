"""One row of results for each input of a batch."""

from statistics import geometric_mean
from typing import TYPE_CHECKING

from retaug.data.formats.batches import Item
from retaug.errors import RetaugError
from retaug.explanation import Explanation

if TYPE_CHECKING:  # it imports torch
    from retaug.retrieval.memory import Memory

_COLUMNS = (
    "where", "input", "output", "confidence", "far_from_memory", "neighbors", "distances", "error",
    "model",
)  # fmt: skip


def confidence(explanation: Explanation) -> float:
    """A caption's is the geometric mean over its words."""
    words = [token.probability for token in explanation.tokens if token.probability]
    return geometric_mean(words) if words else explanation.probabilities[explanation.output]


def result_row(
    item: Item, result: Explanation | RetaugError, model: str, memory: "Memory"
) -> dict[str, object]:
    """A table's own columns come first."""
    row: dict[str, object] = {}
    for name, cell in item.cells:
        while name in row or name in _COLUMNS:
            name = f"your {name}"
        row[name] = cell
    if isinstance(result, RetaugError) or result.refusal:
        problem = result if isinstance(result, RetaugError) else result.refusal
        found: list[object] = [*[None] * 5, str(problem)]
    else:
        entries = memory.entries([neighbor.id for neighbor in result.neighbors])
        named = (
            f"{e.origin or 'text'} ({e.label}): {e.text[:80]}" if e.label and e.text else e.id
            for e in entries
        )
        distances = " | ".join(f"{neighbor.distance:.3f}" for neighbor in result.neighbors)
        sure = round(confidence(result), 4)
        found = [result.output, sure, result.far_from_memory, " | ".join(named), distances, ""]
    return row | dict(zip(_COLUMNS, [item.where, item.input, *found, model], strict=True))

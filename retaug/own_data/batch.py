"""One row of results for each input of a batch."""

from statistics import geometric_mean
from typing import TYPE_CHECKING

from retaug.common.errors import RetaugError
from retaug.data.formats.batches import Item
from retaug.explanation import Explanation

if TYPE_CHECKING:  # it imports torch
    from retaug.retrieval.memory import Memory

_COLUMNS = (
    "where", "input", "output", "confidence", "far_from_memory", "neighbors", "distances", "error",
    "model",
)  # fmt: skip
_MATCH = ("matched_entry", "matched_distance")  # only where a captioner has entries of the user's


def confidence(explanation: Explanation) -> float:
    """A caption's is the geometric mean over its words."""
    words = [token.probability for token in explanation.tokens if token.probability]
    return geometric_mean(words) if words else explanation.probabilities[explanation.output]


def result_row(
    item: Item, result: Explanation | RetaugError, model: str, memory: "Memory"
) -> dict[str, object]:
    """A table's own columns come first."""
    row: dict[str, object] = {}
    match = _match(result, memory)
    for name, cell in item.cells:
        while name in row or name in _COLUMNS or name in match:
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
    return row | dict(zip(_COLUMNS, [item.where, item.input, *found, model], strict=True)) | match


def _match(result: Explanation | RetaugError, memory: "Memory") -> dict[str, object]:
    """The user's own entry that was read first, so that a catalog can be reviewed."""
    if memory.labels or memory.added is None or not memory.added.any():
        return {}
    first = None if isinstance(result, RetaugError) or not result.given else result.given.neighbor
    if not first or not memory.added[memory.row(first.id)]:
        return dict.fromkeys(_MATCH, "")
    (entry,) = memory.entries([first.id])
    return dict(zip(_MATCH, (entry.words, round(first.distance, 3)), strict=True))

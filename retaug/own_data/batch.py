"""One row of results for each input of a batch."""

from statistics import geometric_mean
from typing import TYPE_CHECKING, Any

from retaug.common.errors import EncoderError, RetaugError
from retaug.data.formats.batches import Item
from retaug.explanation import Explanation
from retaug.retrieval.catalog import Content

if TYPE_CHECKING:  # it imports torch
    from retaug.model import Input, Model
    from retaug.retrieval.memory import Memory

_COLUMNS = (
    "where", "input", "output", "confidence", "far_from_memory", "neighbors", "distances", "error",
    "model",
)  # fmt: skip
_MATCH = ("matched_entry", "matched_distance")  # only where a captioner has entries of the user's


def attempt(
    model: "Model", source: "Input | RetaugError", **options: Any
) -> Explanation | RetaugError:
    """`model.explain` for one input of a batch, where a bad input must not stop the others."""
    if isinstance(source, RetaugError):
        return source
    try:
        return model.explain(source, **options)
    except EncoderError:
        raise
    except RetaugError as error:
        return error


def confidence(explanation: Explanation) -> float:
    """The label's probability, or the geometric mean of those of a caption's words."""
    words = [token.probability for token in explanation.tokens if token.probability]
    return geometric_mean(words) if words else explanation.probabilities[explanation.output]


def result_row(
    item: Item, result: Explanation | RetaugError, model: str, memory: "Memory"
) -> dict[str, object]:
    """The input's own columns, if it came from a table, and then its result or its error."""
    row: dict[str, object] = {}
    match = _match(result, memory)
    for name, cell in item.cells:
        while name in row or name in _COLUMNS or name in match:
            name = f"your {name}"
        row[name] = cell
    row |= dict.fromkeys(_COLUMNS)
    row |= {"where": item.where, "input": item.input, "error": "", "model": model}
    if isinstance(result, RetaugError):
        row["error"] = str(result)
    elif result.refusal:
        row["error"] = result.refusal
    else:
        entries = memory.entries([neighbor.id for neighbor in result.neighbors])
        row["output"] = result.output
        row["confidence"] = round(confidence(result), 4)
        row["far_from_memory"] = result.far_from_memory
        row["neighbors"] = " | ".join(map(_named, entries))
        row["distances"] = " | ".join(f"{neighbor.distance:.3f}" for neighbor in result.neighbors)
    return row | match


def _named(entry: Content) -> str:
    """A labelled text by its place, label and opening; any other entry by its id."""
    if entry.label and entry.text:
        return f"{entry.origin or 'text'} ({entry.label}): {entry.text[:80]}"
    return entry.id


def _match(result: Explanation | RetaugError, memory: "Memory") -> dict[str, object]:
    """The user's own entry that was read first, so that a catalog can be reviewed."""
    if memory.labels or memory.added is None or not memory.added.any():
        return {}
    first = None if isinstance(result, RetaugError) or not result.given else result.given.neighbor
    if not first or not memory.added[memory.row(first.id)]:
        return dict.fromkeys(_MATCH, "")
    (entry,) = memory.entries([first.id])
    return dict(zip(_MATCH, (entry.words, round(first.distance, 3)), strict=True))

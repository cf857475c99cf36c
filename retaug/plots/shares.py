"""How attention divides, and the neighbors' numbers. Every figure and the live view ask here."""

from typing import NamedTuple

from retaug.explanation import Explanation
from retaug.plots.style import INPUT, NEUTRAL, RETRIEVED
from retaug.questions.task import QUESTIONS
from retaug.retrieval.retriever import Neighbor

OF_A_PROMPT = {"rest": ("Rest of the prompt", NEUTRAL), "sink": ("First token (sink)", "#c3c8d0")}


class Part(NamedTuple):
    kind: str  # "input", "neighbors", or one of OF_A_PROMPT
    name: str
    color: str
    shares: list[float]  # for each written word, or for the label


def attention_parts(explanation: Explanation) -> list[Part]:
    """How a model's attention divides. Empty if it has nothing to weigh against its input."""
    attention = explanation.attention
    noun = explanation.task.input_noun
    if "gate" in attention:
        return [Part("input", f"Gate on the {noun}", INPUT, attention["gate"].tolist())]
    slot = "Neighbors" if len(explanation.context) else "Empty slot"
    if "examples" in attention:
        examples = "Passages" if explanation.task is QUESTIONS else "Neighbors"
        return [
            Part("input", noun.capitalize(), INPUT, attention["input"].tolist()),
            Part("neighbors", examples, RETRIEVED, attention["examples"].sum(1).tolist()),
            *(
                Part(kind, name, color, attention[kind].tolist())
                for kind, (name, color) in OF_A_PROMPT.items()
                if kind in attention
            ),
        ]
    if explanation.retrieved_share is None:
        return []
    shares = [explanation.retrieved_share]
    if not explanation.reader.labels:
        shares = [token.retrieved_share or 0 for token in explanation.tokens]
    return [
        Part("input", noun.capitalize(), INPUT, [1 - share for share in shares]),
        Part("neighbors", slot, RETRIEVED, shares),
    ]


def numbered(*explanations: Explanation) -> dict[str, tuple[int, Neighbor]]:
    """Each neighbor's number, by its id: the nearest from 1, and then any others that were read."""
    by_id: dict[str, Neighbor] = {}
    for explanation in explanations:
        read = explanation.given.neighbors if explanation.given else ()
        for neighbor in (*explanation.neighbors, *read):
            by_id.setdefault(neighbor.id, neighbor)
    return {neighbor.id: (number, neighbor) for number, neighbor in enumerate(by_id.values(), 1)}

"""How attention divides, and the neighbors' numbers. Every figure and the live view ask here."""

from typing import NamedTuple

from retaug.explanation import Explanation
from retaug.plots.style import INPUT, NEUTRAL, RETRIEVED
from retaug.retrieval.retriever import Neighbor

OF_A_PROMPT = {"rest": ("Rest of the prompt", NEUTRAL), "sink": ("First token (sink)", "#c3c8d0")}


class Part(NamedTuple):
    kind: str  # "input", "neighbors", or one of OF_A_PROMPT
    name: str
    color: str
    shares: list[float]  # for each written word, or for the label


def attention_parts(explanation: Explanation) -> list[Part]:
    """Empty for a model that has nothing to weigh against its input."""
    attention, noun = explanation.attention, explanation.task.input_noun
    if "gate" in attention:
        return [Part("input", f"Gate on the {noun}", INPUT, attention["gate"].tolist())]
    slot = "Neighbors" if len(explanation.context) else "Empty slot"
    if "examples" in attention:
        return [
            Part("input", noun.capitalize(), INPUT, attention["input"].tolist()),
            Part("neighbors", "Neighbors", RETRIEVED, attention["examples"].sum(1).tolist()),
            *(
                Part(n, *OF_A_PROMPT[n], attention[n].tolist())
                for n in OF_A_PROMPT
                if n in attention
            ),
        ]
    if explanation.retrieved_share is None:
        return []
    shares = [explanation.retrieved_share]
    if explanation.task.writes:
        shares = [token.retrieved_share or 0 for token in explanation.tokens]
    return [
        Part("input", noun.capitalize(), INPUT, [1 - share for share in shares]),
        Part("neighbors", slot, RETRIEVED, shares),
    ]


def numbered(*explanations: Explanation) -> dict[str, tuple[int, Neighbor]]:
    """By id: the nearest from 1, whether or not they were read, and then any others that were."""
    found: dict[str, Neighbor] = {}
    for one in explanations:
        for neighbor in (*one.neighbors, *(one.given.neighbors if one.given else ())):
            found.setdefault(neighbor.id, neighbor)
    return {one.id: (number, one) for number, one in enumerate(found.values(), 1)}

"""A variant's settings, grouped by what they belong to. Light: cards are read without torch."""

from dataclasses import dataclass, field
from typing import Literal

from retaug.retrieval.vocabulary import TargetKind

# Each kind of network, and its class. A subject may add rows.
NETWORKS = {
    "lstm_decoder": "retaug.networks.lstm_decoder:LstmDecoder",
    "classifier": "retaug.networks.classifier:Classifier",
    "vote": "retaug.networks.classifier:Vote",
    "copying_decoder": "retaug.networks.copying_decoder:CopyingDecoder",
    "nic": "retaug.networks.systems:Nic",
    "m_rnn": "retaug.networks.systems:MultimodalRnn",
    "soft_attention": "retaug.networks.systems:SoftAttention",
    "hard_attention": "retaug.networks.systems:HardAttention",
    "reviewnet": "retaug.networks.systems:ReviewNet",
    "semantic_attention": "retaug.networks.attributes:SemanticAttention",
    "lstm_a5": "retaug.networks.attributes:LstmA5",
}


@dataclass(frozen=True)
class Network:
    """Which network a variant has, and how large."""

    kind: str  # a row of NETWORKS
    width: int = 256
    dropout: float = 0.5  # before the output layer
    options: dict[str, bool | int | float] = field(default_factory=dict)  # its own keywords


@dataclass(frozen=True)
class Retrieval:
    """What a network gets of its neighbors, and by which paths."""

    target: TargetKind  # how a neighbor's caption or label y becomes the vector f(y)
    neighbors: int = 1
    initial_memory: bool = True  # r is the first cell state
    multi_level: bool = True  # r competes with the input in level 2
    normalized: bool = True  # standardize f(y), and layer-normalize both level-2 candidates
    exclude_group: bool = True  # never retrieve from the input's own group
    head_start: float = 0.0  # added to the neighbor's level-2 score, to bring about a collapse
    vote: bool = False  # the neighbors' labels also count directly toward a class's score


@dataclass(frozen=True)
class Regularizer:
    """ARNet or one of its two rivals, and when in training it sets in."""

    kind: Literal["zoneout", "sampling", "arnet"]
    strength: float  # a probability, or ARNet's lambda
    start: float = 0.0  # the part of training that goes by without it
    ramp: float = 0.0  # the part over which it then grows to full strength
    power: float = 1.0  # of that growth
    warm_up_epochs: int = 0  # before training, in which it learns against the frozen network

    def at(self, progress: float) -> float:
        """Its strength when training has come this far, from 0 to 1."""
        if progress < self.start:
            return 0.0
        grown = min((progress - self.start) / self.ramp, 1) if self.ramp else 1
        return float(self.strength * grown**self.power)


@dataclass(frozen=True)
class Search:
    """How a decoder's words are chosen."""

    beam: int = 1  # 1 is greedy
    length_power: float = 0.0  # captions are ranked by log-probability / length ** this
    most_uses: int | None = None  # of a word such as "crowd"; nor may three words come twice

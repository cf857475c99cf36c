"""A variant is a row of settings. Each task has a table of them."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from retaug.networks.settings import Network, Regularizer, Retrieval, Search


@dataclass(frozen=True)
class MemorySettings:
    encoder: str | None = None  # in place of the dataset's
    tuned: bool = False  # whether the keys are tuned for the task
    open_vocabulary: bool = False  # whether any word has a vector, and so can be copied
    things: bool = False  # whether it has the sentences about things, and visual word vectors
    sentences: bool = False  # whether it also has sentences, which a second stage learns from


@dataclass(frozen=True)
class Variant:
    """Stored in each card. A new setting needs a default that keeps old cards' meaning."""

    title: str
    network: Network
    retrieval: Retrieval | None = None
    regularizer: Regularizer | None = None
    search: Search = field(default_factory=Search)
    memory: MemorySettings = field(default_factory=MemorySettings)
    continues: str | None = None  # the variant whose weights this one starts from
    recipe: str = "default"  # that trains it, unless the paper's is asked for
    # Of a labeler: what it adds to its network's scores, each weighed on held-out examples.
    parts: tuple[Literal["vote", "phrases", "sentence vector"], ...] = ()
    idea: str = field(default="", compare=False)  # a sentence on its network, with a citation

    def but(self, title: str, **groups: Any) -> "Variant":
        return replace(self, title=title, **groups)

    def continued(self, title: str, first: str, arnet: float = 0.0) -> "Variant":
        """A second stage of the variant `first`: with that lambda, or the paired control.

        Lambda fades in, as a fresh ARNet's error would else swamp the task's.
        """
        regularizer = Regularizer("arnet", arnet, ramp=0.25, power=2.0) if arnet else None
        return self.but(title, continues=first, recipe="continued", regularizer=regularizer)

    def strength(self, kind: str, progress: float = 1.0) -> float:
        """Of that kind of regularizer, when training has come this far; 0 if it has none."""
        own = self.regularizer
        return own.at(progress) if own and own.kind == kind else 0.0

    @property
    def neighbors(self) -> int:
        """How many it reads; without retrieval, the one that tells how far an input is."""
        return self.retrieval.neighbors if self.retrieval else 1

    @property
    def is_arnet_control(self) -> bool:
        """Whether its second stage only matches ARNet's, and adds nothing of its own."""
        return bool(self.continues) and not self.regularizer and self.recipe != "grounding"

    @property
    def multi_level(self) -> bool:
        return bool(self.retrieval and self.retrieval.multi_level)

    @property
    def warm_up_epochs(self) -> int:
        return self.regularizer.warm_up_epochs if self.regularizer else 0


ZONEOUT = Regularizer("zoneout", 0.05)
SAMPLING = Regularizer("sampling", 0.25, ramp=1.0)


def ablations(prefix: str, base: Variant, both: Retrieval) -> dict[str, Variant]:
    """Retrieval by each of its two paths alone."""
    return {
        f"{prefix}-memory-only": base.but(
            "Retrieval, initial memory only", retrieval=replace(both, multi_level=False)
        ),
        f"{prefix}-attention-only": base.but(
            "Retrieval, attention only", retrieval=replace(both, initial_memory=False)
        ),
    }

"""A variant is a row of settings, and a recipe says how to train it. Each task lists its own."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from retaug.networks.settings import Network, Regularizer, Retrieval, Search


@dataclass(frozen=True)
class Recipe:
    name: str
    epochs: int
    batch: int  # examples; a photo brings all its captions
    rate: float
    schedule: Literal["cosine", "plateau", "late"] = "cosine"
    weight_decay: float = 0.0
    clip: float = 5.0
    word_dropout: float = 0.0  # of a classifier's word vectors
    select_by: Literal["cider", "bleu4", "accuracy"] = "cider"
    optimizer: Literal["adam", "soap"] = "adam"
    region_dropout: float = 0.0  # of a photo's channels
    smoothing: float = 0.0  # of the labels
    neighbor_dropout: float = 0.0  # the share of examples that get no neighbor
    input_dropout: float = 0.0  # the share of examples that get no photo
    own_words: float = 0.0  # the share whose nearest neighbor has the very words to be written
    bfloat16: bool = False  # for the arithmetic, where the processor has it
    most_neighbors: int | None = None  # in training; in use, the variant may read more
    every_step: float = 0.0  # the weight of asking for the label all along the sequence
    calibrated: bool = False  # the scores' scale, and any vote's, are fitted to validation data
    epoch_share: float = 1.0  # of the batches, after which an epoch ends
    wrong_neighbors: float = 0.0  # the share of examples that get some or only random neighbors
    names: float = 0.0  # the share whose subject is named by the first neighbor
    most_photos: int | None = None  # that are encoded; the other training photos are made up
    wrong_details: float = 0.0  # the share of things whose sentence has another scene


PAPER = Recipe("paper", epochs=100, batch=32, rate=4e-4, schedule="plateau", select_by="bleu4")


@dataclass(frozen=True)
class MemorySettings:
    encoder: str | None = None  # in place of the dataset's
    tuned: bool = False  # whether the keys are tuned for the task
    open_vocabulary: bool = False  # whether any word has a vector, and so can be copied
    things: bool = False  # whether it has the sentences about things, and visual word vectors
    sentences: bool = False  # whether it also has sentences, which a second stage learns from


@dataclass(frozen=True)
class Variant:
    """All the settings that make one kind of model.

    Stored in each card. A new setting needs a default that keeps old cards' meaning.
    """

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
        """The strength of that regularizer when training has come this far; 0 without it."""
        regularizer = self.regularizer
        return regularizer.at(progress) if regularizer and regularizer.kind == kind else 0.0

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


SYSTEMS = {
    "nic": Variant(
        "Show and Tell",
        Network("nic"),
        idea="The LSTM sees the photo once, as if it were the sentence's first word (Vinyals and "
        "others, 2015).",
    ),
    "m-rnn": Variant(
        "m-RNN",
        Network("m_rnn"),
        idea="A plain recurrent network reads the words alone, and the photo joins it just before "
        "each word is chosen (Mao and others, 2015).",
    ),
    "soft-attention": Variant(
        "Soft Attention",
        Network("soft_attention"),
        idea="Each word reads a weighted mean of the photo's regions, through a gate that says how "
        "much the photo matters now (Xu and others, 2015).",
    ),
    "hard-attention": Variant(
        "Hard Attention",
        Network("hard_attention"),
        idea="Each word sees one region only, which the model learned to pick by trial and error "
        "(Xu and others, 2015).",
    ),
    "semantic-attention": Variant(
        "Semantic Attention",
        Network("semantic_attention"),
        idea="A detector names ten attributes, which are words that suit the photo, and each word "
        "attends over those (You and others, 2016).",
    ),
    "reviewnet": Variant(
        "ReviewNet",
        Network("reviewnet"),
        idea="It goes over its input eight times before it writes, and each word attends over "
        "those eight reviews (Yang and others, 2016).",
    ),
    "lstm-a5": Variant(
        "LSTM-A5",
        Network("lstm_a5"),
        idea="A detector says how likely each common word is for the photo, and the LSTM reads "
        "these attributes with every word (Yao and others, 2017).",
    ),
}


FAMILIES = ("best", "external", "plain", "retrieval", "exposure bias", "history", "simple baseline")
_REGULARIZERS = {
    "zoneout": "In training, some units keep their old value at each step (Krueger and others, "
    "2017).",
    "sampling": "In training, it is sometimes fed its own last word and not the true one (Bengio "
    "and others, 2015).",
    "arnet": "In training, a second LSTM must recover each state from the next (Chen and others, "
    "2018).",
}
_SENTENCES = (
    "A second LSTM reads short texts. Their neighbors are sentences of reviews, which another "
    "model labelled (DistilBERT; Sanh and others, 2019)."
)
_TARGETS = {
    "signs": ", as a vector of signs",
    "avg": ", as the mean of word vectors",
    "weighted": ", as word vectors weighted by their length",
    "contextual": ", as a sentence vector",
    "words": ", word by word",
}


def family(variant: Variant) -> str:
    if variant.regularizer or variant.is_arnet_control:
        return "exposure bias"
    if variant.network.kind == "vote":
        return "simple baseline"
    if variant.memory.tuned or variant.memory.open_vocabulary or variant.parts:
        return "best"
    return "history" if variant.idea else "retrieval" if variant.retrieval else "plain"


def idea(variant: Variant) -> str:
    return f"{_idea(variant)} {_SENTENCES}" if variant.memory.sentences else _idea(variant)


def _idea(variant: Variant) -> str:
    if variant.network.kind == "vote":
        return f"A baseline with no LSTM: it answers by the {' and '.join(variant.parts)} alone."
    if variant.parts:
        return "An LSTM, weighed with regressions on the text's phrases and its sentence vector."
    if variant.regularizer:
        network = _retrieval(variant.retrieval) if variant.retrieval else variant.idea
        return f"{network} {_REGULARIZERS[variant.regularizer.kind]}".strip()
    if variant.is_arnet_control:
        return "Trained as long as ARNet, but without it: the control that ARNet has to beat."
    if variant.retrieval:
        return _retrieval(variant.retrieval)
    if variant.network.options.get("attention", True):
        return variant.idea or "An LSTM attends over its input (Bahdanau and others, 2015)."
    return "An LSTM without attention, which answers from one summary (Sutskever and others, 2014)."


def _retrieval(retrieval: Retrieval) -> str:
    if retrieval.head_start:
        return (
            "An exhibit of a fault: it starts with all attention on the nearest training example, "
            "and so learns to copy that one's label and never to read its input."
        )
    what = "answer of the nearest training example"
    if retrieval.neighbors > 1:
        what = f"answers of the {retrieval.neighbors} nearest training examples"
    differences = {
        " That only sets the LSTM's initial memory.": not retrieval.multi_level,
        " That only enters by attention.": not retrieval.initial_memory,
        " Nothing is normalized, as in the paper's equations.": not retrieval.normalized,
    }
    return (
        f"Beside its input it reads the {what}{_TARGETS[retrieval.target]} "
        "(Ramos and others, 2021)."
        + "".join(sentence for sentence, holds in differences.items() if holds)
    )

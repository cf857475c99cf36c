"""Says in a sentence what a variant is, and which family it belongs to."""

from retaug.networks.settings import Retrieval
from retaug.tasks.variants import Variant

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


def _retrieval(own: Retrieval) -> str:
    if own.head_start:
        return (
            "An exhibit of a fault: it starts with all attention on the nearest training example, "
            "and so learns to copy that one's label and never to read its input."
        )
    what = "answer of the nearest training example"
    if own.neighbors > 1:
        what = f"answers of the {own.neighbors} nearest training examples"
    differences = {
        " That only sets the LSTM's initial memory.": not own.multi_level,
        " That only enters by attention.": not own.initial_memory,
        " Nothing is normalized, as in the paper's equations.": not own.normalized,
    }
    return (
        f"Beside its input it reads the {what}{_TARGETS[own.target]} (Ramos and others, 2021)."
        + "".join(sentence for sentence, holds in differences.items() if holds)
    )

"""Says in a sentence what a variant is, and which family it belongs to."""

from retaug.tasks.variants import Variant

FAMILIES = ("best", "external", "plain", "retrieval", "exposure bias", "history", "cheap rival")
_REGULARIZERS = {
    "zoneout": "In training, some units keep their old value at each step (Krueger and others, "
    "2017).",
    "sampling": "In training, it is sometimes fed its own last word and not the true one (Bengio "
    "and others, 2015).",
    "arnet": "In training, a second LSTM must recover each state from the next (Chen and others, "
    "2018).",
}


def family(variant: Variant) -> str:
    if variant.regularizer or variant.continues:
        return "exposure bias"
    if variant.network.kind == "vote":
        return "cheap rival"
    if variant.memory.tuned or variant.memory.open_vocabulary or variant.parts:
        return "best"
    return "history" if variant.idea else "retrieval" if variant.retrieval else "plain"


def idea(variant: Variant) -> str:
    if variant.network.kind == "vote":
        return f"A cheap rival with no LSTM: it answers by the {' and '.join(variant.parts)} alone."
    if variant.parts:
        return "An LSTM, weighed with regressions on the text's phrases and its sentence vector."
    if variant.regularizer:
        return f"{variant.idea} {_REGULARIZERS[variant.regularizer.kind]}".strip()
    if variant.continues:
        return "Trained as long as ARNet, but without it: the control that ARNet has to beat."
    if variant.retrieval:
        what = "nearest training example"
        what = f"{variant.neighbors} {what}s" if variant.neighbors > 1 else what
        return f"Beside its input it reads the answer of the {what} (Ramos and others, 2021)."
    if variant.network.options.get("attention", True):
        return variant.idea or "An LSTM attends over its input (Bahdanau and others, 2015)."
    return "An LSTM without attention, which answers from one summary (Sutskever and others, 2014)."

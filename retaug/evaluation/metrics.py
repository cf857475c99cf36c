"""Scores, in two steps: numbers for each example, and then a score from any sample of examples."""

import string
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug.data.text import tokenize

Columns = Mapping[str, NDArray[Any]]  # the first axis of each is the example
TITLES = {
    **{f"bleu{order}": f"BLEU-{order}" for order in (1, 2, 3, 4)},
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "spice": "SPICE",
    "bertscore": "BERTScore",
    "d_mc": "d_mc",
    "d_pw": "d_pw",
    "d_pw_strangers": "Unpaired distance",
    "d_pw_ratio": "Relative gap",
    "mistake_cost": "Cost of a mistake",
    "answer_f1": "F1",
    "accuracy": "Accuracy",
    "f1": "Macro F1",
    "calibration_error": "Calibration error",
}
BRIEF = ("bleu4", "cider", "accuracy")  # for where there is little room
UNSEEN = "_unseen"  # ends the name of a score without the test comments that training had too
EXPOSURE = ("d_mc", "d_pw", "d_pw_strangers", "d_pw_ratio", "mistake_cost")
LOWER_IS_BETTER = ("d_mc", "d_pw", "d_pw_ratio", "mistake_cost", "calibration_error")
_CALIBRATION_BINS = 10


def plain(caption: str) -> str:
    """A caption as the models write it: in lower case, without punctuation."""
    return " ".join(tokenize(caption, "caption"))


def as_scored(
    captions: Sequence[str], references: Sequence[Sequence[str]]
) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
    """References and captions in the form that pycocoevalcap takes."""
    return (
        {row: [plain(text) for text in texts] for row, texts in enumerate(references)},
        {row: [plain(caption)] for row, caption in enumerate(captions)},
    )


def caption_columns(captions: Sequence[str], references: Sequence[Sequence[str]]) -> Columns:
    from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge

    truths, written = as_scored(captions, references)
    counts = [cook_test(written[row][0], cook_refs(truths[row]), "closest") for row in truths]
    return {
        # For orders 1 to 4, those matched and those written; then both lengths.
        "ngrams": np.array(
            [[*c["correct"], *c["guess"], c["testlen"], c["reflen"]] for c in counts], np.int16
        ),
        "rouge_l": Rouge().compute_score(truths, written)[1].astype(np.float32),
        "cider": Cider().compute_score(truths, written)[1].astype(np.float32),
    }


def answer_f1(answer: str, references: Sequence[str]) -> float:
    """SQuAD's F1: over the words, without articles and punctuation, against the best reference."""

    def words(text: str) -> Counter[str]:
        bare = text.lower().translate(str.maketrans("", "", string.punctuation))
        return Counter(word for word in bare.split() if word not in ("a", "an", "the"))

    answered = words(answer)
    return max(
        2 * (answered & reference).total() / max(answered.total() + reference.total(), 1)
        for reference in map(words, references)
    )


def label_columns(probabilities: NDArray[np.float32], truth: NDArray[np.integer]) -> Columns:
    return {
        "truth": truth.astype(np.int16),
        "answer": probabilities.argmax(1).astype(np.int16),
        "confidence": probabilities.max(1).astype(np.float16),
    }


def score(metric: str, columns: Columns, rows: NDArray[np.int64] | slice = slice(None)) -> float:
    function, needs = METRICS[metric]
    return function(*(columns[need][rows] for need in needs))


def scores(columns: Columns) -> dict[str, float]:
    """Every metric that these columns allow."""
    return {
        name: metric(*(columns[need] for need in needs))
        for name, (metric, needs) in METRICS.items()
        if set(needs) <= set(columns)
    }


def unseen_scores(columns: Columns, unseen: NDArray[Any]) -> dict[str, float]:
    """The scores of the rows `unseen`, each under a name of its own."""
    part = {name: column[unseen] for name, column in columns.items()}
    return {name + UNSEEN: score for name, score in scores(part).items()}


def on_unseen(scores: Mapping[str, float]) -> dict[str, float]:
    """Those of the scores that `unseen_scores` gave, under their plain names."""
    return {name.removesuffix(UNSEEN): s for name, s in scores.items() if name.endswith(UNSEEN)}


def label_metric(truth: NDArray[np.integer]) -> str:
    """Accuracy; or F1 if one class is twice as common as another, which accuracy would overlook."""
    counts = np.unique(truth, return_counts=True)[1]
    return "f1" if counts.max() >= 2 * counts.min() else "accuracy"


def confusion(
    truth: NDArray[np.integer], answer: NDArray[np.integer], classes: int = 0
) -> NDArray[np.int64]:
    """The confusion matrix. Its rows are the true classes, and its columns the answers."""
    classes = classes or int(max(truth.max(), answer.max())) + 1
    cells = truth.astype(np.int64) * classes + answer
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def class_scores(table: NDArray[np.int64], number: int) -> dict[str, float]:
    """One class's precision, recall and F1, from the confusion matrix."""
    right = table[number, number]
    answers = table[:, number].sum()
    examples = table[number].sum()
    below = {"Precision": answers, "Recall": examples, "F1": (answers + examples) / 2}
    return {name: float(right / count) if count else 0.0 for name, count in below.items()}


def _bleu(order: int, ngrams: NDArray[np.int16]) -> float:
    matched, written, (length, reference_length) = np.split(ngrams.sum(0), [4, 8])
    precision = np.prod(matched[:order] / np.maximum(written[:order], 1)) ** (1 / order)
    return float(precision * np.exp(min(0, 1 - reference_length / max(length, 1))))


def _mean(values: NDArray[Any]) -> float:
    return float(values.mean(dtype=np.float64))


def _ratio(above: NDArray[Any], below: NDArray[Any]) -> float:
    return _mean(above) / max(_mean(below), 1e-12)


def _accuracy(truth: NDArray[np.integer], answer: NDArray[np.integer]) -> float:
    return _mean(truth == answer)


def _macro_f1(truth: NDArray[np.integer], answer: NDArray[np.integer]) -> float:
    table = confusion(truth, answer)
    mentions = table.sum(0) + table.sum(1)
    return _mean(2 * table.diagonal()[mentions > 0] / mentions[mentions > 0])


def _calibration_error(
    truth: NDArray[np.integer], answer: NDArray[np.integer], confidence: NDArray[np.floating]
) -> float:
    confidence = confidence.astype(np.float64)
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - (truth == answer))).sum() / len(truth))


# Each metric's function, and the columns that it takes.
METRICS: dict[str, tuple[Callable[..., float], tuple[str, ...]]] = {
    **{f"bleu{order}": (partial(_bleu, order), ("ngrams",)) for order in (1, 2, 3, 4)},
    **{name: (_mean, (name,)) for name in ("rouge_l", "cider", "spice", "bertscore", "d_pw")},
    "answer_f1": (_mean, ("answer_f1",)),
    "d_pw_strangers": (_mean, ("d_pw_strangers",)),
    "d_pw_ratio": (_ratio, ("d_pw", "d_pw_strangers")),
    "mistake_cost": (_mean, ("mistake_cost",)),
    "accuracy": (_accuracy, ("truth", "answer")),
    "f1": (_macro_f1, ("truth", "answer")),
    "calibration_error": (_calibration_error, ("truth", "answer", "confidence")),
}

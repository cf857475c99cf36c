"""Cheap alternatives that a network has to beat to be worth training."""

import numpy as np

from retaug.data.dataset import Dataset
from retaug.evaluation import metrics
from retaug.evaluation.held_out import Evaluation
from retaug.retrieval.memory import Memory
from retaug.retrieval.ngrams import learn_ngrams, logistic
from retaug.retrieval.retriever import Retriever
from retaug.tasks.splits import look_up

_PENALTIES = (1, 10, 100)  # scikit-learn's C


def copy_neighbor(dataset: Dataset, memory: Memory) -> Evaluation:
    """Its outputs are the dataset's own captions, so they are scored but not kept."""
    rows = look_up(dataset, dataset.test, Retriever(memory)).neighbors[:, 0]
    if dataset.has_labels:
        return Evaluation({"answer": memory.target_rows[rows].astype(np.int16)}, {})
    copied = [entry.captions[0] for entry in memory.entries([memory.ids[row] for row in rows])]
    references = [example.targets for example in dataset.test]
    return Evaluation(dict(metrics.caption_columns(copied, references)), {})


def tfidf(dataset: Dataset, memory: Memory) -> Evaluation:
    """The n-gram classifier on words and word pairs, its penalty chosen on validation data."""
    from scipy.special import softmax

    texts = [[example.input for example in split] for split in dataset.splits.values()]
    truths = [
        np.array([dataset.labels.index(e.targets[0]) for e in s]) for s in dataset.splits.values()
    ]
    ngrams, train = learn_ngrams(texts[0], "words", classes := len(dataset.labels))
    validation, test = map(ngrams.matrix, texts[1:])
    weights, bias = max(
        (logistic(train, truths[0], classes, c, max_iter=1000) for c in _PENALTIES),
        key=lambda fit: np.mean((validation @ fit[0].T + fit[1]).argmax(1) == truths[1]),
    )
    probabilities = softmax(test @ weights.T + bias, axis=1)
    return Evaluation(dict(metrics.label_columns(probabilities, truths[2])), {})


BASELINES = {"copy": copy_neighbor, "tfidf": tfidf}

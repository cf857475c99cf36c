"""Cheap alternatives that a network has to beat to be worth training."""

import numpy as np

from retaug.data.dataset import Dataset
from retaug.data.text import tokenize
from retaug.evaluation import metrics
from retaug.evaluation.held_out import Evaluation
from retaug.retrieval.memory import Memory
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
    """Logistic regression on words and word pairs, its penalty chosen on validation data."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    vectorizer = TfidfVectorizer(
        tokenizer=lambda text: tokenize(text, "review"),
        token_pattern=None,
        ngram_range=(1, 2),
        max_features=300_000,
        sublinear_tf=True,
    )
    splits = (dataset.train, dataset.validation, dataset.test)
    train = vectorizer.fit_transform(example.input for example in dataset.train)
    validation, test = (vectorizer.transform(e.input for e in split) for split in splits[1:])
    truths = [np.array([dataset.labels.index(e.targets[0]) for e in split]) for split in splits]
    fits = (LogisticRegression(C=c, max_iter=1000).fit(train, truths[0]) for c in _PENALTIES)
    best = max(fits, key=lambda fit: fit.score(validation, truths[1]))
    return Evaluation(dict(metrics.label_columns(best.predict_proba(test), truths[2])), {})


RIVALS = {"copy": copy_neighbor, "tfidf": tfidf}

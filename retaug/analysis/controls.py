"""Scores a retrieval model with other neighbors than its own, and the neighbor without a model."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug.analysis.metrics import caption_scores, plain
from retaug.data.dataset import Dataset
from retaug.memory.memory import Memory
from retaug.tasks.labeler import Labeler
from retaug.tasks.predictor import Predictor
from retaug.tasks.splits import Split
from retaug.tasks.writer import Writer

Controls = dict[str, dict[str, float]]  # scores by control; "changed" is the share of outputs


def copied_captions(memory: Memory, dataset: Dataset) -> list[str]:
    """What each memory entry would hand over: its first caption."""
    first = {
        example.id: example.targets[0] for example in (*dataset.train, *dataset.captions_alone)
    }
    return [first[name] for name in memory.ids]


def caption_controls(
    model: Writer, dataset: Dataset, split: Split, outputs: Sequence[str]
) -> Controls:
    references = [example.targets for example in split.examples]
    stored = copied_captions(model.memory, dataset)
    written = {
        "true": outputs,
        "random": model.captions(split, model.targets(_random_rows(model, split))),
        "absent": model.captions(split, model.absent(len(outputs))),
        "oracle": model.captions(split, model.targets(_oracle_rows(stored, references))),
        "copy": [stored[row] for row in split.neighbors[:, 0]],
    }
    if split.neighbors.shape[1] > 1:
        examples = {example.id: example for example in (*dataset.train, *dataset.captions_alone)}
        found = ([examples[model.memory.ids[row]] for row in rows] for rows in split.neighbors)
        written["typical"] = [most_typical([c for e in near for c in e.targets]) for near in found]
    if model.task.has_regions:
        written["blind"] = model.captions(split, blind=True)
    return {
        name: caption_scores(captions, references) | {"changed": _changed(captions, outputs)}
        for name, captions in written.items()
    }


def label_controls(
    model: Labeler, split: Split, own: NDArray[np.float32], absent: NDArray[np.float32]
) -> dict[str, NDArray[np.int64]]:
    """The answers under each, given the probabilities with the true neighbors and with none."""
    texts = model.texts(split)
    truth = model.label_numbers(split.examples)
    labels = model.memory.target_rows
    nearest, answers = labels[split.neighbors], own.argmax(1)  # (texts, neighbors)
    # The next class along; with two classes that is the opposite one.
    opposite = (nearest + 1) % len(model.memory.labels)
    flipped = model.answers(texts, model.of_labels(opposite)).probabilities.argmax(1)

    def given(label: NDArray[np.integer]) -> NDArray[np.int64]:
        """Runs only the texts that were not yet seen with these labels."""
        as_own, as_opposite = ((label == known).all(1) for known in (nearest, opposite))
        result: NDArray[np.int64] = np.where(as_own, answers, flipped)
        new = np.flatnonzero(~as_own & ~as_opposite)
        fresh = model.answers([texts[row] for row in new], model.of_labels(label[new]))
        result[new] = fresh.probabilities.argmax(1)
        return result

    return {
        "true": answers,
        "random": given(labels[_random_rows(model, split)]),
        "absent": absent.argmax(1),
        "oracle": given(truth[:, None]),
        "opposite": flipped,
        "copy": voted(nearest),
    }


def most_typical(captions: Sequence[str]) -> str:
    """The one that has most in common with the others, by phrases of one to four words."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    counter = TfidfVectorizer(ngram_range=(1, 4), token_pattern=r"\S+", use_idf=False, binary=True)
    phrases = counter.fit_transform(map(plain, captions))
    return captions[int((phrases @ phrases.T).sum(1).argmax())]


def voted(labels: NDArray[np.integer]) -> NDArray[np.int64]:
    """The commonest in each row; a tie goes to the nearer neighbor."""
    return np.array([Counter(row).most_common(1)[0][0] for row in labels.tolist()])


def _random_rows(model: Predictor, split: Split) -> NDArray[np.int64]:
    return np.random.default_rng(0).integers(len(model.memory), size=split.neighbors.shape)


def _oracle_rows(stored: Sequence[str], references: Sequence[Sequence[str]]) -> NDArray[np.int64]:
    """The stored caption nearest to the true ones, by TF-IDF over one- and two-word phrases."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics import pairwise_distances_argmin

    tfidf = TfidfVectorizer(ngram_range=(1, 2))
    captions = tfidf.fit_transform(stored)
    truths = tfidf.transform(" ".join(texts) for texts in references)
    return np.asarray(pairwise_distances_argmin(truths, captions, metric="cosine"))


def _changed(outputs: Any, own: Any) -> float:
    return float(np.mean(np.asarray(outputs) != np.asarray(own)))

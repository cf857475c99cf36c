"""Keys tuned for the task: the encoder's key, shortened, beside a linear model's prediction.

For a photo, that model predicts its captions' words from its key; for a text, its label from its
phrases. A stored key holds the prediction of a fit that left its example out. Else every training
example would find neighbors that are right, and a network would learn to trust them blindly.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug.data.text import tokenize
from retaug.retrieval.packed import Vectors

_DIMENSIONS = 128  # of the shortened key, and at most of a prediction of words
_FOLDS = 5
_SAMPLE = 10_000  # keys that the axes are found from
_FEWEST_TEXTS, _MOST_WEIGHTS = 3, 1_000_000  # with a phrase; of all phrases and classes
_WORDS_PENALTY, _LABEL_PENALTY = 0.1, 0.5
_LABEL_WEIGHT = 4.0  # of the prediction, against the shortened key's length of 1

Phrases = NDArray[np.uint32]  # sorted checksums


@dataclass(frozen=True, eq=False)
class Tuning:
    center: Vectors  # (channels,)
    axes: Vectors  # (dimensions, channels)
    weights: NDArray[np.floating]  # (predictions, channels or phrases)
    offset: Vectors  # (predictions,)
    phrases: Phrases  # none for photos

    def keys(self, encoded: Vectors, texts: Sequence[str]) -> Vectors:
        """`encoded` are the encoder's keys. Photos need no `texts`."""
        if len(self.phrases):
            inputs = _matrix([_phrases(text) for text in texts], self.phrases)
        else:
            inputs = unit(encoded)
        return self.joined(encoded, inputs @ self.weights.T + self.offset)

    def joined(self, encoded: Vectors, predictions: Vectors) -> Vectors:
        predictions = (
            _LABEL_WEIGHT * predictions.clip(-1, 1) if len(self.phrases) else unit(predictions)
        )
        shortened = unit((unit(encoded) - self.center) @ self.axes.T)
        return np.concatenate([shortened, predictions], axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Centering:
    """In a shared space, photos and sentences lie in two clouds. This lays one on the other."""

    center: Vectors  # of the photos
    sentences: Vectors  # the center of their captions

    def keys(self, encoded: Vectors, texts: Sequence[str]) -> Vectors:
        return unit(encoded - self.center)

    def sentence_keys(self, each: Sequence[Vectors]) -> Vectors:
        """`each` has the vectors of an entry's sentences."""
        return unit(np.stack([own.mean(0) for own in each]) - self.sentences)


def tune_on_captions(
    keys: Vectors, captions: Sequence[str], families: NDArray[np.int32]
) -> tuple[Tuning, Vectors]:
    """`captions` has all of each photo's in one text. Also gives the keys to store."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.utils.extmath import randomized_svd

    words = TfidfVectorizer(analyzer=lambda text: tokenize(text, "caption")).fit_transform(captions)
    truths = words @ randomized_svd(words, _DIMENSIONS, random_state=0)[2].T
    truths, inputs = truths - truths.mean(0), unit(keys)

    def fit(rows: Any) -> tuple[Vectors, Vectors]:
        return ridge(inputs[rows], truths[rows], _WORDS_PENALTY)

    return _tuned(keys, inputs, fit, families, np.empty(0, np.uint32))


def tune_on_labels(
    keys: Vectors, texts: Sequence[str], labels: NDArray[np.int32], families: NDArray[np.int32]
) -> tuple[Tuning, Vectors]:
    """Each phrase is scaled by how unevenly the classes use it (Wang and Manning, 2012)."""
    from scipy.sparse import diags_array

    members = labels[:, None] == np.arange(labels.max() + 1)
    truths = np.where(members[:, 1:] if members.shape[1] == 2 else members, 1, -1).astype(
        np.float32
    )
    each = [_phrases(text) for text in texts]
    known, counts = np.unique(np.concatenate(each), return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: _MOST_WEIGHTS // truths.shape[1]]
    known = np.sort(known[commonest[counts[commonest] >= min(_FEWEST_TEXTS, counts.max())]])
    inputs = _matrix(each, known)

    def fit(rows: Any) -> tuple[Vectors, Vectors]:
        uses = 1 + inputs[rows].sign().T @ members[rows].astype(np.float32)  # (phrases, classes)
        unevenness = np.ptp(np.log(uses / uses.sum(0)), axis=1)
        weights, offset = ridge(
            inputs[rows] @ diags_array(unevenness), truths[rows], _LABEL_PENALTY
        )
        return (weights * unevenness).astype(np.float16), offset

    return _tuned(keys, inputs, fit, families, known)


def _tuned(
    keys: Vectors, inputs: Any, fit: Any, families: NDArray[np.int32], phrases: Phrases
) -> tuple[Tuning, Vectors]:
    sample = unit(keys[:: len(keys) // _SAMPLE + 1])
    axes = np.linalg.svd(sample - sample.mean(0), full_matrices=False).Vh[:_DIMENSIONS]
    weights, offset = fit(np.arange(len(keys)))
    tuning = Tuning(sample.mean(0), axes, weights, offset, phrases)
    predictions = np.zeros((len(keys), len(tuning.offset)), np.float32)
    for fold in np.unique(folds := families % _FOLDS):
        weights, offset = fit(np.flatnonzero(folds != fold))
        predictions[folds == fold] = inputs[np.flatnonzero(folds == fold)] @ weights.T + offset
    return tuning, tuning.joined(keys, predictions)


def ridge(inputs: Any, truths: Vectors, penalty: float) -> tuple[Vectors, Vectors]:
    from sklearn.linear_model import Ridge

    fitted = Ridge(penalty, tol=1e-3).fit(inputs, truths)
    return np.array(fitted.coef_, np.float32, ndmin=2), np.array(
        fitted.intercept_, np.float32, ndmin=1
    )


def _phrases(text: str) -> Phrases:
    """Of one to three words."""
    words = tokenize(text, "review")
    runs = (" ".join(words[i : i + n]) for n in (1, 2, 3) for i in range(len(words) - n + 1))
    return np.unique(np.fromiter((zlib.crc32(run.encode()) for run in runs), np.uint32))


def _matrix(texts: Sequence[Phrases], known: Phrases) -> Any:
    """Sparse (texts, known phrases), with rows of length 1."""
    from scipy.sparse import csr_array

    places = ((own, known.searchsorted(own).clip(max=len(known) - 1)) for own in texts)
    columns = [place[known[place] == own].astype(np.int32) for own, place in places]
    counts = np.array([len(row) for row in columns])
    values = np.repeat(np.maximum(counts, 1) ** -0.5, counts).astype(np.float32)
    starts = np.concatenate([[0], counts.cumsum()])
    return csr_array((values, np.concatenate(columns), starts), (len(texts), len(known)))


def unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))

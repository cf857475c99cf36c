"""Keys tuned for the task: the encoder's key, shortened, beside a linear model's prediction.

For a photo, that model predicts its captions' words from its key; for a text, its label from its
n-grams. A stored key holds the prediction of a fit that left its example out. Else every training
example would find neighbors that are right, and a network would learn to trust them blindly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug.data.text import tokenize
from retaug.retrieval.ngrams import NO_NGRAMS, LinearModel, Ngrams, learn_ngrams, out_of_fold, ridge
from retaug.retrieval.packed import Vectors, unit

_DIMENSIONS = 128  # of the shortened key, and at most of a prediction of words
_FOLDS = 5
_SAMPLE = 10_000  # keys that the axes are found from
_WORDS_PENALTY = 0.1
_LABEL_PENALTY = 0.5
_LABEL_WEIGHT = 4.0  # of the prediction, against the shortened key's length of 1
_APART = 3.0  # short texts from long ones; two shortened keys are at most 2 apart


@dataclass(frozen=True, eq=False)
class Tuning:
    center: Vectors  # (channels,)
    axes: Vectors  # (dimensions, channels)
    predictor: LinearModel
    longest: int = 0  # in tokens, if it is for short texts only

    def keys(self, encoded: Vectors, texts: Sequence[str]) -> Vectors:
        """The tuned keys, from the encoder's keys in `encoded`. Photos need no `texts`."""
        return self.joined(encoded, self.predictor.scores(texts, encoded))

    def joined(self, encoded: Vectors, predictions: Vectors) -> Vectors:
        of_labels = self.predictor.ngram_weights.size
        predictions = _LABEL_WEIGHT * predictions.clip(-1, 1) if of_labels else unit(predictions)
        shortened = unit((unit(encoded) - self.center) @ self.axes.T)
        return np.concatenate([shortened, predictions], axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class ByLength:
    """Gives short texts keys of their own, apart from all others, so that like retrieves like."""

    long: Tuning
    short: Tuning

    @property
    def center(self) -> Vectors:
        return self.long.center

    def keys(self, encoded: Vectors, texts: Sequence[str]) -> Vectors:
        most = self.short.longest
        is_short = np.array(
            [len(tokenize(text, "review", (most + 1, 0))) <= most for text in texts]
        )
        parts = []
        for short in np.unique(is_short).tolist():
            rows = np.flatnonzero(is_short == short)
            tuning = self.short if short else self.long
            parts.append(
                placed(tuning.keys(encoded[rows], [texts[row] for row in rows.tolist()]), short)
            )
        return np.concatenate(parts)[np.argsort(np.argsort(is_short, kind="stable"))]


def placed(keys: Vectors, short: bool) -> Vectors:
    """The keys with one more dimension, which sets short texts apart from long ones."""
    return np.pad(keys, [(0, 0), (0, 1)], constant_values=_APART * short)


@dataclass(frozen=True, eq=False)
class Centering:
    """In a shared space, photos and sentences lie in two clouds. This lays one on the other."""

    center: Vectors  # of the photos
    sentences: Vectors  # the center of their captions
    things: Vectors | None = None  # the center of the sentences about things, if there are any

    def keys(self, encoded: Vectors, texts: Sequence[str]) -> Vectors:
        return unit(encoded - self.center)

    def sentence_keys(self, each: Sequence[Vectors]) -> Vectors:
        """A key for each entry, from the vectors of its sentences."""
        return unit(np.stack([vectors.mean(0) for vectors in each]) - self.sentences)


def uncentered(keys: Vectors, center: Vectors) -> Vectors:
    """The vectors of length 1 that gave these keys, when `center` was taken from them."""
    along = keys @ center
    lengths = np.sqrt((along**2 + 1 - center @ center).clip(min=0)) - along
    return np.asarray(center + lengths[..., None] * keys, np.float32)


def tune_on_captions(
    keys: Vectors, captions: Sequence[str], families: NDArray[np.int32]
) -> tuple[Tuning, Vectors]:
    """A tuning for photos, and the keys to store. `captions` has one text for each photo."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.utils.extmath import randomized_svd

    words = TfidfVectorizer(analyzer=lambda text: tokenize(text, "caption")).fit_transform(captions)
    truths = words @ randomized_svd(words, _DIMENSIONS, random_state=0)[2].T
    truths = truths - truths.mean(0)
    inputs = unit(keys)

    def fit(rows: Any) -> tuple[Vectors, Vectors]:
        return ridge(inputs[rows], truths[rows], _WORDS_PENALTY)

    return _tuned(keys, inputs, fit, families, NO_NGRAMS)


def tune_on_labels(
    keys: Vectors,
    texts: Sequence[str],
    labels: NDArray[np.int32],
    families: NDArray[np.integer],
    like: Tuning | None = None,
) -> tuple[Tuning, Vectors]:
    """Each n-gram is scaled by how unevenly the classes use it (Wang and Manning, 2012).

    Sentences are shortened `like` the reviews that they join, and their negations are marked.
    """
    from scipy.sparse import diags_array

    members = labels[:, None] == np.arange(labels.max() + 1)
    signs = np.where(members, 1, -1).astype(np.float32)
    truths = signs[:, 1:] if members.shape[1] == 2 else signs
    ngrams, inputs = learn_ngrams(texts, "negation" if like else "trigrams", truths.shape[1])

    def fit(rows: Any) -> tuple[Vectors, Vectors]:
        uses = 1 + inputs[rows].sign().T @ members[rows].astype(np.float32)  # (n-grams, classes)
        unevenness = np.ptp(np.log(uses / uses.sum(0)), axis=1)
        weights, bias = ridge(inputs[rows] @ diags_array(unevenness), truths[rows], _LABEL_PENALTY)
        return (weights * unevenness).astype(np.float16), bias

    return _tuned(keys, inputs, fit, families, ngrams, like)


def predictor(ngrams: Ngrams, weights: Vectors, bias: Vectors) -> LinearModel:
    """A tuning's linear model. It reads the n-grams if there are any, and else the key."""
    unused = weights[:, :0]
    if len(ngrams.hashes):
        return LinearModel(ngrams, weights, unused, bias)
    return LinearModel(ngrams, unused, weights, bias)


def _tuned(
    keys: Vectors,
    inputs: Any,
    fit: Any,
    families: NDArray[np.integer],
    ngrams: Ngrams,
    like: Tuning | None = None,
) -> tuple[Tuning, Vectors]:
    if like:
        center = like.center
        axes = like.axes
    else:
        sample = unit(keys[:: len(keys) // _SAMPLE + 1])
        center = sample.mean(0)
        axes = np.linalg.svd(sample - center, full_matrices=False).Vh[:_DIMENSIONS]
    predictions, fits = out_of_fold(inputs, families % _FOLDS, fit)
    tuning = Tuning(center, axes, predictor(ngrams, *fits[-1]))
    return tuning, tuning.joined(keys, predictions)

"""The n-gram classifier: hashed n-grams, a linear model over them, and scikit-learn to fit it.

It tunes keys, joins the LSTM on small tables, audits labels and is the TF-IDF baseline. A fitted
one is plain arrays. Its hashes are stored, so the ways of counting can never change.
"""

import re
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.data.text import tokenize
from retaug.retrieval.packed import Vectors, unit

# words: TF-IDF of words and word pairs. tfidf: also of runs of characters, which help short texts.
# trigrams: which runs of up to three words occur. negation: likewise, but a word that is negated
# counts as another word (Pang and others, 2002).
Counting = Literal["words", "tfidf", "trigrams", "negation"]
_BUCKETS = 2**22  # for words, and as many for characters, so that n-grams seldom share one
_WORDS = (500, 500)  # that "tfidf" reads, from both ends
_CHARACTERS = 600  # that it reads from the start
_MOST_TFIDF = 300_000  # n-grams
_MOST_WEIGHTS = 1_000_000  # n-grams times outputs
_FEWEST_TEXTS = 3  # that have a trigram
_NEGATOR = re.compile(  # of a word and the one before it
    r"far from|anything but|.* (?:not?|never|nothing|nobody|none|neither|nor|hardly|barely|cannot"
    r"|without|.+n't|(?:do|does|did|is|was|ca|would)nt)"
)


class Counts(NamedTuple):
    """An entry for each n-gram of each text."""

    rows: NDArray[np.integer]
    hashes: NDArray[np.integer]
    counts: Vectors


@dataclass(frozen=True, eq=False)
class Ngrams:
    counting: Counting
    hashes: NDArray[np.integer]  # those that are kept, in order
    idf: Vectors | None = None

    def matrix(self, texts: Sequence[str], counted: Counts | None = None) -> Any:
        """Sparse (texts, hashes). A row's words have length 1, and so have its characters."""
        from scipy.sparse import csr_array

        rows, hashes, counts = counted or _count(texts, self.counting)
        columns = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        known = self.hashes[columns] == hashes
        rows = rows[known]
        columns = columns[known].astype(np.int32)
        values = (1 + np.log(counts[known])) * (1 if self.idf is None else self.idf[columns])
        part = 2 * rows + (hashes[known] >= _BUCKETS) * (self.counting == "tfidf")
        values /= np.sqrt(np.bincount(part, values**2))[part]
        return csr_array((values, (rows, columns)), (len(texts), len(self.hashes)))


NO_NGRAMS = Ngrams("tfidf", np.empty(0, np.int32), np.empty(0, np.float32))


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Scores from a text's n-grams and an input's key. A part that is not used has no columns."""

    ngrams: Ngrams
    ngram_weights: NDArray[np.floating]  # (outputs, n-grams)
    key_weights: Vectors  # (outputs, channels)
    bias: Vectors  # (outputs,)

    def scores(self, texts: Sequence[str], keys: Vectors) -> Vectors:
        scores = np.tile(self.bias, (len(keys), 1))
        if self.ngram_weights.size:
            scores += self.ngrams.matrix(texts) @ self.ngram_weights.T
        if self.key_weights.size:
            scores += unit(keys) @ self.key_weights.T
        return scores


def learn_ngrams(texts: Sequence[str], counting: Counting, outputs: int) -> tuple[Ngrams, Any]:
    """Keeps the commonest, and fewer for more outputs. Also gives the texts' matrix."""
    counted = _count(texts, counting)
    hashes, texts_with = np.unique(counted.hashes, return_counts=True)
    kept = np.argsort(-texts_with, kind="stable")[: _MOST_WEIGHTS // outputs]
    if counting in ("words", "tfidf"):
        kept = np.sort(kept[:_MOST_TFIDF])
        idf = 1 + np.log((1 + len(texts)) / (1 + texts_with[kept]))
        ngrams = Ngrams(counting, hashes[kept].astype(np.int32), idf.astype(np.float32))
    else:
        kept = kept[texts_with[kept] >= min(_FEWEST_TEXTS, texts_with.max())]
        ngrams = Ngrams(counting, np.sort(hashes[kept]))
    return ngrams, ngrams.matrix(texts, counted)


def logistic(
    inputs: Any, truth: NDArray[np.integer], classes: int, c: float, **options: Any
) -> tuple[Vectors, Vectors]:
    """Weights and a bias for every class, even for one that `truth` lacks."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    weights = np.zeros((classes, inputs.shape[1]), np.float32)
    bias = np.where(np.bincount(truth, minlength=classes), 0, -10).astype(np.float32)
    if len(present := np.unique(truth)) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = LogisticRegression(C=c, **options).fit(inputs, truth)
        scored = present[-len(fit.coef_) :]  # of two classes, only the second has weights
        weights[scored], bias[scored] = fit.coef_, fit.intercept_
    return weights, bias


def ridge(inputs: Any, truths: Vectors, penalty: float) -> tuple[Vectors, Vectors]:
    from sklearn.linear_model import Ridge

    fit = Ridge(penalty, tol=1e-3).fit(inputs, truths)
    return np.array(fit.coef_, np.float32, ndmin=2), np.array(fit.intercept_, np.float32, ndmin=1)


def out_of_fold(inputs: Any, folds: NDArray[np.integer], fit: Any) -> tuple[Vectors, list[Any]]:
    """Each row's scores by a fit that left its fold out; and those fits, then the fit of all.

    `fit` takes the numbers of some rows, and gives weights and a bias.
    """
    fits = [fit(np.flatnonzero(folds != fold)) for fold in range(folds.max() + 2)]
    scores = np.zeros((len(folds), len(fits[0][1])), np.float32)
    for fold, (weights, bias) in enumerate(fits[:-1]):
        scores[folds == fold] = inputs[np.flatnonzero(folds == fold)] @ weights.T + bias
    return scores, fits


def _count(texts: Sequence[str], counting: Counting) -> Counts:
    if counting in ("trigrams", "negation"):
        by_text = [_trigrams(text, counting == "negation") for text in texts]
        rows = np.repeat(np.arange(len(texts), dtype=np.int32), [len(hashes) for hashes in by_text])
        return Counts(rows, np.concatenate(by_text), np.ones(len(rows), np.float32))
    from scipy.sparse import hstack
    from sklearn.feature_extraction.text import HashingVectorizer

    plain = {"n_features": _BUCKETS, "alternate_sign": False, "norm": None, "dtype": np.float32}
    split = partial(tokenize, style="review", ends=_WORDS if counting == "tfidf" else None)
    words = HashingVectorizer(tokenizer=split, token_pattern=None, ngram_range=(1, 2), **plain)
    characters = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **plain)
    openings = (text[:_CHARACTERS] if counting == "tfidf" else "" for text in texts)
    both = hstack([words.transform(texts), characters.transform(openings)], "csr").tocoo()
    return Counts(both.row, both.col, both.data)


def _trigrams(text: str, marks_negation: bool) -> NDArray[np.uint32]:
    words = tokenize(text, "review")
    negated = False
    for place, (before, word) in enumerate(pairwise(["", *words]) if marks_negation else ()):
        negated &= word not in ("but", *"!?.,")
        words[place] = f"not-{word}" if negated else word
        negated |= bool(_NEGATOR.fullmatch(f"{before} {word}"))
    runs = (" ".join(words[i : i + n]) for n in (1, 2, 3) for i in range(len(words) - n + 1))
    return np.unique(np.fromiter((zlib.crc32(run.encode()) for run in runs), np.uint32))

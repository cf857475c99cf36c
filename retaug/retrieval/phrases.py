"""TF-IDF over a text's words, word pairs and runs of characters. Stored as two plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug.data.text import tokenize

_BUCKETS = 2**22  # for each of the two kinds, so that phrases seldom share one
_WORDS, _CHARACTERS = (500, 500), 600  # that are read: from both ends, and from the start


@dataclass(frozen=True, eq=False)
class Phrases:
    buckets: NDArray[np.int32]  # those that are kept, in order
    rarity: NDArray[np.float32]  # the inverse document frequency of each

    def matrix(self, texts: Sequence[str]) -> Any:
        return self.weighted(_counts(texts))

    def weighted(self, counts: Any) -> Any:
        """Sparse (texts, buckets). A row's words have length 1, and so have its characters."""
        from scipy.sparse import csr_array

        counts = counts.tocoo()
        columns = self.buckets.searchsorted(counts.col).clip(max=len(self.buckets) - 1)
        known = self.buckets[columns] == counts.col
        rows, columns = counts.row[known], columns[known].astype(np.int32)
        values = (1 + np.log(counts.data[known])) * self.rarity[columns]
        half = 2 * rows + (counts.col[known] >= _BUCKETS)
        values /= np.sqrt(np.bincount(half, values**2))[half]
        return csr_array((values, (rows, columns)), (counts.shape[0], len(self.buckets)))


def learn_phrases(texts: Sequence[str], most: int) -> tuple[Phrases, Any]:
    """Keeps the commonest. Also gives the texts' matrix."""
    counts = _counts(texts)
    buckets, texts_with = np.unique(counts.indices, return_counts=True)
    kept = np.sort(np.argsort(-texts_with, kind="stable")[:most])
    rarity = 1 + np.log((1 + len(texts)) / (1 + texts_with[kept]))
    phrases = Phrases(buckets[kept].astype(np.int32), rarity.astype(np.float32))
    return phrases, phrases.weighted(counts)


def _counts(texts: Sequence[str]) -> Any:
    from scipy.sparse import hstack
    from sklearn.feature_extraction.text import HashingVectorizer

    plain = {"n_features": _BUCKETS, "alternate_sign": False, "norm": None, "dtype": np.float32}
    words = HashingVectorizer(tokenizer=_words, token_pattern=None, ngram_range=(1, 2), **plain)
    characters = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **plain)
    openings = (text[:_CHARACTERS] for text in texts)
    return hstack([words.transform(texts), characters.transform(openings)], "csr")


def _words(text: str) -> list[str]:
    return tokenize(text, "review", _WORDS)

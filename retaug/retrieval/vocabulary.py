"""A dataset's words and their frozen vectors, which fastText learns from training text alone."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.common.hub import TEXT_ENCODER
from retaug.data.text import Style, tokenize
from retaug.retrieval.packed import Vectors

SPECIAL = ("<pad>", "<unknown>", "<start>", "<end>")
PAD, UNKNOWN, START, END = range(len(SPECIAL))
DIMENSIONS = 300

TargetKind = Literal["signs", "avg", "weighted", "contextual", "words"]  # ways to f(y)


class Visual(NamedTuple):
    """Some words' vectors in the space of a photo's regions, less their mean."""

    token_ids: NDArray[np.int64]  # ascending
    vectors: NDArray[np.float32]

    def direction(self, token_ids: Iterable[int]) -> NDArray[np.float32]:
        """What these words look like together, at length 1; zeros if none of them has a vector."""
        total = self.vectors[np.isin(self.token_ids, [*token_ids])].sum(0)
        return np.asarray(total / max(np.linalg.norm(total), 1e-9), np.float32)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    words: Sequence[str]
    vectors: NDArray[np.float32]  # (vocabulary, dimensions)
    style: Style
    # An open vocabulary's vectors come from a sentence encoder, which has one for any word. Only
    # its first `written` words can be written; the others, and new ones, can be copied.
    written: int | None = None
    new_vectors: NDArray[np.float32] | None = None  # of the words past `vectors`, standardized
    visual: Visual | None = None

    @cached_property
    def token_ids(self) -> dict[str, int]:
        return {word: n for n, word in enumerate(self.words)}

    @cached_property
    def standardized(self) -> NDArray[np.float32]:
        """What the networks read. Their first layer could absorb this, but learns faster so."""
        centered = self.vectors - self.vectors[UNKNOWN]  # which holds the mean
        scale = centered.shape[1] ** -0.5 if self.written else centered.std()
        return np.asarray(centered / scale, np.float32)

    def with_new(self, words: Iterable[str]) -> "Vocabulary":
        """An open vocabulary takes them in. Another stays as it is."""
        if not self.written or not (new := sorted(set(words) - self.token_ids.keys())):
            return self
        vectors = (any_word_vectors(new) - self.vectors[UNKNOWN]) * self.vectors.shape[1] ** 0.5
        if self.new_vectors is not None:
            vectors = np.concatenate([self.new_vectors, vectors])
        return replace(self, words=[*self.words, *new], new_vectors=vectors)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self.token_ids.get(word, UNKNOWN) for word in words]

    def encode_text(self, text: str) -> list[int]:
        return self.encode(tokenize(text, self.style))

    def sentence(self, token_ids: Iterable[int]) -> str:
        return " ".join(self.words[n] for n in token_ids if n not in (PAD, START, END))


def any_word_vectors(words: Sequence[str]) -> NDArray[np.float32]:
    from retaug.retrieval.encoders import TextEncoder

    return TextEncoder(TEXT_ENCODER).encode(words).astype(np.float32)


_TINY_CORPUS = 100_000  # tokens
_LARGE_CORPUS = 1_000_000
_FEWEST_FILES = 8  # that hold a word which no comment has
_COMMON_WORDS = 50_000  # of a user's vectors, kept for texts that training never saw


def learn_vocabulary(
    texts: Sequence[str],
    style: Style,
    donor: Vocabulary | Path | None = None,
    *,
    unlabelled: Sequence[str] = (),
    code: Sequence[Sequence[str]] = (),
    dimensions: int = DIMENSIONS,
) -> Vocabulary:
    """A donor is a shipped vocabulary, kept whole and in order, or a fastText .bin or .vec file.

    `unlabelled` texts only improve the vectors. `code` also adds the words that many files have.
    """
    counts = Counter(word for text in texts for word in tokenize(text, style))
    fewest = 2 if counts.total() < _TINY_CORPUS else 5
    frequent = [word for word, count in counts.most_common() if count >= fewest]
    files = Counter(word for words in code for word in dict.fromkeys(words))
    common = [word for word, n in files.most_common() if n >= min(_FEWEST_FILES, len(code) / 10)]
    frequent = list(dict.fromkeys([*frequent, *common]))
    if not frequent:
        raise RetaugError(f"No word occurs {fewest} times in the training text; add examples.")
    given: dict[str, Vectors] = {}
    if isinstance(donor, Path):
        given = _read_vectors(donor, frequent, _COMMON_WORDS if style == "review" else 0)
    elif donor and sum(n for w, n in counts.items() if w in donor.token_ids) > counts.total() / 2:
        given = dict(zip(donor.words, donor.vectors, strict=True))  # else another language
    vectors = dict(given)
    if not given.keys() >= set(frequent):
        dimensions = len(next(iter(given.values()))) if given else dimensions
        lines = [" ".join(tokenize(text, style)) for text in (*texts, *unlabelled)]
        lines += map(" ".join, code)
        large = counts.total() + sum(map(len, code)) > _LARGE_CORPUS
        learned = _fasttext(lines, frequent, dimensions, fewest, large)
        for word, vector in zip(frequent, _aligned(learned, frequent, given), strict=True):
            vectors.setdefault(word, vector)
    table = np.stack(list(vectors.values()))
    if SPECIAL[0] in vectors:
        return Vocabulary(list(vectors), table, style)
    special = np.zeros((len(SPECIAL), table.shape[1]), np.float32)
    special[UNKNOWN] = table.mean(0)
    special[START] = np.random.default_rng(0).normal(0, table.std(), table.shape[1])
    return Vocabulary([*SPECIAL, *vectors], np.concatenate([special, table]), style)


def open_vocabulary(texts: Sequence[str], style: Style) -> Vocabulary:
    """Keeps every word that could be a keyword of the memory; the commoner can be written."""
    counts = Counter(word for text in texts for word in tokenize(text, style))
    large = counts.total() > _LARGE_CORPUS  # there, a word that occurs once or twice is a typo
    words = [word for word, count in counts.most_common() if count >= (3 if large else 1)]
    fewest = 8 if large else 2 if counts.total() < _TINY_CORPUS / 10 else 3
    vectors = any_word_vectors(words)
    special = np.tile(vectors.mean(0), (len(SPECIAL), 1))
    written = len(SPECIAL) + sum(counts[word] >= fewest for word in words)
    return Vocabulary([*SPECIAL, *words], np.concatenate([special, vectors]), style, written)


def _fasttext(
    lines: list[str], words: Sequence[str], dimensions: int, fewest: int, large: bool
) -> Vectors:
    import fasttext

    np.random.default_rng(0).shuffle(lines)  # else the last updates all come from one class
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder) / "corpus.txt"
        corpus.write_text("\n".join(lines), "utf-8")
        # Subwords and many passes make up for a small corpus; on a large one they only cost time.
        model = fasttext.train_unsupervised(
            str(corpus),
            dim=dimensions,
            minCount=fewest,
            epoch=5 if large else 20,
            maxn=0 if large else 6,
            bucket=0 if large else 100_000,
            thread=os.cpu_count() or 1,
            verbose=0,
        )
    return np.stack([_vector(model, word) for word in words])


def _vector(model: Any, word: str) -> Vectors:
    """A word's fastText vector, at its own length.

    `get_word_vector` scales to length 1, and the norm-weighted target needs the length.
    """
    rows = [model.get_input_vector(int(row)) for row in model.get_subwords(word)[1]]
    return np.mean(rows, axis=0) if rows else np.zeros(model.get_dimension(), np.float32)


def _aligned(learned: Vectors, words: Sequence[str], given: dict[str, Vectors]) -> Vectors:
    """Turns and scales learned vectors so that the words in both sets fall on the given ones."""
    from scipy.linalg import orthogonal_procrustes

    shared = [row for row, word in enumerate(words) if word in given]
    if not shared:
        return learned
    goal = np.stack([given[words[row]] for row in shared])
    turn, _ = orthogonal_procrustes(learned[shared], goal)
    scale = np.linalg.norm(goal) / np.linalg.norm(learned[shared])
    return np.asarray(learned @ turn * scale, np.float32)


def _read_vectors(path: Path, wanted: Sequence[str], common: int) -> dict[str, Vectors]:
    import fasttext

    try:
        if path.suffix.lower() == ".bin":
            model = fasttext.load_model(str(path))
            words = (*wanted, *(word for word in model.words[:common] if word.islower()))
            vectors = {word: _vector(model, word) for word in words}
        else:
            vectors = {}
            needed = set(wanted)
            with path.open(encoding="utf-8-sig") as file:
                _, dimensions = map(int, next(file).split())
                for rank, line in enumerate(file):
                    word, _, numbers = line.partition(" ")
                    if word in needed or (rank < common and word.islower()):
                        vectors[word] = np.array(numbers.split(), np.float32).reshape(dimensions)
    except (OSError, ValueError, StopIteration) as error:
        raise RetaugError(
            f"Cannot read {path} as fastText vectors; give a .bin or .vec."
        ) from error
    if vectors.keys().isdisjoint(wanted):
        raise RetaugError(f"{path} has none of the data's words; use vectors of their language.")
    return {
        word: vector for word, vector in vectors.items() if vector.any() and word not in SPECIAL
    }

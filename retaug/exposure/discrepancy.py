"""How far a decoder's free-running states are from its teacher-forced ones. Dropout is off."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from retaug.common.errors import RetaugError
from retaug.data.text import MAX_WORDS, checked, tokenize
from retaug.evaluation.intervals import Interval, bootstrap, mean_interval
from retaug.explanation import Explanation
from retaug.networks.attention import Retrieved
from retaug.readers.lstm_generator import LstmGenerator, generator_of
from retaug.retrieval.vocabulary import PAD, Vocabulary
from retaug.tasks.splits import Split

States = NDArray[np.float32]
_FEWEST_PER_STEP = 20
_PUBLISHED_BATCH = 100


@dataclass(frozen=True, eq=False)
class Paths:
    """One input's two runs. Row t of each is the state that emits word t, or the end token."""

    forced_words: list[str]
    free_words: list[str]
    forced: States
    free: States

    @property
    def gaps(self) -> NDArray[np.float32]:
        """Cosine distance at each step that both runs reach."""
        steps = min(len(self.forced), len(self.free))
        return cosine_distance(self.forced[:steps], self.free[:steps])


def cosine_distance(u: States, v: States) -> NDArray[np.float32]:
    norms = np.linalg.norm(u, axis=-1) * np.linalg.norm(v, axis=-1)
    return np.asarray(np.maximum(1 - (u * v).sum(-1) / np.maximum(norms, 1e-12), 0), np.float32)


def unit(states: States) -> States:
    """Between these, squared Euclidean distance is twice d, so that a map of them shows d."""
    return np.asarray(states / np.maximum(np.linalg.norm(states, axis=1, keepdims=True), 1e-12))


def fed_words(vocabulary: Vocabulary, reference: str) -> list[str]:
    """A typed reference's words, as typed but for case and punctuation."""
    words = tokenize(checked(reference), vocabulary.style)
    if len(words) > MAX_WORDS:
        raise RetaugError(f"The reference has {len(words)} words; use {MAX_WORDS} at most.")
    return words


def given_to(explanation: Explanation) -> tuple[LstmGenerator, Tensor, Retrieved | None]:
    """The generator behind an explanation, and its decoder's arguments."""
    reader = generator_of(explanation.reader).knowing(token.text for token in explanation.source)
    inputs = reader.inputs([explanation.encoded], [explanation.context], explanation.steering)
    return reader, *inputs


def own_paths(explanation: Explanation, reference: str) -> Paths:
    reader, source, retrieved = given_to(explanation)
    words = reader.references(
        [" ".join(fed_words(reader.vocabulary, reference)), explanation.output]
    )
    hidden = reader.network(source, retrieved, words[None]).hidden[0]
    forced, free = ([reader.vocabulary.words[n] for n in row if n != PAD] for row in words.tolist())
    states = hidden.cpu().numpy()
    return Paths(forced, free, states[0, : len(forced)], states[1, : len(free)])


def split_paths(reader: LstmGenerator, split: Split, outputs: Sequence[str]) -> list[Paths]:
    """Teacher forcing follows each example's first reference."""
    runs: tuple[list[States], list[States]] = ([], [])
    references = [example.targets[0] for example in split.examples]
    for batch in reader.batches(split):
        for states, captions in zip(runs, (references, outputs), strict=True):
            words = reader.references([captions[row] for row in batch.rows])
            hidden = reader.network(batch.source, batch.retrieved, words[:, None]).hidden[:, 0]
            states += [h[w != PAD].cpu().numpy() for h, w in zip(hidden, words, strict=True)]
    return [Paths([], [], forced, free) for forced, free in zip(*runs, strict=True)]


def end_states(paths: Sequence[Paths]) -> tuple[States, States]:
    """u and v: the states that emit the end token, teacher-forced and free."""
    return np.stack([p.forced[-1] for p in paths]), np.stack([p.free[-1] for p in paths])


def forced_as_published(reader: LstmGenerator, split: Split) -> States:
    """u as ARNet's authors take it: after the padding up to the batch's longest reference, and
    with dropout on it."""
    words, last = reader.references([example.targets[0] for example in split.examples]), []
    lengths = (words != PAD).sum(1).split(_PUBLISHED_BATCH)
    steps = torch.cat([part.max().expand_as(part) for part in lengths])
    for rows, source, retrieved in reader.batches(split):
        hidden = reader.network(source, retrieved, words[rows, None]).hidden[:, 0]
        last.append(hidden[range(len(rows)), steps[rows] - 1])
    u = torch.cat(last).cpu().numpy()
    return np.where(np.random.default_rng(0).random(u.shape) < reader.variant.network.dropout, 0, u)


def pair_columns(u: States, v: States) -> dict[str, NDArray[np.float32]]:
    """Each u's distance to its own v, and on average to those of all other inputs."""
    others = (unit(v).sum(0) - unit(v)) / max(len(v) - 1, 1)
    return {"d_pw": cosine_distance(u, v), "d_pw_strangers": 1 - (unit(u) * others).sum(1)}


def mean_centroid(u: States, v: States) -> Interval:
    """d_mc"""
    return bootstrap(lambda rows: float(cosine_distance(u[rows].mean(0), v[rows].mean(0))), len(u))


def classifier_accuracy(u: States, v: States) -> Interval:
    """How often a logistic regression tells u from v, on inputs that it was not fitted to.

    Each unit is standardized first, so states that merely crowd together are told apart as well.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    is_free, inputs = np.divmod(np.arange(2 * len(u)), len(u))
    classifier = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
    states = unit(np.concatenate([u, v]))
    guesses = cross_val_predict(classifier, states, is_free, groups=inputs, cv=GroupKFold(10))
    return mean_interval((guesses == is_free).reshape(2, -1).mean(0))


def gap_by_step(paths: Sequence[Paths]) -> list[Interval]:
    return by_step([path.gaps for path in paths])


def by_step(runs: Sequence[NDArray[np.float32]]) -> list[Interval]:
    """Ends where too few inputs are still running to give a mean."""
    steps = ([run[t] for run in runs if t < len(run)] for t in range(max(map(len, runs))))
    fewest = min(_FEWEST_PER_STEP, len(runs))
    return [mean_interval(np.array(step)) for step in steps if len(step) >= fewest]

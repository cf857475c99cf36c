"""How far a decoder's states in use are from its states in training.

In training it is fed the reference (teacher forcing), and ends in the state u. In use it is fed its
own words (free running), and ends in v. With d the cosine distance, ARNet's paper measures

    d_pw = the mean of d(u, v) over the inputs
    d_mc = d(the mean of all u, the mean of all v)

Dropout is off, except in `forced_as_published`.
"""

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
from retaug.readers.lstm_generator import Batch, LstmGenerator, generator_of
from retaug.retrieval.vocabulary import PAD, Vocabulary
from retaug.tasks.splits import Split

States = NDArray[np.float32]
_FEWEST_PER_STEP = 20  # inputs, for a mean at that step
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
    """The states at length 1. There, the squared distance is twice d, so that a map shows d."""
    return np.asarray(states / np.maximum(np.linalg.norm(states, axis=1, keepdims=True), 1e-12))


def fed_words(vocabulary: Vocabulary, reference: str) -> list[str]:
    """A typed reference's words, as typed but for case and punctuation."""
    words = tokenize(checked(reference), vocabulary.style)
    if len(words) > MAX_WORDS:
        raise RetaugError(f"The reference has {len(words)} words; use {MAX_WORDS} at most.")
    return words


def given_to(explanation: Explanation) -> tuple[LstmGenerator, Tensor, Retrieved | None]:
    """The generator behind an explanation, and its decoder's arguments."""
    reader = generator_of(explanation.reader).with_new_words(
        token.text for token in explanation.source
    )
    inputs = reader.inputs([explanation.encoded], [explanation.context], explanation.steering)
    return reader, *inputs


def own_paths(explanation: Explanation, reference: str) -> Paths:
    """Both runs for the input of an explanation."""
    reader, source, retrieved = given_to(explanation)
    fed = " ".join(fed_words(reader.vocabulary, reference))
    words = reader.references([fed, explanation.output])  # (2, steps)
    states = reader.network(source, retrieved, words[None]).hidden[0].cpu().numpy()
    forced, free = ([reader.vocabulary.words[n] for n in row if n != PAD] for row in words.tolist())
    return Paths(forced, free, states[0, : len(forced)], states[1, : len(free)])


def split_paths(reader: LstmGenerator, split: Split, outputs: Sequence[str]) -> list[Paths]:
    """Both runs for each example: along its first reference, and along what the model wrote."""

    def states(batch: Batch, captions: Sequence[str]) -> list[States]:
        words = reader.references([captions[row] for row in batch.rows])
        hidden = reader.network(batch.source, batch.retrieved, words[:, None]).hidden[:, 0]
        return [run[row != PAD].cpu().numpy() for run, row in zip(hidden, words, strict=True)]

    references = [example.targets[0] for example in split.examples]
    paths = []
    for batch in reader.batches(split):
        for forced, free in zip(states(batch, references), states(batch, outputs), strict=True):
            paths.append(Paths([], [], forced, free))
    return paths


def end_states(paths: Sequence[Paths]) -> tuple[States, States]:
    """u and v: the states that emit the end token, teacher-forced and free."""
    u = np.stack([path.forced[-1] for path in paths])
    v = np.stack([path.free[-1] for path in paths])
    return u, v


def forced_as_published(reader: LstmGenerator, split: Split) -> States:
    """u as ARNet's authors take it: after the padding up to the batch's longest reference, and
    with dropout on it."""
    words = reader.references([example.targets[0] for example in split.examples])
    lengths = (words != PAD).sum(1).split(_PUBLISHED_BATCH)
    steps = torch.cat([part.max().expand_as(part) for part in lengths])
    last = []
    for rows, source, retrieved in reader.batches(split):
        hidden = reader.network(source, retrieved, words[rows, None]).hidden[:, 0]
        last.append(hidden[range(len(rows)), steps[rows] - 1])
    u = torch.cat(last).cpu().numpy()
    dropped = np.random.default_rng(0).random(u.shape) < reader.variant.network.dropout
    return np.where(dropped, 0, u)


def pair_columns(u: States, v: States) -> dict[str, NDArray[np.float32]]:
    """Each u's distance to its own v, and on average to those of all other inputs."""
    others = (unit(v).sum(0) - unit(v)) / max(len(v) - 1, 1)
    return {"d_pw": cosine_distance(u, v), "d_pw_strangers": 1 - (unit(u) * others).sum(1)}


def mean_centroid(u: States, v: States) -> Interval:
    """d_mc: the distance between the centers of the two clouds."""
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
    """The runs' mean at each step, for as long as enough of them are still running."""
    steps = ([run[t] for run in runs if t < len(run)] for t in range(max(map(len, runs))))
    fewest = min(_FEWEST_PER_STEP, len(runs))
    return [mean_interval(np.array(step)) for step in steps if len(step) >= fewest]

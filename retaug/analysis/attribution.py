"""Which words of a text carry its label, and a test of that claim by deleting them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from retaug.memory.words import UNKNOWN
from retaug.tasks.explanation import Conditions, Explanation, conditions_of
from retaug.tasks.labeler import Labeler, Text

_STEPS = 32
_UNREAD = 200  # first words that are tried, where no LSTM's window says which
_RANDOM_ORDERS = 5
_FRACTIONS = (0.0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)


@dataclass(frozen=True)
class Attribution:
    """The neighbor stays as it was throughout, so these are the text's own contributions."""

    label: str
    scores: list[float | None]  # log-odds toward the label, a token each; None if not read
    deleted: list[float]  # fractions of the words read
    curves: dict[str, list[float]]  # the label's probability, deleting in each order


def attribute(model: Labeler, seen: Explanation) -> Attribution:
    given, label = conditions_of(seen), model.label_number(seen.output)
    window = model.network.window(len(seen.tokens)) or [*range(min(len(seen.tokens), _UNREAD))]
    words = np.array(model.words.encode(seen.tokens[position].text for position in window))

    def chances(deletions: Sequence[Any]) -> NDArray[np.float32]:
        """Of the label, with each of these sets of places in the window deleted."""
        if model.linear:
            contents = [seen.without(window[n] for n in places) for places in deletions]
            encoder = model.task.encoder(given.encoded.encoder)
            texts = model.as_texts(contents, lambda: encoder.keys(encoder.encode(contents)))
        else:
            kept = (np.delete(words, places).tolist() or [UNKNOWN] for places in deletions)
            texts = [Text(one, np.zeros(len(model.memory.labels), np.float32)) for one in kept]
        targets = None if given.targets is None else np.tile(given.targets, (len(texts), 1, 1))
        return model.answers(texts, targets, given.forced_share).probabilities[:, label]

    if model.linear:  # phrases have no gradient, so each word is left out in turn
        found = chances([[], *([n] for n in range(len(window)))]).astype(float).clip(1e-7, 1 - 1e-7)
        odds = np.log(found / (1 - found))
        scores = odds[0] - odds[1:]
    else:
        scores = _integrated_gradients(model, given, words, label)
    random, orders = np.random.default_rng(0), {"attribution": [np.argsort(-scores)]}
    if model.has_lstm:
        attention = np.array([seen.tokens[position].attention for position in window], float)
        orders["attention"] = [np.argsort(-attention)]
    orders["random"] = [random.permutation(len(words)) for _ in range(_RANDOM_ORDERS)]
    counts = sorted({round(fraction * len(words)) for fraction in _FRACTIONS})
    curves = {
        name: chances([o[:n] for o in tries for n in counts])
        .reshape(len(tries), -1)
        .mean(0)
        .tolist()
        for name, tries in orders.items()
    }
    by_position = dict(zip(window, scores.tolist(), strict=True))
    return Attribution(
        label=seen.output,
        scores=[by_position.get(position) for position in range(len(seen.tokens))],
        deleted=[count / len(words) for count in counts],
        curves=curves,
    )


def _integrated_gradients(
    model: Labeler, given: Conditions, words: NDArray[np.int64], label: int
) -> NDArray[np.float32]:
    """From all-zero word vectors to the real ones, by the midpoint rule."""
    vectors = model.network.word_vectors[model.tensor(words)]  # (words, dimensions)
    along = (torch.arange(_STEPS, device=vectors.device) + 0.5) / _STEPS
    path = (along[:, None, None] * vectors).requires_grad_()
    targets = None if given.targets is None else np.tile(given.targets, (_STEPS, 1, 1))
    real = path.new_ones(path.shape[:2], dtype=torch.bool)
    scores = model.network.read(path, real, model.retrieved(targets, given.forced_share)).scores
    others = torch.cat([scores[:, :label], scores[:, label + 1 :]], dim=1).logsumexp(1)
    (gradients,) = torch.autograd.grad((scores[:, label] - others).sum(), path)
    return np.asarray((gradients.mean(0) * vectors).sum(-1).cpu())

"""Which words of a text carry its label, and a test of that claim by deleting them."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from retaug.memory.words import UNKNOWN
from retaug.tasks.explanation import Conditions, Explanation, conditions_of
from retaug.tasks.labeler import Labeler

_STEPS = 32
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
    given = conditions_of(seen)
    window = model.network.window(len(seen.tokens))
    words = np.array(model.words.encode(seen.tokens[position].text for position in window))
    label = model.label_number(seen.output)
    scores = _integrated_gradients(model, given, words, label)
    attention = np.array([seen.tokens[position].attention for position in window], float)
    random = np.random.default_rng(0)
    orders = {
        "attribution": [np.argsort(-scores)],
        "attention": [np.argsort(-attention)],
        "random": [random.permutation(len(words)) for _ in range(_RANDOM_ORDERS)],
    }
    counts = sorted({round(fraction * len(words)) for fraction in _FRACTIONS})
    curves = {}
    for name, tries in orders.items():
        texts = [np.delete(words, o[:n]).tolist() or [UNKNOWN] for o in tries for n in counts]
        targets = None if given.targets is None else np.tile(given.targets, (len(texts), 1, 1))
        probabilities = model.answers(texts, targets, given.forced_share).probabilities[:, label]
        curves[name] = probabilities.reshape(len(tries), -1).mean(0).tolist()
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

"""Which words of a text carry its label, and a test of that claim by deleting them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.explanation import Explanation
from retaug.readers.lstm_classifier import LstmClassifier, classifier_of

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


def attribute(explanation: Explanation) -> Attribution:
    reader, tokens = classifier_of(explanation.reader), explanation.tokens
    if not isinstance(explanation.input, str):
        raise RetaugError(f"{reader.name} reads no text; choose a model of texts.")
    window = reader.network.window(len(tokens)) or [*range(min(len(tokens), _UNREAD))]
    words = np.array(reader.vocabulary.encode(tokens[position].text for position in window))

    def after(deletions: Sequence[Any]) -> NDArray[np.float32]:
        """The label's probability, with each of these sets of places in the window deleted."""
        encoded = explanation.encoded
        unread = set() if reader.linear else set(range(len(tokens))) - set(window)
        texts = [explanation.without({*unread, *(window[n] for n in one)}) for one in deletions]
        keys = [encoded.key] * len(texts)
        if reader.linear:
            encoder = reader.task.encoder(encoded.encoder)
            keys = [*encoder.keys(encoder.encode(texts))]
        sources = [replace(encoded, held=t, key=key) for t, key in zip(texts, keys, strict=True)]
        outputs = reader.generate(sources, [explanation.context] * len(texts), explanation.steering)
        return np.array([one.probabilities[explanation.output] for one in outputs], np.float32)

    if reader.linear:  # phrases have no gradient, so each word is left out in turn
        found = after([[], *([n] for n in range(len(window)))]).astype(float).clip(1e-7, 1 - 1e-7)
        odds = np.log(found / (1 - found))
        scores = odds[0] - odds[1:]
    else:
        scores = _integrated_gradients(reader, explanation, words)
    random, orders = np.random.default_rng(0), {"attribution": [np.argsort(-scores)]}
    if reader.has_lstm:
        attention = np.array([explanation.tokens[position].attention for position in window], float)
        orders["attention"] = [np.argsort(-attention)]
    orders["random"] = [random.permutation(len(words)) for _ in range(_RANDOM_ORDERS)]
    counts = sorted({round(fraction * len(words)) for fraction in _FRACTIONS})
    curves = {
        name: after([o[:n] for o in tries for n in counts]).reshape(len(tries), -1).mean(0).tolist()
        for name, tries in orders.items()
    }
    by_position = dict(zip(window, scores.tolist(), strict=True))
    return Attribution(
        label=explanation.output,
        scores=[by_position.get(position) for position in range(len(explanation.tokens))],
        deleted=[count / len(words) for count in counts],
        curves=curves,
    )


def _integrated_gradients(
    reader: LstmClassifier, explanation: Explanation, words: NDArray[np.int64]
) -> NDArray[np.float32]:
    """From all-zero word vectors to the real ones, by the midpoint rule."""
    vectors = reader.network.word_vectors[reader.tensor(words)]  # (words, dimensions)
    along = (torch.arange(_STEPS, device=vectors.device) + 0.5) / _STEPS
    path = (along[:, None, None] * vectors).requires_grad_()
    label, targets = (
        reader.label_id(explanation.output),
        reader.stacked([explanation.context] * _STEPS),
    )
    real = path.new_ones(path.shape[:2], dtype=torch.bool)
    scores = reader.network.read(path, real, reader.retrieved(targets, explanation.steering)).scores
    others = torch.cat([scores[:, :label], scores[:, label + 1 :]], dim=1).logsumexp(1)
    (gradients,) = torch.autograd.grad((scores[:, label] - others).sum(), path)
    return np.asarray((gradients.mean(0) * vectors).sum(-1).cpu())

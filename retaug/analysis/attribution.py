"""Which words of a text carry its label, and a test of that claim by deleting them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.explanation import Explanation
from retaug.readers.lstm_classifier import LstmClassifier, classifier_of

Positions = NDArray[np.int64]  # of tokens in the text
_STEPS = 32  # along the path of the integrated gradients
_WORDS_TRIED = 200  # first words that are tried, where no LSTM's window says which
_RANDOM_ORDERS = 5
_FRACTIONS = (0.0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)  # of the words, deleted


@dataclass(frozen=True)
class Attribution:
    """What a text's own words contribute to its label. The neighbors stay as they were."""

    label: str
    scores: list[float | None]  # log-odds toward the label, a token each; None if not read
    deleted: list[float]  # fractions of the words read
    curves: dict[str, list[float]]  # the label's probability, deleting in each order


def attribute(explanation: Explanation) -> Attribution:
    """Scores each word that was read, and then deletes the words in several orders."""
    reader = classifier_of(explanation.reader)
    if not isinstance(explanation.input, str):
        raise RetaugError(f"{reader.name} reads no text; choose a model of texts.")
    tokens = explanation.tokens
    # The positions of the words that are read.
    window = np.array(reader.network.window(len(tokens)) or range(min(len(tokens), _WORDS_TRIED)))
    if reader.linear:
        scores = _left_out_in_turn(reader, explanation, window)
    else:
        scores = _integrated_gradients(reader, explanation, window)

    orders = {"attribution": [np.argsort(-scores)]}
    if reader.has_lstm:
        attention = np.array([tokens[position].attention for position in window], float)
        orders["attention"] = [np.argsort(-attention)]
    random = np.random.default_rng(0)
    orders["random"] = [random.permutation(len(window)) for _ in range(_RANDOM_ORDERS)]

    counts = sorted({round(fraction * len(window)) for fraction in _FRACTIONS})
    curves = {}
    for name, tries in orders.items():
        deletions = [window[order[:count]] for order in tries for count in counts]
        probabilities = _after_deleting(reader, explanation, window, deletions)
        curves[name] = probabilities.reshape(len(tries), -1).mean(0).tolist()

    by_position = dict(zip(window.tolist(), scores.tolist(), strict=True))
    return Attribution(
        label=explanation.output,
        scores=[by_position.get(position) for position in range(len(tokens))],
        deleted=[count / len(window) for count in counts],
        curves=curves,
    )


def _after_deleting(
    reader: LstmClassifier,
    explanation: Explanation,
    window: Positions,
    deletions: Sequence[Positions],
) -> NDArray[np.float32]:
    """The label's probability, with each of these sets of positions deleted."""
    encoded = explanation.encoded
    # An LSTM's window would otherwise slide over words that it had not read.
    unread = set() if reader.linear else set(range(len(explanation.tokens))) - set(window.tolist())
    texts = [explanation.without({*unread, *deleted.tolist()}) for deleted in deletions]
    keys = [encoded.key] * len(texts)
    if reader.linear:
        encoder = reader.task.encoder(encoded.encoder)
        keys = [*encoder.keys(encoder.encode(texts))]
    inputs = [replace(encoded, held=text, key=key) for text, key in zip(texts, keys, strict=True)]
    outputs = reader.generate(inputs, [explanation.context] * len(texts), explanation.steering)
    return np.array([output.probabilities[explanation.output] for output in outputs], np.float32)


def _left_out_in_turn(
    reader: LstmClassifier, explanation: Explanation, window: Positions
) -> NDArray[np.floating]:
    """The log-odds that the label loses without each word: phrases have no gradient."""
    deletions = [window[:0], *window[:, None]]
    probabilities = _after_deleting(reader, explanation, window, deletions)
    clipped = probabilities.astype(float).clip(1e-7, 1 - 1e-7)
    log_odds = np.log(clipped / (1 - clipped))
    return np.asarray(log_odds[0] - log_odds[1:])


def _integrated_gradients(
    reader: LstmClassifier, explanation: Explanation, window: Positions
) -> NDArray[np.floating]:
    """The log-odds' gradient, integrated from zero vectors to the words' by the midpoint rule."""
    words = reader.vocabulary.encode(explanation.tokens[position].text for position in window)
    vectors = reader.network.word_vectors[reader.tensor(np.array(words))]  # (words, dimensions)
    along = (torch.arange(_STEPS, device=vectors.device) + 0.5) / _STEPS
    path = (along[:, None, None] * vectors).requires_grad_()  # (steps, words, dimensions)

    targets = reader.stacked([explanation.context] * _STEPS)
    retrieved = reader.retrieved(targets, explanation.steering)
    mask = path.new_ones(path.shape[:2], dtype=torch.bool)
    scores = reader.network.read(path, mask, retrieved).scores

    label = reader.label_id(explanation.output)
    others = torch.cat([scores[:, :label], scores[:, label + 1 :]], dim=1).logsumexp(1)
    (gradients,) = torch.autograd.grad((scores[:, label] - others).sum(), path)
    return np.asarray((gradients.mean(0) * vectors).sum(-1).cpu())

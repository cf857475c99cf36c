"""What the neighbor does, as opposed to how much attention it gets.

"Without the neighbor" puts the memory's average target in its place. Closing the slot instead
would also remove whatever constant the network keeps there, and credit that to the neighbor.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug.analysis.intervals import Rows, bootstrap
from retaug.errors import RetaugError
from retaug.memory.words import END, PAD
from retaug.tasks.explanation import Explanation, conditions_of
from retaug.tasks.guest import Guest
from retaug.tasks.labeler import Labeler
from retaug.tasks.predictor import Predictor
from retaug.tasks.splits import Split
from retaug.tasks.writer import Writer

Values = NDArray[np.float32]


@dataclass(frozen=True)
class Effect:
    """The probability of one written word, or of the label, with and without the neighbor."""

    text: str
    probability: float
    without_neighbor: float
    without_initial_memory: float
    without_attention: float


def effects(model: Predictor, seen: Explanation) -> list[Effect]:
    """For a caption, the earlier words stay as they were written."""
    conditions = conditions_of(seen)
    if isinstance(model, Guest):  # which has no two paths to tell apart
        texts = [token.text for token in seen.tokens] if model.task.writes else [seen.output]
        both = (
            model.chances(seen, kept).tolist()
            for kept in (range(len(conditions.examples or ())), ())
        )
        return [
            Effect(text, p, q, math.nan, math.nan) for text, p, q in zip(texts, *both, strict=True)
        ]
    if (given := conditions.targets) is None or not isinstance(model, Writer | Labeler):
        raise RetaugError(f"{model.name} reads no neighbor; choose a retrieval model.")
    average = model.absent_like(given)
    retrieved = model.retrieved(np.stack([given, average, given, average]), conditions.forced_share)
    assert retrieved is not None
    first = model.tensor(np.stack([given, average, average, given]))
    texts, table = model.answer_under(seen, retrieved._replace(for_cell_state=first))
    return [Effect(text, *row) for text, row in zip(texts, table.T.tolist(), strict=True)]


@dataclass(frozen=True)
class NeighborEffect:
    """What the answer loses when one of the neighbors that were read is left out."""

    id: str
    share: float | None  # its part of the retrieved share
    effect: float  # the drop in probability; for a caption, the mean over its words
    words: tuple[float, ...] = ()  # the drop for each of them


def neighbor_effects(model: Predictor, seen: Explanation) -> list[NeighborEffect]:
    if not (seen.given and seen.given.neighbors):
        raise RetaugError(f"{model.name} read no neighbor here; use a retrieval model's own.")
    pairs = zip(seen.given.neighbors, left_out(model, seen), strict=True)
    return [
        NeighborEffect(n.id, n.share, float(drop.mean()), (*drop.tolist(),)) for n, drop in pairs
    ]


def left_out(model: Predictor, seen: Explanation) -> Values:
    """(examples, words): the drop in each probability without each example that was read."""
    conditions = conditions_of(seen)
    if isinstance(model, Guest):
        read = range(len(conditions.examples or ()))
        without = [model.chances(seen, (m for m in read if m != n)) for n in read]
        return np.asarray(model.chances(seen, read) - np.stack(without))

    def chances(targets: Values) -> Values:
        retrieved = model.retrieved(targets, conditions.forced_share)
        assert retrieved is not None and isinstance(model, Writer | Labeler)
        return np.asarray(model.answer_under(seen, retrieved)[1].cpu())

    given = np.asarray(conditions.targets)
    others = np.stack([np.delete(given, n, axis=0) for n in range(len(given))])
    return chances(given) - chances(others if len(given) > 1 else model.absent_like(given))


def word_effects(
    model: Writer, split: Split, outputs: Sequence[str]
) -> tuple[list[Values], list[Values]]:
    """For each caption: its words' retrieved shares, and how far their probabilities move."""
    shares, moves = [], []
    absent = model.absent(len(outputs))
    for batch, without in zip(model.batches(split), model.batches(split, absent), strict=True):
        words = model.references([outputs[row] for row in batch.rows])
        own, other = (
            model.network(b.source, b.retrieved, words[:, None]) for b in (batch, without)
        )
        moved = (own.log_probabilities.exp() - other.log_probabilities.exp())[:, 0].abs()
        share = own.attention["shares"][:, 0, :, 1]
        for row, real in enumerate((words != PAD) & (words != END)):
            shares.append(share[row, real].cpu().numpy())
            moves.append(moved[row, real].cpu().numpy())
    return shares, moves


def share_against_effect(shares: Sequence[Values], moves: Sequence[Values]) -> dict[str, Any]:
    """Rank correlation, resampled by example, and the mean effect in each tenth of the shares."""
    from scipy.stats import spearmanr

    share, move = np.concatenate(shares), np.concatenate(moves)
    owner = np.repeat(np.arange(len(shares)), [len(part) for part in shares])

    def correlation(rows: Rows) -> float:
        times = np.bincount(rows, minlength=len(shares))[owner]
        with warnings.catch_warnings(action="ignore"):  # a constant share predicts nothing: 0
            return float(np.nan_to_num(spearmanr(share.repeat(times), move.repeat(times))[0]))

    tenths = np.array_split(np.argsort(share, kind="stable"), min(10, len(share)))
    return {
        "mean_share": float(share.mean()),
        "share_spread": float(share.std()),
        "mean_effect": float(move.mean()),
        "spearman": bootstrap(correlation, len(shares), resamples=200),
        "tenths": [[float(share[part].mean()), float(move[part].mean())] for part in tenths],
    }

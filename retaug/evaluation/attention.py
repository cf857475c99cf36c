"""Whether attention on the neighbors tells what they measurably do."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from retaug.analysis.intervals import Interval, Rows, bootstrap
from retaug.evaluation.controls import Controls
from retaug.pipeline import Pipeline
from retaug.readers.base import UNSTEERED, Array, Context, Token
from retaug.tasks.splits import Split

MOST_EXAMPLES = 300  # each is explained by itself


def share_against_effect(folds: Sequence[tuple[Pipeline[Any], Split]]) -> dict[str, Any]:
    """Each word's retrieved share against how far its probability moves with no neighbor: their
    rank correlation, and the mean effect in each tenth of the shares. Empty without a share."""
    shares, moves = [], []
    for model, split in folds:
        nearest = Controls(model, split).nearest()
        drawn = np.random.default_rng(0).permutation(len(split.examples))
        for n in drawn[: MOST_EXAMPLES // len(folds)].tolist():
            (source,), context = split.encoded([n]), nearest(n)
            (output,) = model.reader.generate([source], [context], UNSTEERED)
            if output.retrieved_share is None:
                return {}
            label = [Token(output.output, retrieved_share=output.retrieved_share)]
            tokens = output.tokens if model.task.writes else label
            texts, own = [t.text for t in tokens], [t.retrieved_share for t in tokens]
            both = np.exp(model.reader.score(source, [context, Context()], texts, UNSTEERED))
            shares.append(np.array(own, np.float32))
            moves.append(np.abs(both[0] - both[1]))
    share, move = np.concatenate(shares), np.concatenate(moves)
    tenths = np.array_split(np.argsort(share, kind="stable"), min(10, len(share)))
    return {
        "mean_share": float(share.mean()),
        "share_spread": float(share.std()),
        "mean_effect": float(move.mean()),
        "spearman": rank_correlation(shares, moves),
        "tenths": [[float(share[part].mean()), float(move[part].mean())] for part in tenths],
    }


def rank_correlation(first: Sequence[Array], second: Sequence[Array]) -> Interval:
    """Spearman's, over all the values of all examples. Whole examples are resampled."""
    from scipy.stats import spearmanr

    x, y = np.concatenate(first), np.concatenate(second)
    owner = np.repeat(np.arange(len(first)), [len(part) for part in first])

    def correlation(rows: Rows) -> float:
        times = np.bincount(rows, minlength=len(first))[owner]
        with warnings.catch_warnings(action="ignore"):  # a constant predicts nothing: 0
            return float(np.nan_to_num(spearmanr(x.repeat(times), y.repeat(times))[0]))

    return bootstrap(correlation, len(first), resamples=200)

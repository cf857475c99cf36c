"""Whether attention on the neighbors tells what they measurably do."""

import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from retaug.analysis.sources import sources
from retaug.common.progress import tracked
from retaug.evaluation.controls import Controls
from retaug.evaluation.intervals import Interval, Rows, bootstrap
from retaug.explanation import Explanation
from retaug.model import Model
from retaug.readers.base import UNSTEERED, Array, Context, Token
from retaug.tasks.splits import Split

_TOP, _MOST_TRIED = 3, 8  # neighbors
MOST_EXAMPLES = 300  # each is explained by itself


def share_against_effect(folds: Sequence[tuple[Model, Split]]) -> dict[str, Any]:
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


def agreement(model: Model, split: Split) -> dict[str, Any]:
    """Attention against the measured sources, over content words or labels. What a model has too
    few neighbors for, or too many to try every three, is left out."""
    found = []
    for n in tracked(range(len(split.examples)), f"Measuring the sources of {model.name}"):
        explanation = model.explain(split.encoded([n])[0])
        if len((one := _agreement(explanation))["share"]):
            found.append(one)
    columns = {name: [one[name] for one in found] for name in found[0]}
    result: dict[str, Any] = {"examples": len(found), "words": sum(map(len, columns["share"]))}
    result["share"] = rank_correlation(columns["share"], columns["retrieved"])
    if "ranking" in columns:
        result["ranking"] = _ratio(
            columns["ranking"], [np.ones_like(r) for r in columns["ranking"]]
        )
    for name in columns.keys() & {"by_attention", "by_sources"}:
        result[name] = _ratio(columns[name], columns["worst"])
    return result


def _agreement(explanation: Explanation) -> dict[str, Array]:
    """Each has a value for each content word."""
    from scipy.stats import spearmanr
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    writes, context = explanation.task.writes, explanation.context
    kept = [n for n, w in enumerate(explanation.words) if not (writes and w in ENGLISH_STOP_WORDS)]
    shares = [one.retrieved_share for one in (explanation.tokens if writes else [explanation])]
    values = sources(explanation).values[kept, 1:]
    weights = np.asarray(explanation.neighbor_attention)[kept]
    found = {"share": np.array(shares, np.float32)[kept], "retrieved": values.sum(1)}
    if len(context) > 1:
        with warnings.catch_warnings(action="ignore"):  # a constant predicts nothing: 0
            each = [spearmanr(*pair)[0] for pair in zip(weights, values, strict=True)]
        found["ranking"] = np.nan_to_num(np.array(each, np.float32))
    if _TOP < len(context) <= _MOST_TRIED:
        everyone, removed = range(len(context)), list(combinations(range(len(context)), _TOP))
        left = [context.keeping(n for n in everyone if n not in gone) for gone in removed]
        table = np.log(explanation.under([context, *left])[:, kept].clip(1e-30))
        lost = table[0] - table[1:]  # (triples, words), in nats
        found["worst"] = lost.max(0)
        for name, ranks in {"by_attention": weights, "by_sources": values}.items():
            tops = [removed.index(tuple(sorted(np.argsort(-row)[:_TOP]))) for row in ranks]
            found[name] = lost[tops, range(len(kept))]
    return found


def _ratio(above: Sequence[Array], below: Sequence[Array]) -> Interval:
    sums = np.array([[part.sum() for part in side] for side in (above, below)], float)
    return bootstrap(lambda rows: float(sums[0, rows].sum() / sums[1, rows].sum()), len(above))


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

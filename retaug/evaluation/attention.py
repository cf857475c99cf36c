"""Whether attention on the neighbors tells what they measurably do."""

import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from retaug.analysis.sources import sources
from retaug.common.progress import tracked
from retaug.evaluation.conditions import Neighborhood
from retaug.evaluation.intervals import Interval, Rows, bootstrap
from retaug.explanation import Explanation
from retaug.model import Model
from retaug.readers.base import UNSTEERED, Array, BaseReader, Context, Output, Token
from retaug.tasks.splits import Split

_TOP = 3  # neighbors that are taken away together
_MOST_TRIED = 8  # neighbors, for which every such set is tried
MOST_EXAMPLES = 300  # each is explained by itself


def share_against_effect(folds: Sequence[tuple[Model, Split]]) -> dict[str, Any]:
    """Each word's retrieved share, held against how far its probability moves with no neighbor.

    It gives their rank correlation, and the mean effect in each tenth of the shares. It is empty
    for a model that has no share.
    """
    shares: list[Array] = []  # for each example, a value for each word
    moves: list[Array] = []
    for model, split in folds:
        neighborhood = Neighborhood(model, split)
        drawn = np.random.default_rng(0).permutation(len(split.examples))
        for n in drawn[: MOST_EXAMPLES // len(folds)].tolist():
            (source,) = split.encoded([n])
            context = neighborhood.nearest(n)
            (output,) = model.reader.generate([source], [context], UNSTEERED)
            if output.retrieved_share is None:
                return {}
            tokens = _answer_tokens(output, model.reader)
            words = [token.text for token in tokens]
            scores = model.reader.score(source, [context, Context()], words, UNSTEERED)
            with_neighbors, without = np.exp(scores)
            shares.append(np.array([token.retrieved_share for token in tokens], np.float32))
            moves.append(np.abs(with_neighbors - without))
    share = np.concatenate(shares)
    move = np.concatenate(moves)
    tenths = np.array_split(np.argsort(share, kind="stable"), min(10, len(share)))
    return {
        "mean_share": float(share.mean()),
        "share_spread": float(share.std()),
        "mean_effect": float(move.mean()),
        "spearman": rank_correlation(shares, moves),
        "tenths": [[float(share[part].mean()), float(move[part].mean())] for part in tenths],
    }


def _answer_tokens(output: Output, reader: BaseReader) -> Sequence[Token]:
    """The words that were written; or the label, as one word."""
    if reader.labels:
        return [Token(output.output, retrieved_share=output.retrieved_share)]
    return output.tokens


def agreement(model: Model, split: Split) -> dict[str, Any]:
    """Attention, held against the measured sources of each content word or label.

    A measure is left out if the model reads too few neighbors for it, or too many.
    """
    examples = []
    for n in tracked(range(len(split.examples)), f"Measuring the sources of {model.name}"):
        measures = _agreement(model.explain(split.encoded([n])[0]))
        if len(measures["share"]):
            examples.append(measures)
    columns = {name: [measures[name] for measures in examples] for name in examples[0]}
    result: dict[str, Any] = {"examples": len(examples), "words": sum(map(len, columns["share"]))}
    result["share"] = rank_correlation(columns["share"], columns["retrieved"])
    if "ranking" in columns:
        result["ranking"] = _ratio(columns["ranking"], [*map(np.ones_like, columns["ranking"])])
    for name in columns.keys() & {"by_attention", "by_sources"}:
        result[name] = _ratio(columns[name], columns["worst"])
    return result


def _agreement(explanation: Explanation) -> dict[str, Array]:
    """The measures of one answer, each with a value for each content word."""
    from scipy.stats import spearmanr
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    context = explanation.context
    tokens = _answer_tokens(explanation, explanation.reader)
    # The stored tables were measured with this list, which is longer than our own.
    passed_over = () if explanation.reader.labels else ENGLISH_STOP_WORDS
    kept = [n for n, token in enumerate(tokens) if token.text not in passed_over]
    values = sources(explanation).values[kept, 1:]  # (words, neighbors)
    weights = np.asarray(explanation.neighbor_attention)[kept]
    measures = {
        "share": np.array([tokens[n].retrieved_share for n in kept], np.float32),
        "retrieved": values.sum(1),
    }
    if len(context) > 1:
        with warnings.catch_warnings(action="ignore"):  # a constant predicts nothing: 0
            correlations = [spearmanr(*pair)[0] for pair in zip(weights, values, strict=True)]
        measures["ranking"] = np.nan_to_num(np.array(correlations, np.float32))
    if _TOP < len(context) <= _MOST_TRIED:
        places = range(len(context))
        triples = list(combinations(places, _TOP))
        left = [context.keeping(n for n in places if n not in triple) for triple in triples]
        table = np.log(explanation.under([context, *left])[:, kept].clip(1e-30))
        lost = table[0] - table[1:]  # (triples, words), in nats
        measures["worst"] = lost.max(0)
        for name, ranks in {"by_attention": weights, "by_sources": values}.items():
            tops = [triples.index(tuple(sorted(np.argsort(-row)[:_TOP]))) for row in ranks]
            measures[name] = lost[tops, range(len(kept))]
    return measures


def _ratio(above: Sequence[Array], below: Sequence[Array]) -> Interval:
    sums = np.array([[part.sum() for part in side] for side in (above, below)], float)
    return bootstrap(lambda rows: float(sums[0, rows].sum() / sums[1, rows].sum()), len(above))


def rank_correlation(first: Sequence[Array], second: Sequence[Array]) -> Interval:
    """Spearman's correlation over all values of all examples. Whole examples are resampled."""
    from scipy.stats import spearmanr

    x, y = np.concatenate(first), np.concatenate(second)
    owner = np.repeat(np.arange(len(first)), [len(part) for part in first])

    def correlation(rows: Rows) -> float:
        times = np.bincount(rows, minlength=len(first))[owner]
        with warnings.catch_warnings(action="ignore"):  # a constant predicts nothing: 0
            return float(np.nan_to_num(spearmanr(x.repeat(times), y.repeat(times))[0]))

    return bootstrap(correlation, len(first), resamples=200)

"""The retrieval paper's model: its two levels of attention, and the two paths of a neighbor.

With v the input's vectors, h the LSTM's hidden state and y the neighbor's caption or label:

    retrieved vector   r = W f(y)                                         Augmentation.forward
    initial memory     m0 = r                                             Augmentation.cell_state
    query              q = Wh h                                           in the network itself
    level 1            a = softmax_i(w . tanh(Wv v_i + q))                AdditiveAttention
                       c = sum_i a_i v_i
    level 2            b = softmax_x(w' . tanh(Wm x + q)), x in {c, r}    Augmentation.mix
                       context = b1 c + b2 r

This module knows nothing of where the neighbors came from, or of what reads the context.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retaug.networks.settings import Retrieval

_ABSENT_SCORE = -1e4  # not minus infinity: with no neighbor, no candidate at all is real


class Attended(NamedTuple):
    context: Tensor  # (batch, queries, width)
    weights: Tensor  # (batch, queries, candidates)


class Retrieved(NamedTuple):
    """The neighbors' f(y), for each path. They differ only while a path's effect is measured."""

    for_cell_state: Tensor  # (batch, neighbors, dimensions)
    for_attention: Tensor
    share: float | None = None  # forces b2, the retrieved share
    new_words: Tensor | None = None  # the vectors of words that are numbered past the vocabulary


class Candidates(NamedTuple):
    """The retrieved side of level 2: an r for each neighbor, or for each of their words."""

    vectors: Tensor  # (batch, candidates, width)
    keys: Tensor | None  # (batch, width // 2, candidates); None if trained on one neighbor
    bias: Tensor | float  # rules out padding
    share: float | None  # forces b2


class Mixed(NamedTuple):
    """What level 2 gives."""

    context: Tensor  # (batch, queries, width)
    shares: Tensor  # (batch, queries, 2): b1, the input's, and b2, the retrieved
    neighbor_attention: Tensor  # (batch, queries, candidates): how b2 divides


class AdditiveAttention(nn.Module):
    """Weighs candidates against queries. Serves both levels: the input's vectors, then {c, r}."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(width, width // 2, bias=False)  # Wv in level 1, Wm in level 2
        self.score = nn.Linear(width // 2, 1, bias=False)  # w

    def forward(
        self,
        candidates: Tensor,
        keys: Tensor,
        queries: Tensor,
        mask: Tensor | None = None,
        bias: Tensor | float = 0,
    ) -> Attended:
        """Each query's weights over the candidates, and their weighted sum.

        `keys` is `self.key(candidates)`, which a decoder computes once for all its steps.
        """
        pairs = keys[:, None] + queries[:, :, None]  # (batch, queries, candidates, width // 2)
        scores = self.score(pairs.tanh_()).squeeze(-1) + bias
        if mask is not None:
            scores = scores.masked_fill(~mask[:, None], -torch.inf)
        weights = scores.softmax(-1)
        return Attended(weights @ candidates, weights)


class Augmentation(nn.Module):
    """Turns f(y) into r, and gives r to the LSTM: as its first cell state, and through level 2.

    Two things go beyond the paper. With `normalized`, neither c nor r can win level 2 by its size
    alone. With several `neighbors`, a dot-product attention first picks among them.
    """

    center: Tensor
    scale: Tensor

    def __init__(self, settings: Retrieval, width: int, dimensions: int) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("center", torch.zeros(dimensions))
        self.register_buffer("scale", torch.ones(dimensions))
        # W has no bias: the average target then gives r = 0, which normalization cannot amplify.
        self.project = nn.Linear(dimensions, width, bias=False)
        if settings.multi_level:
            self.norm = nn.LayerNorm(width) if settings.normalized else nn.Identity()
            self.attention = AdditiveAttention(width)  # level 2
            if settings.neighbors > 1:
                self.key = nn.Linear(width, width // 2, bias=False)

    def measure(self, targets: Tensor) -> None:
        """Notes the mean and spread of the memory's targets, once, before training."""
        self.center.copy_(targets.cpu().double().mean(0))
        self.scale.copy_(targets.cpu().double().std(0).clamp(min=1e-6))

    def forward(self, target: Tensor) -> Tensor:
        """r = W f(y)"""
        if self.settings.normalized:
            target = (target - self.center) / self.scale
        r: Tensor = self.project(target)
        return r

    def cell_state(self, targets: Tensor, real: Tensor | None = None) -> Tensor:
        """m0 = r, of the mean of (batch, candidates, dimensions). Padding must be zero."""
        count = targets.shape[1] if real is None else real.sum(1, keepdim=True).clamp(min=1)
        r: Tensor = self(targets.sum(1) / count)
        return r

    def candidates(
        self, targets: Tensor, share: float | None, real: Tensor | None = None
    ) -> Candidates:
        """Prepares every r for level 2, once for all steps.

        Each is normalized by itself, so their mix is short where the neighbors disagree.
        """
        r = self.norm(self(targets))
        keys = None
        if self.settings.neighbors > 1:
            keys = self.key(r).mT / self.key.out_features**0.5
        bias = 0 if real is None else ~real[:, None] * _ABSENT_SCORE
        return Candidates(r, keys, bias, share)

    def mix(self, context: Tensor, retrieved: Candidates, queries: Tensor) -> Mixed:
        """Level 2: weighs level 1's `context`, c, against r."""
        neighbor_attention = _among_neighbors(retrieved, queries)
        r = neighbor_attention @ retrieved.vectors
        pair = torch.stack([self.norm(context), r], dim=2)  # (batch, queries, 2, width)
        if retrieved.share is not None:
            shares = pair.new_tensor([1 - retrieved.share, retrieved.share]).expand(pair.shape[:3])
            return Mixed((shares[..., None] * pair).sum(2), shares, neighbor_attention)

        # Every query has a pair of its own, so each becomes a row of the batch.
        pairs = pair.flatten(0, 1)
        query = queries.flatten(0, 1)[:, None]
        bias = pairs.new_tensor([0, self.settings.head_start])  # 0, but to show a collapse
        mixed, shares = self.attention(pairs, self.attention.key(pairs), query, bias=bias)
        return Mixed(mixed.view_as(context), shares.view(pair.shape[:3]), neighbor_attention)


def _among_neighbors(retrieved: Candidates, queries: Tensor) -> Tensor:
    """Weights (batch, queries, candidates). A model that was trained on one takes their mean."""
    if retrieved.keys is None:
        count = retrieved.vectors.shape[1]
        return queries.new_full((*queries.shape[:2], count), 1 / count)
    return (queries @ retrieved.keys + retrieved.bias).softmax(-1)


def drop_channels(vectors: Tensor, probability: float) -> Tensor:
    """Dropout with one mask for all n of (batch, n, channels), so attention cannot undo it."""
    if not probability:
        return vectors
    return vectors * nn.functional.dropout(torch.ones_like(vectors[:, :1]), probability)

"""Both attention levels, and the two paths by which retrieved targets enter a network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retaug.networks.settings import Retrieval

_ABSENT = -1e4  # not minus infinity: "no neighbor" has no real candidate at all


class Attended(NamedTuple):
    context: Tensor  # (batch, queries, width)
    weights: Tensor  # (batch, queries, candidates)


class Retrieved(NamedTuple):
    """f(y) for each path. They differ only when one path's effect is being measured."""

    for_cell_state: Tensor  # (batch, neighbors, dimensions)
    for_attention: Tensor
    share: float | None = None  # overrides level 2
    new_words: Tensor | None = None  # the vectors of words that are numbered past the vocabulary


class Candidates(NamedTuple):
    """What was retrieved, ready for every query: one candidate for each neighbor, or word."""

    vectors: Tensor  # (batch, candidates, width)
    keys: Tensor | None  # (batch, width // 2, candidates), where there can be several
    bias: Tensor | float
    share: float | None


class Mixed(NamedTuple):
    context: Tensor  # (batch, queries, width)
    shares: Tensor  # (batch, queries, 2): the input's, then the retrieved
    neighbor_attention: Tensor  # (batch, queries, candidates): how the retrieved share divides


class AdditiveAttention(nn.Module):
    """Weighs candidates against queries. Serves both levels: sources, then {input, retrieved}."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(width, width // 2, bias=False)
        self.score = nn.Linear(width // 2, 1, bias=False)

    def forward(
        self,
        candidates: Tensor,
        keys: Tensor,
        queries: Tensor,
        mask: Tensor | None = None,
        bias: Tensor | float = 0,
    ) -> Attended:
        """`keys` is `self.key(candidates)`, which a decoder computes once for all its steps."""
        scores = self.score((keys[:, None] + queries[:, :, None]).tanh_()).squeeze(-1) + bias
        if mask is not None:
            scores = scores.masked_fill(~mask[:, None], -torch.inf)
        weights = scores.softmax(-1)
        return Attended(weights @ candidates, weights)


class Augmentation(nn.Module):
    """Turns f(y) into r, and lets r compete with the input's context (level 2)."""

    center: Tensor
    scale: Tensor

    def __init__(self, settings: Retrieval, width: int, dimensions: int) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("center", torch.zeros(dimensions))
        self.register_buffer("scale", torch.ones(dimensions))
        # No bias: the average target then gives r = 0, which layer normalization cannot amplify.
        self.project = nn.Linear(dimensions, width, bias=False)
        if settings.multi_level:
            self.norm = nn.LayerNorm(width) if settings.normalized else nn.Identity()
            self.attention = AdditiveAttention(width)
            if settings.neighbors > 1:
                self.key = nn.Linear(width, width // 2, bias=False)

    def measure(self, targets: Tensor) -> None:
        """Notes the mean and spread of the memory's targets, once, before training."""
        self.center.copy_(targets.cpu().double().mean(0))
        self.scale.copy_(targets.cpu().double().std(0).clamp(min=1e-6))

    def forward(self, target: Tensor) -> Tensor:
        if self.settings.normalized:
            target = (target - self.center) / self.scale
        r: Tensor = self.project(target)
        return r

    def cell_state(self, targets: Tensor, real: Tensor | None = None) -> Tensor:
        """The mean r of (batch, candidates, dimensions). Those that are not real are zero."""
        count = targets.shape[1] if real is None else real.sum(1, keepdim=True).clamp(min=1)
        r: Tensor = self(targets.sum(1) / count)
        return r

    def candidates(
        self, targets: Tensor, share: float | None, real: Tensor | None = None
    ) -> Candidates:
        """Each is normalized by itself: their mix is then short where neighbors disagree."""
        r = self.norm(self(targets))
        several = self.settings.neighbors > 1
        keys = self.key(r).mT / self.key.out_features**0.5 if several else None
        return Candidates(r, keys, 0 if real is None else ~real[:, None] * _ABSENT, share)

    def mix(self, context: Tensor, retrieved: Candidates, queries: Tensor) -> Mixed:
        if retrieved.keys is None:
            count = retrieved.vectors.shape[1]  # trained on one, it takes the mean of several
            weights = context.new_full((*context.shape[:2], count), 1 / count)
        else:
            weights = (queries @ retrieved.keys + retrieved.bias).softmax(-1)
        pair = torch.stack([self.norm(context), weights @ retrieved.vectors], dim=2)
        if retrieved.share is not None:
            shares = pair.new_tensor([1 - retrieved.share, retrieved.share]).expand(pair.shape[:3])
            return Mixed((shares[..., None] * pair).sum(2), shares, weights)
        flat = pair.flatten(0, 1)  # (batch * queries, 2, width)
        keys, bias = self.attention.key(flat), flat.new_tensor([0, self.settings.head_start])
        mixed, shares = self.attention(flat, keys, queries.flatten(0, 1)[:, None], bias=bias)
        return Mixed(mixed.view_as(context), shares.view(pair.shape[:3]), weights)


def drop_channels(vectors: Tensor, probability: float) -> Tensor:
    """One mask for all of an input's (batch, n, channels), which attention cannot average away."""
    if not probability:
        return vectors
    return vectors * nn.functional.dropout(torch.ones_like(vectors[:, :1]), probability)

"""Both attention levels, and the two paths by which a retrieved target enters a network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retaug.models.variants import Variant


class Attended(NamedTuple):
    context: Tensor  # (batch, queries, width)
    weights: Tensor  # (batch, queries, candidates)


class Retrieved(NamedTuple):
    """f(y) for each path. They differ only when one path's effect is being measured."""

    for_memory: Tensor  # (batch, dimensions)
    for_attention: Tensor
    share: float | None = None  # overrides level 2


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

    def __init__(self, variant: Variant, dimensions: int) -> None:
        super().__init__()
        self.normalized, self.head_start = variant.normalized, variant.head_start
        self.register_buffer("center", torch.zeros(dimensions))
        self.register_buffer("scale", torch.ones(dimensions))
        # No bias: the average target then gives r = 0, which layer normalization cannot amplify.
        self.project = nn.Linear(dimensions, variant.width, bias=False)
        if variant.multi_level:
            self.norm = nn.LayerNorm(variant.width) if variant.normalized else nn.Identity()
            self.attention = AdditiveAttention(variant.width)

    def measure(self, targets: Tensor) -> None:
        """Notes the mean and spread of the memory's targets, once, before training."""
        self.center.copy_(targets.double().mean(0))
        self.scale.copy_(targets.double().std(0).clamp(min=1e-6))

    def forward(self, target: Tensor) -> Tensor:
        if self.normalized:
            target = (target - self.center) / self.scale
        r: Tensor = self.project(target)
        return r

    def mix(self, context: Tensor, r: Tensor, queries: Tensor, share: float | None) -> Attended:
        """The weights' last axis is (input share, retrieved share)."""
        pair = self.norm(torch.stack([context, r[:, None].expand_as(context)], dim=2))
        if share is None:
            flat = pair.flatten(0, 1)  # (batch * queries, 2, width)
            keys, bias = self.attention.key(flat), flat.new_tensor([0, self.head_start])
            level_2 = self.attention(flat, keys, queries.flatten(0, 1)[:, None], bias=bias)
            return Attended(level_2.context.view_as(context), level_2.weights.view(pair.shape[:3]))
        weights = pair.new_tensor([1 - share, share]).expand(pair.shape[:3])
        return Attended((weights[..., None] * pair).sum(2), weights)

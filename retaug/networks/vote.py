"""A classifier that reads no words: it counts its neighbors' labels, if it is given any."""

import torch
from torch import Tensor, nn

from retaug.networks.attention import Retrieved
from retaug.networks.classifier import Reading, log_votes
from retaug.networks.config import NetworkConfig


class Vote(nn.Module):
    targets: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.votes = config.retrieval is not None
        self.register_buffer("targets", config.class_targets, persistent=False)
        self.vote_weight = nn.Parameter(torch.zeros(1))

    def window(self, length: int) -> list[int]:
        return []

    def forward(self, words: Tensor, retrieved: Retrieved | None) -> Reading:
        scores = self.targets.new_zeros(len(words), len(self.targets))
        if retrieved:
            scores = self.vote_weight * log_votes(retrieved.for_attention, self.targets)
        return Reading(scores, scores.new_empty(len(words), 0, 0))


NETWORK = Vote

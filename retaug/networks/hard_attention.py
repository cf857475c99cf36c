"""Show, Attend and Tell (Xu and others, 2015) again, but each word sees a single region.

Training draws that region, and learns from the outcome by REINFORCE. In use it is the likeliest.
"""

import torch
from torch import Tensor, nn

from retaug.networks.attention import Retrieved
from retaug.networks.config import NetworkConfig
from retaug.networks.decoder import Attention, Trace
from retaug.networks.soft_attention import SoftAttention
from retaug.networks.stepwise import State

_DECAY = 0.9


class HardAttention(SoftAttention):
    baseline: Tensor  # the moving mean of a word's log-likelihood

    def __init__(
        self,
        config: NetworkConfig,
        *,
        reward: float = 0.1,
        entropy: float = 0.002,
        soft: float = 0.5,
    ) -> None:
        """The weights of REINFORCE and of the entropy, and the share of photos that look softly."""
        super().__init__(config)
        self.reward, self.entropy, self.soft = reward, entropy, soft
        self.register_buffer("baseline", torch.zeros(1))

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        given, recurrent = super().start(source, retrieved, rows)
        hard = source.new_ones(len(source), 1, 1)
        return State((*given, hard.bernoulli(1 - self.soft) if self.training else hard), recurrent)

    def look(self, state: State) -> tuple[Tensor, Attention]:
        (regions, _, hard), odds = state.given, super().look(state)[1]["input"]
        drawn = odds / torch.empty_like(odds).exponential_() if self.training else odds
        chosen = nn.functional.one_hot(drawn.argmax(-1), odds.shape[-1]) * hard
        weights = chosen + (1 - hard) * odds
        return weights @ regions, {"input": weights, "odds": odds, "chosen": chosen}

    def penalty(self, trace: Trace, real: Tensor) -> Tensor:
        odds, likelihoods = trace.attention["odds"], trace.log_probabilities.detach()
        log_odds = odds.clamp(min=1e-12).log() * real[..., None]
        advantage = (likelihoods - self.baseline * real).sum(-1)
        self.baseline.lerp_(likelihoods.sum() / real.sum(), 1 - _DECAY)
        choices = (trace.attention["chosen"] * log_odds).sum((2, 3))
        return self.entropy * (odds * log_odds).sum() - self.reward * (advantage * choices).sum()


NETWORK = HardAttention

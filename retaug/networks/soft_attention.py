"""Show, Attend and Tell (Xu and others, 2015): each word reads a gated mean of the regions."""

import torch
from torch import Tensor, nn

from retaug.networks.attention import AdditiveAttention, Retrieved
from retaug.networks.config import NetworkConfig
from retaug.networks.decoder import Attention, Trace
from retaug.networks.stepwise import Advanced, Lstm, State, Stepwise, in_every_row


class SoftAttention(Stepwise):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        width = config.width
        self.project = nn.Linear(config.channels or 0, width)
        self.first = nn.Linear(width, 2 * width)
        self.query, self.attention = nn.Linear(width, width // 2), AdditiveAttention(width)
        self.gate = nn.Linear(width, 1)
        self.lstm = Lstm(2 * width, width)
        self.deep_output = nn.Linear(2 * width, width)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        regions = self.project(source)
        first = self.first(regions.mean(1)).tanh().chunk(2, dim=-1)
        return State((regions, self.attention.key(regions)), in_every_row(first, rows))

    def advance(self, state: State, word: Tensor) -> Advanced:
        context, attention = self.look(state)
        gate = self.gate(state.recurrent[0]).sigmoid()
        new = self.lstm(torch.cat([word, gate * context], dim=-1), state.recurrent)
        output = word + self.deep_output(torch.cat([new.hidden, gate * context], dim=-1))
        return new, output, attention | {"gate": gate[..., 0]}

    def look(self, state: State) -> tuple[Tensor, Attention]:
        context, weights = self.attention(*state.given[:2], self.query(state.recurrent[0]))
        return context, {"input": weights}

    def penalty(self, trace: Trace, real: Tensor) -> Tensor:
        """Over a caption, every region should get as much attention as one word has to give."""
        received = (trace.attention["input"] * real[..., None]).sum(2)
        return ((1 - received).square().sum(-1) * real[..., 0]).sum()


NETWORK = SoftAttention

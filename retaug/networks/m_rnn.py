"""m-RNN (Mao and others, 2015): the photo meets the words at every step, after the recurrence."""

import torch
from torch import Tensor, nn

from retaug.networks.attention import Retrieved
from retaug.networks.config import NetworkConfig
from retaug.networks.stepwise import Advanced, State, Stepwise


class MultimodalRnn(Stepwise):
    """The frozen word vectors are its first embedding layer, and `embed` its second."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.recur = nn.Linear(config.width, config.width, bias=False)
        self.project = nn.Linear(config.channels or 0, config.width)
        self.multimodal = nn.Linear(2 * config.width, config.width, bias=False)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        photo = self.project(source.mean(1, keepdim=True))
        return State((photo,), (torch.zeros_like(photo).expand(-1, rows, -1),))

    def advance(self, state: State, word: Tensor) -> Advanced:
        (photo,), (old,) = state
        hidden = (self.recur(old) + word).relu()
        mixed = self.multimodal(torch.cat([word, hidden], dim=-1)) + photo
        return (hidden,), 1.7159 * (2 / 3 * mixed).tanh(), {}


NETWORK = MultimodalRnn

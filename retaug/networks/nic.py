"""Show and Tell (Vinyals and others, 2015): the photo is the sentence's first word."""

from torch import Tensor

from retaug.networks.attention import Retrieved
from retaug.networks.config import NetworkConfig
from retaug.networks.stepwise import Advanced, Lstm, Projection, State, Stepwise, in_every_row

_FORGET_BIAS = 3  # from torch's usual start, the cell loses half of the photo at every word


class Nic(Stepwise):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.project = Projection(config.channels or 0, config.width)
        self.lstm = Lstm(config.width, config.width)
        self.lstm.gates.bias.data.chunk(4)[1].add_(_FORGET_BIAS)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        return State((), in_every_row(self.lstm(self.project(source.mean(1))), rows))

    def advance(self, state: State, word: Tensor) -> Advanced:
        new = self.lstm(word, state.recurrent)
        return new, new.hidden, {}


NETWORK = Nic

"""Show and Tell (Vinyals and others, 2015): the photo is the sentence's first word."""

from torch import Tensor

from retaug.networks.attention import Retrieved
from retaug.networks.blueprint import Blueprint
from retaug.networks.stepwise import Advanced, Lstm, Projection, State, Stepwise, in_every_row

_FORGET_BIAS = 3  # from torch's usual start, the cell loses half of the photo at every word


class Nic(Stepwise):
    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        self.project = Projection(plan.channels or 0, plan.width)
        self.lstm = Lstm(plan.width, plan.width)
        self.lstm.gates.bias.data.chunk(4)[1].add_(_FORGET_BIAS)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        return State((), in_every_row(self.lstm(self.project(source.mean(1))), rows))

    def advance(self, state: State, word: Tensor) -> Advanced:
        new = self.lstm(word, state.recurrent)
        return new, new.hidden, {}


NETWORK = Nic

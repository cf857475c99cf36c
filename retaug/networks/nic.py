"""Show and Tell (Vinyals and others, 2015): the photo is the sentence's first word."""

import torch
from torch import Tensor, nn

from retaug.networks.attention import Retrieved
from retaug.networks.blueprint import Blueprint
from retaug.networks.stepwise import Advanced, Lstm, State, Stepwise, in_every_row

_FORGET_BIAS = 3  # from torch's usual start, the cell loses half of the photo at every word


class Nic(Stepwise):
    """The photo is batch-normalized, or what all photos share would drown out the rest."""

    mean: Tensor
    variance: Tensor

    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        self.project = nn.Linear(plan.channels or 0, plan.width, bias=False)
        self.register_buffer("mean", torch.zeros(plan.width))
        self.register_buffer("variance", torch.ones(plan.width))
        self.lstm = Lstm(plan.width, plan.width)
        self.lstm.gates.bias.data.chunk(4)[1].add_(_FORGET_BIAS)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        photo, by_batch = self.project(source.mean(1)), self.training and len(source) > 1
        photo = nn.functional.batch_norm(photo, self.mean, self.variance, training=by_batch)
        return State((), in_every_row(self.lstm(photo), rows))

    def advance(self, state: State, word: Tensor) -> Advanced:
        new = self.lstm(word, state.recurrent)
        return new, new.hidden, {}


NETWORK = Nic

"""The LSTM code that torch's fused kernel lacks: one step, zoneout, and a start for long inputs.

Zoneout is one of ARNet's two rivals. In training, each unit keeps its old value with some
probability. In use, every unit keeps that share of its old value.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

_LONGEST_SPAN = 200  # steps


class LstmState(NamedTuple):
    hidden: Tensor  # h: (..., width)
    cell_state: Tensor  # m, which the retrieval paper calls the memory


def advance(gates: Tensor, old: LstmState, kept: Tensor | None = None) -> LstmState:
    """One LSTM step. `kept` is zoneout's share of the old hidden state and the old cell state."""
    input_gate, forget_gate, update, output_gate = gates.chunk(4, dim=-1)
    remembered = forget_gate.sigmoid() * old.cell_state
    cell_state = remembered + input_gate.sigmoid() * update.contiguous().tanh()
    hidden = output_gate.sigmoid() * cell_state.tanh()
    if kept is None:
        return LstmState(hidden, cell_state)
    return LstmState(hidden.lerp(old.hidden, kept[0]), cell_state.lerp(old.cell_state, kept[1]))


def zoned_out(like: Tensor, probability: float, training: bool) -> Tensor:
    """`kept` for `advance`, (2, *like.shape): 0 or 1 in training, and the probability in use."""
    if training:
        return torch.stack([torch.rand_like(like), torch.rand_like(like)]).lt_(probability)
    return like.new_tensor(probability).expand(2, *like.shape)


def run_with_zoneout(lstm: nn.LSTM, inputs: Tensor, state: LstmState, probability: float) -> Tensor:
    """The hidden states of `lstm` over (batch, steps, channels), computed a step at a time."""
    input_weights, hidden_weights, input_bias, hidden_bias = lstm.all_weights[0]
    by_step = inputs.transpose(0, 1)
    hidden = []
    for input_gates in nn.functional.linear(by_step, input_weights, input_bias + hidden_bias):
        kept = zoned_out(state.hidden, probability, lstm.training)
        state = advance(input_gates + state.hidden @ hidden_weights.T, state, kept)
        hidden.append(state.hidden)
    return torch.stack(hidden, dim=1)


@torch.no_grad()
def prepare_for_long_inputs(lstm: nn.LSTM) -> None:
    """Sets the units to remember for one to hundreds of steps (Tallec and Ollivier, 2018).

    From torch's usual start, all of them forget within a few steps.
    """
    input_weights, hidden_weights, input_bias, hidden_bias = lstm.all_weights[0]
    log_spans = torch.rand(lstm.hidden_size) * math.log(_LONGEST_SPAN)
    # The gates' order is input, forget, update, output.
    input_bias.copy_(torch.cat([-log_spans, log_spans, torch.zeros(2 * lstm.hidden_size)]))
    hidden_bias.zero_()
    input_weights.normal_()
    for gate in hidden_weights.chunk(4):
        nn.init.orthogonal_(gate, gain=2)

"""The LSTM code that torch's fused kernel lacks: one step, zoneout, and a start for long inputs."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

_LONGEST_SPAN = 200  # steps


class LstmState(NamedTuple):
    hidden: Tensor  # (..., width)
    cell_state: Tensor


def advance(gates: Tensor, old: LstmState, kept: Tensor | None = None) -> LstmState:
    """`kept` is zoneout's share of the old hidden state and of the old cell state."""
    input_gate, forget_gate, update, output_gate = gates.chunk(4, dim=-1)
    cell_state = (
        forget_gate.sigmoid() * old.cell_state + input_gate.sigmoid() * update.contiguous().tanh()
    )
    hidden = output_gate.sigmoid() * cell_state.tanh()
    if kept is None:
        return LstmState(hidden, cell_state)
    return LstmState(hidden.lerp(old.hidden, kept[0]), cell_state.lerp(old.cell_state, kept[1]))


def zoned_out(like: Tensor, probability: float, training: bool) -> Tensor:
    """(2, *like.shape): whole units in training, and their expectation at test time."""
    if training:
        return torch.stack([torch.rand_like(like), torch.rand_like(like)]).lt_(probability)
    return like.new_tensor(probability).expand(2, *like.shape)


def run_with_zoneout(lstm: nn.LSTM, inputs: Tensor, state: LstmState, probability: float) -> Tensor:
    """What `lstm` gives for (batch, steps, channels), but a step at a time."""
    ((from_inputs, from_hidden, *biases),) = lstm.all_weights
    hidden = []
    for gates in nn.functional.linear(inputs.transpose(0, 1), from_inputs, biases[0] + biases[1]):
        kept = zoned_out(state.hidden, probability, lstm.training)
        state = advance(gates + state.hidden @ from_hidden.T, state, kept)
        hidden.append(state.hidden)
    return torch.stack(hidden, dim=1)


@torch.no_grad()
def prepare_for_long_inputs(lstm: nn.LSTM) -> None:
    """Lets the units remember for one to hundreds of steps (Tallec and Ollivier, 2018). From
    torch's usual start, all forget within a few steps."""
    ((from_inputs, from_hidden, bias, second_bias),) = lstm.all_weights
    log_spans = torch.rand(lstm.hidden_size) * math.log(_LONGEST_SPAN)
    bias.copy_(torch.cat([-log_spans, log_spans, torch.zeros(2 * lstm.hidden_size)]))
    second_bias.zero_()
    from_inputs.normal_()
    for gate in from_hidden.chunk(4):
        nn.init.orthogonal_(gate, gain=2)

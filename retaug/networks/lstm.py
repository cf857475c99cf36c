"""The LSTM code that torch's fused kernel lacks: one step, zoneout, and a start for long inputs."""

import math
import shutil
import sysconfig
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

_CHUNK = 8  # steps that are compiled as one
_LONGEST_MEMORY = 200  # steps


class State(NamedTuple):
    hidden: Tensor  # (..., width)
    memory: Tensor


def advance(gates: Tensor, old: State, kept: Tensor | None = None) -> State:
    """`kept` is zoneout's share of the old hidden state and of the old memory."""
    write, keep, news, show = gates.chunk(4, dim=-1)
    memory = keep.sigmoid() * old.memory + write.sigmoid() * news.contiguous().tanh()
    hidden = show.sigmoid() * memory.tanh()
    if kept is None:
        return State(hidden, memory)
    return State(hidden.lerp(old.hidden, kept[0]), memory.lerp(old.memory, kept[1]))


def zoned_out(like: Tensor, probability: float, training: bool) -> Tensor:
    """(2, *like.shape): whole units in training, and their expectation at test time."""
    if training:
        return torch.stack([torch.rand_like(like), torch.rand_like(like)]).lt_(probability)
    return like.new_tensor(probability).expand(2, *like.shape)


def run_with_zoneout(lstm: nn.LSTM, inputs: Tensor, state: State, probability: float) -> Tensor:
    """What `lstm` gives for (batch, steps, channels), but a step at a time."""
    ((from_inputs, from_hidden, *biases),) = lstm.all_weights
    weights = from_inputs, from_hidden, biases[0] + biases[1]
    run = _compiled() if lstm.training else _steps
    state, parts = State(*(part.clone().requires_grad_(lstm.training) for part in state)), []
    for chunk in inputs.transpose(0, 1).contiguous().split(_CHUNK):
        kept = zoned_out(state.hidden.expand(len(chunk), -1, -1), probability, lstm.training)
        hidden, state = run(chunk, state, kept, *weights)
        parts.append(hidden)
    return torch.cat(parts).transpose(0, 1)


def _steps(
    inputs: Tensor,
    state: State,
    kept: Tensor,
    from_inputs: Tensor,
    from_hidden: Tensor,
    bias: Tensor,
) -> tuple[Tensor, State]:
    hidden = []
    for t, gates in enumerate(nn.functional.linear(inputs, from_inputs, bias)):
        state = advance(gates + state.hidden @ from_hidden.T, state, kept[:, t])
        hidden.append(state.hidden)
    return torch.stack(hidden), state


@cache
def _compiled() -> Callable[..., tuple[Tensor, State]]:
    """A quarter faster in training, where the machine can compile."""
    can = shutil.which("g++") and Path(sysconfig.get_path("include"), "Python.h").is_file()
    return torch.compile(_steps, dynamic=False) if can else _steps


@torch.no_grad()
def prepare_for_long_inputs(lstm: nn.LSTM) -> None:
    """Spreads the units' memories from one step to hundreds (Tallec and Ollivier, 2018). From
    torch's usual start, all forget within a few steps."""
    ((from_inputs, from_hidden, bias, second_bias),) = lstm.all_weights
    log_spans = torch.rand(lstm.hidden_size) * math.log(_LONGEST_MEMORY)
    bias.copy_(torch.cat([-log_spans, log_spans, torch.zeros(2 * lstm.hidden_size)]))
    second_bias.zero_()
    from_inputs.normal_()
    for gate in from_hidden.chunk(4):
        nn.init.orthogonal_(gate, gain=2)

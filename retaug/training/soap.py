"""SOAP (Vyas et al., 2024): Adam, run in the principal axes of each matrix's gradients.

An LSTM needs far fewer steps with it. All its state is flat tensors, which a snapshot can hold.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9  # Adam's beta 1
_MEMORY = 0.99  # its beta 2, which also averages the gradients' products
_BLOCK = 128  # rows are rotated this many at a time, so that an LSTM's gates stay apart
_EVERY = 20  # steps between two searches for the axes
_LARGEST_STEP = 3.0  # just after the axes turn, a variance can be far too small


class Soap(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is not None:
                direction = _direction(_blocks(weight.grad), self.state[weight])
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction.view_as(weight), alpha=group["lr"])


def _blocks(gradient: Tensor) -> Tensor:
    """(blocks, rows, columns). Rows that fill no whole block, such as words, each stay alone."""
    matrix = gradient.reshape(len(gradient), -1)
    return matrix.view(-1, 1 if len(matrix) % _BLOCK else _BLOCK, matrix.shape[1])


def _direction(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    """Adam's step for these blocks, worked out in their axes and turned back."""
    flat = gradient.flatten(0, 1)
    products = {"rows": gradient @ gradient.mT, "columns": flat.T @ flat}
    if not state:
        moments = {"mean": gradient, "variance": gradient, **products}
        state |= {name: torch.zeros_like(like) for name, like in moments.items()}
        state["step"] = torch.tensor(0.0)
    step = int(state["step"].add_(1))
    for side, product in products.items():
        state[side].lerp_(product, 1 - _MEMORY)
        if step % _EVERY == 1:
            averaged = state[side].cpu() if gradient.is_mps else state[side]  # MPS has no doubles
            _, axes = torch.linalg.eigh(averaged.double())
            state[f"{side} axes"] = axes.float().to(gradient).contiguous()
    left = state["rows axes"]
    right = state["columns axes"]
    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    state["variance"].lerp_(_turned(left.mT, gradient, right).square_(), 1 - _MEMORY)
    mean = _turned(left.mT, state["mean"], right) / (1 - _MOMENTUM**step)
    spread = (state["variance"] / (1 - _MEMORY**step)).sqrt_().add_(1e-8)
    return _turned(left, mean.div_(spread).clamp_(-_LARGEST_STEP, _LARGEST_STEP), right.T)


def _turned(left: Tensor, blocks: Tensor, right: Tensor) -> Tensor:
    return (blocks if blocks.shape[1] == 1 else left @ blocks) @ right

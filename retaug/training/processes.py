"""Several processes that train one model, under torchrun or accelerate launch.

All run the same code and share each batch. The main one does all the writing, so they must see
the same folders. Alone, every function here does nothing.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor

from retaug.errors import RetaugError
from retaug.progress import console

_PATIENCE = timedelta(days=7)  # the others wait while the main one encodes a whole dataset
# Only the command line joins, so that a user's distributed script can call retaug on one rank.
_state: Any = None
rank, size = 0, 1


def join() -> None:
    global _state, rank, size
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        from accelerate import PartialState

        from retaug.retrieval.encoders import device

        if device().type not in ("cpu", "cuda") or device().index is not None:
            raise RetaugError(
                "Each of several processes takes a device of its own; set RETAUG_DEVICE to cpu or "
                "cuda, and choose the GPUs with CUDA_VISIBLE_DEVICES."
            )
        _state = PartialState(cpu=device().type != "cuda", timeout=_PATIENCE)
        rank, size = _state.process_index, _state.num_processes
        console.quiet = not is_main()


def is_main() -> bool:
    return rank == 0


def summed(tensors: list[Tensor]) -> list[Tensor]:
    """Over all processes."""
    if not _state:
        return tensors
    from accelerate.utils import reduce

    return list(reduce([tensor.to(_state.device) for tensor in tensors], "sum"))


def total(value: float) -> float:
    return summed([torch.tensor(value, dtype=torch.float64)])[0].item()


def wait() -> None:
    try:
        _state and _state.wait_for_everyone()
    except RuntimeError:  # another process has failed, and says why
        raise SystemExit(1) from None


@contextmanager
def main_first() -> Iterator[None]:
    """For a step that is skipped once its result is on disk: the others then find it done."""
    wait()
    if not is_main():
        wait()
    yield
    if is_main():
        wait()
    wait()

"""Several processes that train one model, under torchrun or accelerate launch.

All run the same code and share each batch. The first one, the leader, does all the writing, so
they must see the same folders. Alone, every function here does nothing.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import Tensor, distributed

from retaug.errors import RetaugError
from retaug.progress import console

_PATIENCE = timedelta(days=7)  # the others wait while the leader encodes a whole dataset
# Not torch's own, so that a user's distributed script can still call retaug on one rank.
rank, size = 0, 1


@contextmanager
def joined() -> Iterator[None]:
    global rank, size
    if int(os.environ.get("WORLD_SIZE", 1)) < 2:
        yield
        return
    backend = "gloo"
    if torch.cuda.is_available() and distributed.is_nccl_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        backend = "cpu:gloo,cuda:nccl"
    distributed.init_process_group(backend, timeout=_PATIENCE)
    rank, size = distributed.get_rank(), distributed.get_world_size()
    console.quiet = not leads()
    try:
        yield
    finally:
        rank, size = 0, 1
        distributed.destroy_process_group()


def leads() -> bool:
    return rank == 0


def add_up(tensors: Iterable[Tensor]) -> None:
    """In place, over all processes."""
    if size > 1:
        for pending in [distributed.all_reduce(tensor, async_op=True) for tensor in tensors]:
            pending.wait()


def total(value: float) -> float:
    add_up([summed := torch.tensor(value, dtype=torch.float64)])
    return summed.item()


def wait() -> None:
    total(0)


@contextmanager
def leader_first() -> Iterator[None]:
    """For a step that is skipped once its result is on disk: the others then find it done."""
    wait()
    if not leads() and total(0):
        raise SystemExit(0)  # the leader failed; it says why, and its exit code is the launcher's
    try:
        yield
    except RetaugError:
        if leads():
            total(1)
        raise
    if leads():
        total(0)
    wait()

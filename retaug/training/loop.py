"""The one training loop. It saves after every epoch, and a resumed run equals an unbroken one.

Several processes that train one model, under torchrun or accelerate launch.

All run the same code and share each batch. The main one does all the writing, so they must see
the same folders. Alone, every function here does nothing.

A run's state after its last finished epoch, at full precision.
"""

import json
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor, nn

from retaug.common.errors import RetaugError
from retaug.common.files import atomic, digest, workspace
from retaug.common.progress import console, tracked
from retaug.store.cards import Card
from retaug.tasks.variants import Recipe
from retaug.training.objectives import Objective
from retaug.training.soap import Soap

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


History = list[dict[str, float]]


@dataclass(frozen=True)
class Snapshot:
    model_folder: Path
    settings: str | None = None  # a digest; a snapshot of other settings is not resumed

    @property
    def path(self) -> Path:
        return workspace() / "runs" / f"{digest(str(self.model_folder))}.safetensors"

    def history(self) -> History:
        try:
            with safe_open(self.path, "pt") as file:
                notes = json.loads(file.metadata()["retaug"])
        except (FileNotFoundError, SafetensorError):
            return []
        return notes["history"] if self.settings in (None, notes["settings"]) else []

    def save(
        self,
        modules: nn.Module,
        optimizer: torch.optim.Optimizer,
        history: History,
        best: dict[str, Tensor],
    ) -> None:
        parts = {"now": modules.state_dict(), "best": best, **optimizer.state_dict()["state"]}
        tensors = {
            f"{part}/{name}": tensor.cpu().clone()
            for part, named in parts.items()
            for name, tensor in named.items()
        }
        notes = json.dumps({"settings": self.settings, "history": history})
        with atomic(self.path) as draft:
            draft.write_bytes(save(tensors, {"retaug": notes}))

    def resume(
        self, modules: nn.Module, optimizer: torch.optim.Optimizer
    ) -> tuple[History, dict[str, Tensor]]:
        """Restores both, if there is a snapshot. Gives the history and the best weights."""
        if not (history := self.history()):
            return [], {}
        parts: dict[str, dict[str, Tensor]] = {}
        # Not mapped: Windows cannot replace a file while it is.
        for key, tensor in load(self.path.read_bytes()).items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = tensor
        modules.load_state_dict(parts.pop("now"))
        best = parts.pop("best", {})
        moments = {int(parameter): named for parameter, named in parts.items()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        console.print(f"Resuming after {len(history)} finished epochs")
        return history, best


_DECAY, _DECAY_AFTER, _STOP_AFTER = 0.8, 5, 12  # the published schedule, in epochs without gain


def fit(objective: Objective[Any], card: Card, snapshot: Snapshot) -> History:
    """Leaves the modules at their best epoch on validation data."""
    modules, recipe, first_kept = objective.modules, card.recipe, card.first_kept_epoch
    optimizer = _optimizer(modules, recipe)
    history, best = snapshot.resume(modules, optimizer)
    torch.set_flush_denormal(True)  # gradients fade over long texts, and denormals are slow
    for epoch in range(len(history) - card.variant.warm_up_epochs, recipe.epochs):
        if (
            recipe.schedule == "plateau"
            and _epochs_without_gain(history, first_kept)[-1] >= _STOP_AFTER
        ):
            break
        started = time.monotonic()
        # Seeding each epoch anew leaves no random state to save. Seeding it by its number gives a
        # control the same batches and dropout, with or without a warm-up (which counts below 0).
        random = np.random.default_rng([card.seed, epoch % 2**32])
        torch.manual_seed(int(random.integers(2**62)) + rank)
        batches = similar_lengths(objective.lengths, recipe.batch, random)
        batches = batches[: math.ceil(recipe.epoch_share * len(batches))]
        modules.train()
        objective.reader.network.requires_grad_(epoch >= 0)  # frozen in a warm-up
        total = 0.0
        for step, rows in enumerate(tracked(batches, f"Epoch {epoch + 1} of {recipe.epochs}")):
            progress = max(epoch + step / len(batches), 0) / recipe.epochs
            optimizer.param_groups[0]["lr"] = rate(recipe, progress, history, first_kept)
            optimizer.zero_grad()
            total += backpropagate(objective, rows, progress if epoch >= 0 else 1)
            torch.nn.utils.clip_grad_norm_(modules.parameters(), recipe.clip)
            optimizer.step()
        modules.eval()
        entry = {
            "epoch": epoch + 1,  # warm-up epochs count up to 0
            "loss": total(total) / len(batches),
            "validation": total(objective.validate() if is_main() else 0),
            "seconds": round(time.monotonic() - started, 1),
        }
        history.append(entry)
        scores = [one["validation"] for one in history if one["epoch"] >= first_kept]
        # On a tie, the epoch that has learned longer. A fold's held-out examples choose nothing.
        if scores and (scores[-1] == max(scores) or card.data.folds):
            best = {name: tensor.clone() for name, tensor in modules.state_dict().items()}
        if is_main():
            snapshot.save(modules, optimizer, history, best)
        console.print(
            f"Epoch {epoch + 1} of {recipe.epochs}: loss {entry['loss']:.3f}, validation "
            f"{recipe.select_by} {entry['validation']:.4f}, {entry['seconds']:.0f} s"
        )
    torch.set_flush_denormal(False)
    modules.load_state_dict(best)
    objective.finish()
    return history


def _optimizer(modules: torch.nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    weights, decay = modules.parameters(), recipe.weight_decay
    if recipe.optimizer == "soap":
        return Soap(weights, recipe.rate, decay)
    return torch.optim.AdamW(weights, recipe.rate, weight_decay=decay, fused=True)


def backpropagate(objective: Objective[Any], rows: Sequence[int], progress: float) -> float:
    """Leaves the whole batch's gradients in every process. Gives this one's part of the loss."""
    own = rows[rank::size]
    weight = objective.terms(own) / objective.terms(rows)
    # A process that gets no row runs one anyway, so that the same weights have gradients in all.
    quick = objective.recipe.bfloat16 and torch.cpu.get_capabilities().get("avx512_bf16", False)
    with torch.autocast("cpu", torch.bfloat16, enabled=bool(quick)):
        loss = weight * objective.loss(own or rows[:1], progress)
    torch.autograd.backward(loss)
    gradients = [p.grad for p in objective.modules.parameters() if p.grad is not None]
    if size > 1:
        for gradient, whole in zip(gradients, summed(gradients), strict=True):
            gradient.copy_(whole)
    return loss.item()


def similar_lengths(
    lengths: Sequence[int], size: int, random: np.random.Generator
) -> list[list[int]]:
    """Shuffled batches that need little padding. The jitter mixes them anew every epoch."""
    order = np.argsort(np.asarray(lengths) * random.uniform(0.95, 1.05, len(lengths)))
    return [order[i : i + size].tolist() for i in random.permutation(range(0, len(order), size))]


def rate(recipe: Recipe, progress: float, history: History, first_kept: int = 1) -> float:
    if recipe.schedule == "late":  # up over the first 0.5%, and down over the second half
        return recipe.rate * min(0.05 + 200 * progress, 1, 2 - 2 * progress)
    if recipe.schedule == "cosine":
        return recipe.rate * (1 + math.cos(math.pi * progress)) / 2
    cuts = sum(n > 0 and n % _DECAY_AFTER == 0 for n in _epochs_without_gain(history, first_kept))
    return recipe.rate * _DECAY**cuts


def _epochs_without_gain(history: History, first_kept: int) -> list[int]:
    """At the start, and after each epoch that could be kept."""
    best, counts = -math.inf, [0]
    for entry in history:
        if entry["epoch"] >= first_kept:
            counts.append(0 if entry["validation"] > best else counts[-1] + 1)
            best = max(best, entry["validation"])
    return counts

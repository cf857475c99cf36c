"""The one training loop, with the two things that it needs: processes and snapshots.

The loop knows nothing of a task, whose loss and validation score come from an `Objective`. It saves
a snapshot after every epoch, and a resumed run gives the same weights as an unbroken one.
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
from retaug.retrieval.encoders import device, in_bfloat16
from retaug.store.cards import Card
from retaug.tasks.variants import Recipe
from retaug.training.objectives import Objective
from retaug.training.soap import Soap

History = list[dict[str, float]]  # for each epoch: its number, loss, validation score and seconds
Weights = dict[str, Tensor]

# The published schedule counts the epochs since the validation score last rose.
_DECAY = 0.8
_DECAY_AFTER = 5
_STOP_AFTER = 12
_PATIENCE = timedelta(days=7)  # other processes wait while the main one encodes a whole dataset


def fit(objective: Objective[Any], card: Card, snapshot: "Snapshot") -> History:
    """Trains the objective's modules, and leaves them at their best epoch on validation data."""
    modules = objective.modules
    recipe = card.recipe
    optimizer = _optimizer(modules, recipe)
    history, best_weights = snapshot.resume(modules, optimizer)
    torch.set_flush_denormal(True)  # gradients fade over long texts, and denormals are slow
    # The epochs of ARNet's warm-up count below 0.
    for epoch in range(len(history) - card.variant.warm_up_epochs, recipe.epochs):
        if _has_stalled(card, history):
            break
        started = time.monotonic()
        loss = _train_one_epoch(objective, card, optimizer, epoch, history)
        validation = processes.total(objective.validate() if processes.is_main() else 0)
        seconds = round(time.monotonic() - started, 1)
        history.append(
            {"epoch": epoch + 1, "loss": loss, "validation": validation, "seconds": seconds}
        )
        if _last_epoch_is_best(card, history):
            best_weights = {name: tensor.clone() for name, tensor in modules.state_dict().items()}
        if processes.is_main():
            snapshot.save(modules, optimizer, history, best_weights)
        console.print(
            f"Epoch {epoch + 1} of {recipe.epochs}: loss {loss:.3f}, validation "
            f"{recipe.select_by} {validation:.4f}, {seconds:.0f} s"
        )
    torch.set_flush_denormal(False)
    modules.load_state_dict(best_weights)
    objective.finish()
    return history


def _train_one_epoch(
    objective: Objective[Any],
    card: Card,
    optimizer: torch.optim.Optimizer,
    epoch: int,
    history: History,
) -> float:
    """Gives the mean loss of the epoch's batches."""
    recipe = card.recipe
    is_warm_up = epoch < 0
    # Seeding each epoch anew leaves no random state to save. Seeding it by its number gives a
    # control the same batches and dropout, with or without a warm-up.
    random = np.random.default_rng([card.seed, epoch % 2**32])
    torch.manual_seed(int(random.integers(2**62)) + processes.rank)
    batches = batches_of_similar_length(objective.lengths, recipe.batch, random)
    batches = batches[: math.ceil(recipe.epoch_share * len(batches))]
    objective.modules.train()
    objective.reader.network.requires_grad_(not is_warm_up)  # then ARNet learns alone
    total_loss = 0.0
    for step, rows in enumerate(tracked(batches, f"Epoch {epoch + 1} of {recipe.epochs}")):
        progress = max(epoch + step / len(batches), 0) / recipe.epochs
        rate = learning_rate(recipe, progress, history, card.first_kept_epoch)
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        total_loss += backpropagate(objective, rows, 1 if is_warm_up else progress)
        torch.nn.utils.clip_grad_norm_(objective.modules.parameters(), recipe.clip)
        optimizer.step()
    objective.modules.eval()
    return processes.total(total_loss) / len(batches)


def backpropagate(objective: Objective[Any], rows: Sequence[int], progress: float) -> float:
    """Leaves the whole batch's gradients in every process. Gives this one's part of the loss."""
    rows_here = rows[processes.rank :: processes.count]
    part = objective.terms(rows_here) / objective.terms(rows)
    with in_bfloat16(objective.recipe.bfloat16):
        # A process that gets no row runs one anyway, so that the same weights have gradients.
        loss = part * objective.loss(rows_here or rows[:1], progress)
    torch.autograd.backward(loss)
    if processes.count > 1:
        weights = objective.modules.parameters()
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        for gradient, summed in zip(gradients, processes.summed(gradients), strict=True):
            gradient.copy_(summed)
    return loss.item()


def batches_of_similar_length(
    lengths: Sequence[int], size: int, random: np.random.Generator
) -> list[list[int]]:
    """Shuffled batches that need little padding. A jitter mixes them anew every epoch."""
    order = np.argsort(np.asarray(lengths) * random.uniform(0.95, 1.05, len(lengths)))
    starts = random.permutation(range(0, len(order), size))
    return [order[start : start + size].tolist() for start in starts]


def learning_rate(recipe: Recipe, progress: float, history: History, first_kept: int = 1) -> float:
    """`progress` runs from 0 to 1 over training. `first_kept` is the first epoch that counts."""
    if recipe.schedule == "late":  # up over the first 0.5%, and down over the second half
        return recipe.rate * min(0.05 + 200 * progress, 1, 2 - 2 * progress)
    if recipe.schedule == "cosine":
        return recipe.rate * (1 + math.cos(math.pi * progress)) / 2
    waits = _epochs_without_gain(history, first_kept)
    cuts = sum(epochs > 0 and epochs % _DECAY_AFTER == 0 for epochs in waits)
    return recipe.rate * _DECAY**cuts


def _optimizer(modules: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    weights = modules.parameters()
    if recipe.optimizer == "soap":
        return Soap(weights, recipe.rate, recipe.weight_decay)
    return torch.optim.AdamW(weights, recipe.rate, weight_decay=recipe.weight_decay, fused=True)


def _has_stalled(card: Card, history: History) -> bool:
    waited = _epochs_without_gain(history, card.first_kept_epoch)[-1]
    return card.recipe.schedule == "plateau" and waited >= _STOP_AFTER


def _last_epoch_is_best(card: Card, history: History) -> bool:
    """A tie goes to the epoch that has learned longer."""
    scores = [entry["validation"] for entry in history if entry["epoch"] >= card.first_kept_epoch]
    if not scores:
        return False
    # A fold's held-out examples are for its score and choose nothing, so its last epoch is kept.
    return bool(card.data.folds) or scores[-1] == max(scores)


def _epochs_without_gain(history: History, first_kept: int) -> list[int]:
    """How long the validation score had not risen: at the start, and after each epoch."""
    best_score = -math.inf
    counts = [0]
    for entry in history:
        if entry["epoch"] >= first_kept:
            counts.append(0 if entry["validation"] > best_score else counts[-1] + 1)
            best_score = max(best_score, entry["validation"])
    return counts


@dataclass(frozen=True)
class Snapshot:
    """A run's state after its last finished epoch, at full precision."""

    model_folder: Path
    settings: str | None = None  # a digest; a snapshot of other settings is not resumed

    @property
    def path(self) -> Path:
        return workspace() / "runs" / f"{digest(str(self.model_folder))}.safetensors"

    def history(self) -> History:
        """The finished epochs; none if there is no snapshot of these settings."""
        try:
            with safe_open(self.path, "pt") as file:
                notes = json.loads(file.metadata()["retaug"])
        except (FileNotFoundError, SafetensorError):
            return []
        return notes["history"] if self.settings in (None, notes["settings"]) else []

    def save(
        self, modules: nn.Module, optimizer: torch.optim.Optimizer, history: History, best: Weights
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
    ) -> tuple[History, Weights]:
        """Restores both, if there is a snapshot. Gives the history and the best weights so far."""
        history = self.history()
        if not history:
            return [], {}
        parts: dict[str, Weights] = {}
        # The file is read and not mapped, since Windows cannot replace one that is mapped.
        for key, tensor in load(self.path.read_bytes()).items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = tensor
        modules.load_state_dict(parts.pop("now"))
        best = parts.pop("best", {})
        moments = {int(parameter): named for parameter, named in parts.items()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        console.print(f"Resuming after {len(history)} finished epochs")
        return history, best


class Processes:
    """The processes that train one model together, under torchrun or accelerate launch.

    All run the same code and share each batch. The main one does all the writing, so they must see
    the same folders. For a process that is alone, every method here does nothing.
    """

    def __init__(self) -> None:
        self.rank = 0
        self.count = 1
        self._state: Any = None

    def join(self) -> None:
        """Only the command line joins, so a user's distributed script can train on one rank."""
        if int(os.environ.get("WORLD_SIZE", 1)) <= 1:
            return
        from accelerate import PartialState

        if device().type not in ("cpu", "cuda") or device().index is not None:
            raise RetaugError(
                "Each of several processes takes a device of its own; set RETAUG_DEVICE to cpu or "
                "cuda, and choose the GPUs with CUDA_VISIBLE_DEVICES."
            )
        self._state = PartialState(cpu=device().type != "cuda", timeout=_PATIENCE)
        self.rank = self._state.process_index
        self.count = self._state.num_processes
        console.quiet = not self.is_main()

    def is_main(self) -> bool:
        return self.rank == 0

    def summed(self, tensors: list[Tensor]) -> list[Tensor]:
        """Each tensor's sum over all processes."""
        if not self._state:
            return tensors
        from accelerate.utils import reduce

        return list(reduce([tensor.to(self._state.device) for tensor in tensors], "sum"))

    def total(self, value: float) -> float:
        """A number's sum over all processes."""
        return self.summed([torch.tensor(value, dtype=torch.float64)])[0].item()

    def wait(self) -> None:
        """Returns once every process has come here."""
        if not self._state:
            return
        try:
            self._state.wait_for_everyone()
        except RuntimeError:  # another process has failed, and says why
            raise SystemExit(1) from None

    @contextmanager
    def main_first(self) -> Iterator[None]:
        """For a step that is skipped once its result is on disk: the others then find it done."""
        self.wait()
        if not self.is_main():
            self.wait()
        yield
        if self.is_main():
            self.wait()
        self.wait()


processes = Processes()

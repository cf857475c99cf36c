"""The one training loop. It saves after every epoch, and a resumed run equals an unbroken one."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from retaug.progress import console, tracked
from retaug.store.cards import Card
from retaug.tasks.recipes import Recipe
from retaug.training import processes
from retaug.training.objectives import Objective
from retaug.training.snapshots import History, Snapshot
from retaug.training.soap import Soap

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
        torch.manual_seed(int(random.integers(2**62)) + processes.rank)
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
            "loss": processes.total(total) / len(batches),
            "validation": processes.total(objective.validate() if processes.is_main() else 0),
            "seconds": round(time.monotonic() - started, 1),
        }
        history.append(entry)
        scores = [one["validation"] for one in history if one["epoch"] >= first_kept]
        # On a tie, the epoch that has learned longer. A fold's held-out examples choose nothing.
        if scores and (scores[-1] == max(scores) or card.data.folds):
            best = {name: tensor.clone() for name, tensor in modules.state_dict().items()}
        if processes.is_main():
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
    own = rows[processes.rank :: processes.size]
    weight = objective.terms(own) / objective.terms(rows)
    # A process that gets no row runs one anyway, so that the same weights have gradients in all.
    quick = objective.recipe.bfloat16 and torch.cpu.get_capabilities().get("avx512_bf16", False)
    with torch.autocast("cpu", torch.bfloat16, enabled=bool(quick)):
        loss = weight * objective.loss(own or rows[:1], progress)
    torch.autograd.backward(loss)
    gradients = [p.grad for p in objective.modules.parameters() if p.grad is not None]
    if processes.size > 1:
        for gradient, whole in zip(gradients, processes.summed(gradients), strict=True):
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

"""The one training loop. It saves after every epoch, and a resumed run equals an unbroken one."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from retaug.progress import console, tracked
from retaug.training import team
from retaug.training.objectives import Objective
from retaug.training.recipes import Recipe
from retaug.training.snapshots import History, Snapshot
from retaug.training.soap import Soap

_DECAY, _DECAY_AFTER, _STOP_AFTER = 0.8, 5, 12  # the published schedule, in epochs without gain


def fit(objective: Objective[Any], recipe: Recipe, seed: int, snapshot: Snapshot) -> History:
    """Leaves the modules at their best epoch on validation data."""
    modules = objective.modules
    optimizer = _optimizer(modules, recipe)
    unfit = objective.model.card.epochs_before_arnet
    history, best = snapshot.resume(modules, optimizer)
    torch.set_flush_denormal(True)  # gradients fade over long texts, and denormals are slow
    for epoch in range(len(history) - objective.warm_up_epochs, recipe.epochs):
        if recipe.schedule == "plateau" and _droughts(history, unfit)[-1] >= _STOP_AFTER:
            break
        started = time.monotonic()
        # Seeding each epoch anew leaves no random state to save.
        random = np.random.default_rng([seed, len(history)])
        torch.manual_seed(int(random.integers(2**62)) + team.rank)
        batches = similar_lengths(objective.lengths, recipe.batch, random)
        modules.train()
        total = 0.0
        for step, rows in enumerate(tracked(batches, f"Epoch {epoch + 1} of {recipe.epochs}")):
            progress = (epoch + step / len(batches)) / recipe.epochs
            optimizer.param_groups[0]["lr"] = rate(recipe, progress, history, unfit)
            optimizer.zero_grad()
            total += backpropagate(objective, rows, progress)
            torch.nn.utils.clip_grad_norm_(modules.parameters(), recipe.clip)
            optimizer.step()
        modules.eval()
        entry = {
            "epoch": epoch + 1,  # warm-up epochs count up to 0
            "loss": team.total(total) / len(batches),
            "validation": team.total(objective.validate() if team.leads() else 0),
            "seconds": round(time.monotonic() - started, 1),
        }
        history.append(entry)
        if epoch >= unfit and _droughts(history, unfit)[-1] == 0:
            best = {name: tensor.clone() for name, tensor in modules.state_dict().items()}
        if team.leads():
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
    own = rows[team.rank :: team.size]
    weight = objective.terms(own) / objective.terms(rows)
    # A process that gets no row runs one anyway, so that the same weights have gradients in all.
    loss = weight * objective.loss(own or rows[:1], progress)
    torch.autograd.backward(loss)
    team.add_up(p.grad for p in objective.modules.parameters() if p.grad is not None)
    return loss.item()


def similar_lengths(
    lengths: Sequence[int], size: int, random: np.random.Generator
) -> list[list[int]]:
    """Shuffled batches that need little padding. The jitter mixes them anew every epoch."""
    order = np.argsort(np.asarray(lengths) * random.uniform(0.95, 1.05, len(lengths)))
    return [order[i : i + size].tolist() for i in random.permutation(range(0, len(order), size))]


def rate(recipe: Recipe, progress: float, history: History, unfit: int = 0) -> float:
    if recipe.schedule == "late":  # up over the first 0.5%, and down over the second half
        return recipe.rate * min(0.05 + 200 * max(progress, 0), 1, 2 - 2 * progress)
    if recipe.schedule == "cosine":
        return recipe.rate * (1 + math.cos(math.pi * max(progress, 0))) / 2
    cuts = sum(drought > 0 and drought % _DECAY_AFTER == 0 for drought in _droughts(history, unfit))
    return recipe.rate * _DECAY**cuts


def _droughts(history: History, unfit: int) -> list[int]:
    """Epochs since the best score so far: at the start, and after each epoch that could be kept."""
    best, droughts = -math.inf, [0]
    for entry in history:
        if entry["epoch"] > unfit:
            droughts.append(0 if entry["validation"] > best else droughts[-1] + 1)
            best = max(best, entry["validation"])
    return droughts

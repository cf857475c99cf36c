"""A run's state after its last finished epoch, at full precision."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor, nn

from retaug.files import atomic, digest
from retaug.folders import workspace
from retaug.progress import console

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

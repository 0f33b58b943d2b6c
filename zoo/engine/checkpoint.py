"""The state from which a killed run resumes. It is one file, so it is never half updated."""

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo.contracts.probe import check_probe, take_probe
from zoo.core.errors import ZooError
from zoo.core.files import atomic_write
from zoo.engine.monitor import Monitor
from zoo.engine.settings import TrainSettings
from zoo.migrations.checkpoints import CHECKPOINT


@dataclass
class History:
    epochs: list[dict[str, float]] = field(default_factory=list)  # each epoch's figures
    best_epoch: int = 0  # counted from 1; 0 until an epoch has finished
    best_weights: dict[str, Tensor] = field(default_factory=dict, repr=False)

    def add(self, figures: dict[str, float], module: torch.nn.Module, monitor: Monitor) -> None:
        self.epochs.append(figures)
        if not self.best_epoch or monitor.of_epochs.prefers(figures, self.best):
            self.best_epoch = len(self.epochs)
            weights = module.state_dict()
            self.best_weights = {name: weights[name].to("cpu", copy=True) for name in weights}

    @property
    def best(self) -> dict[str, float]:
        return self.epochs[self.best_epoch - 1]

    def is_finished(self, settings: TrainSettings) -> bool:
        done = len(self.epochs)
        stalled = settings.patience is not None and done - self.best_epoch >= settings.patience
        return done >= settings.epochs or (stalled and done >= settings.min_epochs)


def checkpoint_file(folder: Path, part: str) -> Path:
    """Where the model `part` of the run in `folder` keeps its checkpoint."""
    return folder / "checkpoints" / part / "last.pt"


def save_checkpoint(path: Path, history: History, parts: dict[str, Any]) -> None:
    states = {name: part.state_dict() for name, part in parts.items()}
    states["probe"] = take_probe(parts["module"])
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        torch.save({"format_version": CHECKPOINT.version, "history": vars(history), **states}, file)


def restore_checkpoint(path: Path, parts: dict[str, Any]) -> History:
    """Load the checkpoint into `parts` and return its history, which is empty if there is none."""
    if not path.exists():
        return History()
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, OSError, EOFError, pickle.UnpicklingError) as error:
        raise ZooError(f"{path} is damaged. Delete it to train from the start.") from error
    saved = CHECKPOINT.upgrade(saved, path)
    for name, part in parts.items():
        if saved[name]:  # a loss scaler that was off has no state
            part.load_state_dict(saved[name])
    check_probe(parts["module"], saved.get("probe"), path, "train anew in another --out")
    return History(**saved["history"])

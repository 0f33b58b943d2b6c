"""The training loop."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from zoo.contracts.aggregator import Progress
from zoo.core.device import explain_memory, has_native_bfloat16, place
from zoo.core.errors import ZooError
from zoo.core.progress import log, progress_bar
from zoo.core.randomness import torch_seed
from zoo.engine.batch_norm import freeze_untrained
from zoo.engine.checkpoint import History, checkpoint_file, restore_checkpoint, save_checkpoint
from zoo.engine.monitor import Monitor
from zoo.engine.optimizer import learning_rate, make_optimizer, quick_step
from zoo.engine.settings import TrainSettings
from zoo.engine.task import SHOWN, FitsFirst, FollowsProgress, ReadsAhead, Task
from zoo.engine.workers import Workers

SomeTask = TypeVar("SomeTask", bound=Task)


def seeded(*keys: int, device: torch.device | None = None) -> AbstractContextManager[None]:
    """Seed torch inside the block, with one seed that is mixed from all the `keys`."""
    return torch_seed(int(np.random.SeedSequence(keys).generate_state(1)[0]), device)


class Trainer(Generic[SomeTask]):
    """Trains a task's module, and leaves it holding the weights of its best epoch.

    Randomness is derived from the seed and the epoch, so a run that resumes from `folder` draws
    the numbers of one that was never interrupted. On a CPU it ends exactly as that one does. CUDA
    may add in another order each time. `part` names one of several models in a folder.
    `monitor` says which epoch is the best: by default, that with the lowest validation loss.
    """

    def __init__(
        self,
        task: SomeTask,
        settings: TrainSettings,
        *,
        folder: Path,
        device: torch.device,
        part: str = "",
        seed: int = 0,
        workers: Workers | None = None,
        monitor: Monitor | None = None,
    ) -> None:
        self.task, self.settings, self.monitor = task, settings, monitor or Monitor()
        self.checkpoint = checkpoint_file(folder, part)
        self.logs = folder / "tensorboard" / part
        self.device, self.seed, self.workers = device, seed, workers or Workers()
        self.module = place(task.module, device)
        self.optimizer = make_optimizer(self.module, settings)
        self._parameters = list(self.module.parameters())  # finding them would slow a small step
        self.dtype = _compute_dtype(settings.precision, device)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self._update = quick_step(self.optimizer)

    def fit(self) -> History:
        *_, history = self.epochs()
        self.module.load_state_dict(history.best_weights)
        self.module.eval()
        return history

    def epochs(self) -> Generator[History, None, None]:
        """Train, and yield the history after each epoch; once, if the run has already ended."""
        parts = {"module": self.module, "optimizer": self.optimizer, "scaler": self.scaler}
        with explain_memory("Resuming", "Resume where as much is free as when the run began."):
            history = restore_checkpoint(self.checkpoint, parts)
        self._update = quick_step(self.optimizer)  # its state may be another now
        self.workers.copy_from_leader(self.module)
        if history.is_finished(self.settings):
            log.info("Already trained, for %d epochs.", len(history.epochs))
            yield history
        elif history.epochs:
            log.info("Resuming after epoch %d.", len(history.epochs))
        with self._board(history) as board:
            while not history.is_finished(self.settings):
                history.add(self._epoch(len(history.epochs) + 1), self.module, self.monitor)
                if board:
                    self._report(history, board)
                    save_checkpoint(self.checkpoint, history, parts)
                yield history

    def _board(self, history: History) -> AbstractContextManager:
        if not self.workers.is_leader or history.is_finished(self.settings):
            return nullcontext()
        from torch.utils.tensorboard import SummaryWriter  # slow to import, and needed only here

        # purge_step hides what a killed run logged after its last checkpoint.
        return SummaryWriter(str(self.logs), purge_step=len(history.epochs) + 1)

    def _epoch(self, epoch: int) -> dict[str, float]:
        remedy = (
            "Use smaller examples: `zoo train --max-tiles` for slides, a lower micro_batch for "
            "images with text, or a lower train.batch_size."
        )
        with (
            seeded(self.seed, epoch, self.workers.rank, device=self.device),
            torch.enable_grad(),
            _without_denormals(),
            explain_memory("Training", remedy),
        ):
            if epoch == 1 and isinstance(self.task, FitsFirst):
                self.module.eval()
                figures = self.task.fit_first(self.workers)
            else:
                figures = self._train_epoch(epoch) | self._validate()
        if not math.isfinite(figures["train/loss"] + figures["validation/loss"]):
            raise ZooError(
                f"The loss is not finite in epoch {epoch}. Try a lower train.lr, "
                "train.precision=float32 or standardize=true."
            )
        return figures

    def _train_epoch(self, epoch: int) -> dict[str, float]:
        self.module.train()
        freeze_untrained(self.module)
        examples = self.task.examples(np.random.default_rng([self.seed, epoch]))
        totals: dict[str, Any] = defaultdict(float)
        size, done = self.settings.batch_size, 0
        follower = self.task if isinstance(self.task, FollowsProgress) else None
        scheduled = epoch - 1 if isinstance(self.task, FitsFirst) else epoch  # it took no step
        batches = [examples[start : start + size] for start in range(0, len(examples), size)]
        with (
            progress_bar(f"Epoch {epoch}", len(examples), show=self.workers.is_leader) as advance,
            closing(self._shares(batches)) as shares,
        ):
            for batch, share in zip(batches, shares, strict=True):
                done += len(batch)
                rate = learning_rate(self.settings, scheduled, done / len(examples))
                for group in self.optimizer.param_groups:
                    group["lr"] = rate
                if follower:
                    epochs_done = epoch - 1 + done / len(examples)
                    follower.follow(Progress(epoch, epochs_done / self.settings.epochs))
                self._step(share, len(batch), totals)
                advance(len(batch))
        figures: dict[str, float] = defaultdict(float, {"train/lr": rate})
        for share in self.workers.gather({name: float(total) for name, total in totals.items()}):
            for name, total in share.items():
                figures[f"train/{name}"] += total / len(examples)
        return dict(figures)

    def _shares(self, batches: Sequence[Sequence[Any]]) -> Generator[Any, None, None]:
        shares = [self.workers.share(batch) for batch in batches]
        yield from self.task.read_ahead(shares) if isinstance(self.task, ReadsAhead) else shares

    def _step(self, share: Any, batch_size: int, totals: dict[str, Any]) -> None:
        for terms in self._passes(share):
            learned = [term.float() for name, term in terms.items() if not name.startswith(SHOWN)]
            loss = torch.stack(learned) if len(learned) > 1 else learned[0]
            if loss.ndim:  # summing one number would add a node to every backward pass
                loss = loss.sum()
            self.scaler.scale(loss / batch_size if batch_size > 1 else loss).backward()
            for name, term in (terms | {"loss": loss}).items():
                # Reading a number back is quicker on a CPU, but would wait for any other device.
                value = term.item() if self.device.type == "cpu" else term.detach().float()
                totals[name.removeprefix(SHOWN)] += value
        self.workers.sum_gradients(self._parameters)
        if self.settings.clip_norm:
            self.scaler.unscale_(self.optimizer)
            torch.nn.utils.clip_grad_norm_(self._parameters, self.settings.clip_norm)
        if self.scaler.is_enabled():
            self.scaler.step(self.optimizer)
            self.scaler.update()
        else:
            self._update()
        for parameter in self._parameters:
            parameter.grad = None

    def _passes(self, examples: Sequence[Any]) -> Iterator[dict[str, Tensor]]:
        """The task's forward passes, with autocast around them and not around their backward."""
        passes = self.task.losses(examples)
        if self.dtype is None and not torch.is_autocast_enabled(self.device.type):
            yield from passes  # even a disabled autocast would slow a small step
            return
        while True:
            with torch.autocast(self.device.type, self.dtype, enabled=self.dtype is not None):
                terms = next(passes, None)
            if terms is None:
                return
            yield terms

    def _validate(self) -> dict[str, float]:
        """Compute the validation figures in float32, as the saved model will run."""
        self.module.eval()
        with torch.no_grad():
            figures = self.task.validate(self.workers)
        return {f"validation/{name}": float(value) for name, value in figures.items()}

    def _report(self, history: History, board: Any) -> None:
        epoch, figures = len(history.epochs), history.epochs[-1]
        for name, value in figures.items():
            board.add_scalar(name, value, epoch)
        board.flush()
        shown = [name for name in figures if name == "train/loss" or name.startswith("validation")]
        line = ", ".join(f"{name.replace('/', ' ')} {figures[name]:.3f}" for name in shown)
        best = " (best)" if history.best_epoch == epoch else ""
        log.info("Epoch %d/%d: %s%s", epoch, self.settings.epochs, line, best)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Decay shrinks unused weights into denormal numbers, which halve a CPU's speed."""
    was_on = bool(torch.tensor(1e-30) * 1e-10 == 0)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_on)


def _compute_dtype(precision: str, device: torch.device) -> torch.dtype | None:
    """The type to autocast to, or None for plain float32."""
    if precision == "auto" and device.type == "cuda":
        return torch.bfloat16 if has_native_bfloat16(device) else torch.float16
    return {"bfloat16": torch.bfloat16, "float16": torch.float16}.get(precision)

"""Which validation figure counts, and which way is better."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

from zoo.contracts.target import Monitored
from zoo.core.errors import ZooError, suggest


@dataclass(frozen=True)
class Monitor:
    """Early stopping, the choice among methods and the search all ask this which model is best.

    Attributes:
        figure: A name among those that the task's `validate` returns.
        title: What reports call it.
        mode: "max" if higher is better, and "min" if lower is.
        chooses_epoch: Whether it also picks the epoch to keep. Otherwise the loss does, being
            steadier on a small validation set.
    """

    figure: str = "loss"
    title: str = "loss"
    mode: Literal["max", "min"] = "min"
    chooses_epoch: bool = False

    @classmethod
    def choose(cls, asked: str | None, offered: Monitored) -> Self:
        """The figure that the recipe `asked` for or, by default, the first of those `offered`."""
        known: Monitored = {**offered, "loss": ("loss", "min")}
        if (figure := asked or next(iter(known))) not in known:
            raise ZooError(f"'{figure}' cannot be monitored. {suggest(figure, known)}")
        return cls(figure, *known[figure], chooses_epoch=bool(asked))

    @property
    def of_epochs(self) -> "Monitor":
        """The monitor that picks the epoch to keep, and so stops training early."""
        return self if self.chooses_epoch else Monitor()

    @property
    def key(self) -> str:
        """The figure's name in metrics.json and trials.csv."""
        return f"validation_{self.figure}"

    @property
    def best_of(self) -> str:
        """Words for a report, such as "the lowest validation loss"."""
        return f"the {'highest' if self.mode == 'max' else 'lowest'} validation {self.title}"

    @property
    def sign(self) -> int:
        """1 if higher is better, and -1 if lower is."""
        return 1 if self.mode == "max" else -1

    def read(self, epoch: Mapping[str, float]) -> float:
        """The figure, from all those of one `epoch`."""
        return epoch[f"validation/{self.figure}"]

    def merit(self, value: float) -> float:
        """A `value` of the figure, signed so that higher is better."""
        return self.sign * value

    def prefers(self, epoch: Mapping[str, float], other: Mapping[str, float]) -> bool:
        """Whether the figures of `epoch` are strictly better than those of the `other`."""
        return self.merit(self.read(epoch)) > self.merit(self.read(other))

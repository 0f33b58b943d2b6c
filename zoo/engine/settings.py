"""The `train` section of a recipe."""

import math
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from zoo.core.errors import ZooError
from zoo.core.settings.schema import Schema

_Beta = Annotated[float, Field(ge=0, lt=1)]


class TrainSettings(Schema):
    epochs: PositiveInt = 50
    # Epochs without a lower validation loss before stopping; None never stops early.
    patience: PositiveInt | None = 10
    min_epochs: NonNegativeInt = 0
    # Examples in one optimiser step, over all workers and accumulated passes.
    batch_size: PositiveInt = 1
    optimizer: Literal["adam", "adamw", "radam", "sgd"] = "adamw"
    lookahead: bool = False
    lr: PositiveFloat = 1e-4
    betas: tuple[_Beta, _Beta] = (0.9, 0.999)  # SGD takes the first as its momentum
    nesterov: bool = False  # for SGD
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "cosine"] = "constant"
    final_lr: NonNegativeFloat = 0.0  # the learning rate that the cosine schedule ends at
    warmup_epochs: NonNegativeFloat = 0.0  # the learning rate rises from 0 over these epochs
    clip_norm: PositiveFloat | None = None  # a gradient with a larger norm is scaled down to this
    # "auto" is mixed precision on CUDA, and float32 elsewhere.
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"

    @property
    def optimizer_name(self) -> str:
        """The optimiser's name, as a card or a methods paragraph gives it."""
        return f"Lookahead over {self.optimizer}" if self.lookahead else self.optimizer

    def check_divides(self, workers: int, other_remedy: str) -> None:
        if self.batch_size % workers:
            raise ZooError(
                f"{workers} workers cannot divide a batch of {self.batch_size}. The batch is the "
                f"same for any number of workers, so change it with --set train.batch_size="
                f"{math.ceil(self.batch_size / workers) * workers}, or {other_remedy}."
            )

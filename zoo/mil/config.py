"""`config.json` of a slide model."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from zoo.contracts.records import PluginRecord
from zoo.core.schema import Schema
from zoo.slides.records import Preprocessing
from zoo.store.card import Card
from zoo.store.folder import FORMAT_VERSION


class Target(Schema):
    kind: Literal["classification"] = "classification"
    classes: tuple[str, ...] = Field(min_length=2)
    # With two classes, the answer is `positive` when its probability reaches `threshold`.
    positive: str | None = None
    threshold: float | None = Field(default=None, ge=0, le=1)

    @model_validator(mode="after")
    def _positive_is_a_class(self) -> Self:
        if self.positive is None and self.threshold is None:
            return self
        if len(self.classes) != 2 or self.positive not in self.classes:
            raise ValueError(
                "A positive class and a threshold need two classes, with it among them"
            )
        return self

    @property
    def positive_index(self) -> int | None:
        return None if self.positive is None else self.classes.index(self.positive)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """(..., classes) -> the index of each answer."""
        positive = self.positive_index
        if positive is None or self.threshold is None:
            return probabilities.argmax(axis=-1)
        return np.where(probabilities[..., positive] >= self.threshold, positive, 1 - positive)


class ModelConfig(Schema):
    format_version: int = FORMAT_VERSION
    family: Literal["mil"] = "mil"
    in_dim: PositiveInt
    aggregator: PluginRecord
    members: PositiveInt = 1  # the models of a cross-validation, whose answers are averaged
    standardize: bool
    preprocessing: Preprocessing | None  # None: the model takes features only
    target: Target
    weights_dtype: Literal["float32", "float16"] = "float32"  # as stored; it runs in float32
    card: Card

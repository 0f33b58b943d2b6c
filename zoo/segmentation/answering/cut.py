"""From a network's logits to a mask at the image's own size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy import ndimage

from zoo.core.settings.schema import Schema
from zoo.segmentation.images.preparation import resized
from zoo.segmentation.networks import class_probabilities


@dataclass(frozen=True)
class ScoreMap:
    """An image's probabilities in 255 steps, as they are saved, so that saving changes no mask."""

    levels: np.ndarray  # uint8, at the image's own size, and 0 outside its field of view
    scale: float  # working pixels for each of the image's own
    class_levels: Sequence[np.ndarray] = ()  # the parts of `levels`, if there are several classes

    @classmethod
    def of(cls, logits: Sequence[np.ndarray], field: np.ndarray, scale: float) -> Self:
        """Average the probabilities of one or more networks, at the size of `field`."""

        def in_steps(plane: np.ndarray) -> np.ndarray:
            return ((255 * resized(plane, field.shape)).round() * field).astype(np.uint8)

        mean = np.mean([class_probabilities(member) for member in logits], axis=0)
        by_class = [in_steps(plane) for plane in mean] if len(mean) > 1 else []
        return cls(in_steps(mean.sum(axis=0)), scale, by_class)

    @property
    def probabilities(self) -> np.ndarray:
        return self.levels / np.float32(255)

    @property
    def class_probabilities(self) -> list[np.ndarray]:
        """Those of each class, even if there is only one."""
        return [levels / np.float32(255) for levels in self.class_levels or [self.levels]]

    @cached_property
    def likeliest(self) -> np.ndarray:
        """Each pixel's class if it is foreground, counted from 1."""
        return (1 + np.argmax(self.class_levels or [self.levels], axis=0)).astype(np.uint8)


class Cut(Schema):
    """Which pixels are foreground.

    Attributes:
        threshold: The least probability of all the classes together. A vessel that may be an artery
            or a vein is so kept, and gets the likelier class.
        speck: Pieces with fewer pixels than this, at the working size, are removed.
    """

    threshold: float = Field(default=0.5, gt=0, le=1)
    speck: NonNegativeInt = 0

    @classmethod
    def middle(cls, cuts: Sequence[Self]) -> Self:
        """The cut for the average of the networks that have these `cuts`."""
        speck = round(median(cut.speck for cut in cuts))
        return cls(threshold=round(median(cut.threshold for cut in cuts), 3), speck=speck)

    def __call__(self, scores: ScoreMap) -> np.ndarray:
        mask = scores.levels >= self.threshold * 255
        if not self.speck:
            return mask
        labels, _ = ndimage.label(mask, np.ones((3, 3)))
        is_large = np.bincount(labels.ravel()) * scores.scale**2 >= self.speck
        return mask & is_large[labels]

    def labels(self, scores: ScoreMap) -> np.ndarray:
        """0 on the background, 1 on the first class, and so on."""
        return self(scores) * scores.likeliest

    def describe(self) -> str:
        text = f"Probabilities of at least {self.threshold:g}"
        if self.speck:
            text += f", without pieces of under {self.speck} pixels at the working size"
        return text

"""What a family gives `zoo doctor --device` to run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rehearsal:
    """A run of a few seconds on made-up data, which needs no download.

    Attributes:
        about: The network and the size of an example, for whoever reads the speeds.
        unit: What one example is, in the plural, such as "bags".
        settings: Keywords of `zoo.train`. The training loss must fall by a tenth in three epochs.
        answers: Gives the trained model's answers to fixed inputs, with a row for each example.
    """

    about: str
    unit: str
    settings: Mapping[str, Any]
    answers: Callable[[Any], np.ndarray]

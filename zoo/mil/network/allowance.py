"""Allowing, in the probability of a finding, for what the tiles cannot show."""

import math
from collections.abc import Callable

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from zoo.core.settings.schema import Schema


class Allowance(Schema):
    """Two corrections to a model's odds of the second of two classes.

    Attributes:
        least_probability: That of a slide without any evidence, since some findings leave none.
        usual_tiles: A slide with several times as many tiles has as many more places where false
            evidence can gather by chance, so the odds from its evidence are divided by that number.
    """

    least_probability: float = Field(gt=0, lt=1)
    usual_tiles: PositiveInt

    @property
    def summary(self) -> str:
        return (
            f"A slide without evidence gets {self.least_probability:.0%}, for the findings that "
            f"leave none. Evidence counts for less in a slide of over {self.usual_tiles:,} tiles"
        )

    def apply(
        self, logits: Tensor, tiles: int, probabilities: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """The two `logits` of a bag of so many `tiles`, corrected. The last is the aggregator's."""
        unit = logits_of_unit_odds(probabilities).to(logits.device)
        seen = (logits[1] - logits[0]) / (unit[1] - unit[0]) - excess(tiles, self.usual_tiles)
        unseen = math.log(self.least_probability / (1 - self.least_probability))
        return unit * torch.logaddexp(seen, seen.new_tensor(unseen))


def excess(tiles: int, usual_tiles: int) -> float:
    """The logarithm of how many times as large as usual a slide is, or 0 if it is no larger."""
    return math.log(max(1, tiles / usual_tiles))


def logits_of_unit_odds(probabilities: Callable[[Tensor], Tensor]) -> Tensor:
    """The opposite logits that mean log odds of 1: ±0.5 under a softmax, and ±1 under sigmoids."""
    logits = torch.tensor([-0.5, 0.5])
    return logits / probabilities(logits).logit()[1]

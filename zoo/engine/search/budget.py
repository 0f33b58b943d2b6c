"""How much a search may spend. A resumed search can get more."""

from typing import Annotated

from pydantic import PositiveFloat, PositiveInt

from zoo.core.settings.flags import Flag
from zoo.core.settings.schema import Schema

DEFAULT_TRIALS = 20


class Budget(Schema):
    trials: Annotated[
        PositiveInt | None, Flag(f"Default: {DEFAULT_TRIALS}, or no limit with --minutes.")
    ] = None
    minutes: Annotated[PositiveFloat | None, Flag("Stop the trials after this long.")] = None
    workers_per_trial: Annotated[PositiveInt, Flag("Workers that share each trial's batch.")] = 1

    def allows(self, trials: int) -> bool:
        limit = self.trials or (None if self.minutes else DEFAULT_TRIALS)
        return limit is None or trials <= limit

    def is_spent(self, seconds: float) -> bool:
        return self.minutes is not None and seconds >= 60 * self.minutes

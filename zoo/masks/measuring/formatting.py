"""Writing measures, whose sizes run from a density's hundredths to a length's thousands."""

import math

from zoo.core.numbers.intervals import Estimate


def format_number(value: float | None, sign: str = "", places: int | None = None) -> str:
    """`value` with these decimal `places`. By default, it has about four digits."""
    if value is None or not math.isfinite(value):
        return "undefined"
    return format(value, f"{sign}z,.{_places(value) if places is None else places}f")


def format_interval(figure: Estimate, sign: str = "", places: int | None = None) -> str:
    """A figure with its interval if it has one, all with the same decimal `places`."""
    value, low, high = figure["value"], figure["low"], figure["high"]
    if value is None or low is None or high is None:
        return format_number(value, sign, places)
    if places is None:
        places = _places(max(abs(value), abs(low), abs(high)))
    return "{} ({} to {})".format(*(format_number(one, sign, places) for one in (value, low, high)))


def _places(value: float) -> int:
    if not value:
        return 0
    power = math.floor(math.log10(abs(value)))
    # A ratio just above 1 needs a fourth digit, and a count's mean has no use for one.
    return int(min(max(3 - power if power == 0 else 2 - power, 0), 6))

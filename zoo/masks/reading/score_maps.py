"""The scores behind a prediction, before a threshold makes a mask of them."""

from collections.abc import Sequence

import numpy as np

from zoo.masks.reading.binary import (
    NEARLY,
    as_numbers,
    check_undimmed,
    extremes,
    foreground,
    is_label_map,
    is_whole,
    probability,
)
from zoo.masks.reading.raster import Raster

_WHITES = (0, 1, 255, 65535)  # the highest value of a mask that is only black and white


def scores_in(
    raster: Raster, threshold: float | None, classes: Sequence[int | str]
) -> np.ndarray | None:
    """The score map that a prediction holds, or None if it is a plain mask or a label map.

    Args:
        raster: The prediction as it was read.
        threshold: The threshold that makes a mask of it, if there is one.
        classes: The classes that are foreground.
    """
    if raster.softmax is not None:
        return probability(raster.name, raster.softmax, classes, "--")
    if threshold is None or (classes and is_label_map(raster)):
        return None
    values = as_numbers(raster.values)
    high = values.max()
    is_plain = high in _WHITES and not ((values != 0) & (values != high)).any()
    return None if is_plain else as_scores(raster)


def as_scores(raster: Raster) -> np.ndarray:
    """The values of `raster` as floats. Unsigned integers become shares of their range."""
    check_undimmed(raster)
    values = as_numbers(raster.values)
    extremes(raster.name, values)  # this refuses NaN
    scores = values.astype(np.result_type(values, np.float32), copy=False)
    return scores / np.iinfo(values.dtype).max if raster.values.dtype.kind == "u" else scores


def has_shades(raster: Raster, classes: Sequence[int | str]) -> bool:
    """Whether `raster` can only be a score map, given the `classes` that are foreground."""
    values = as_numbers(raster.values)
    if not is_whole(values):
        return True
    if classes or raster.is_tinted or is_label_map(raster):
        return False
    has_three = ((values != values.min()) & (values != values.max())).any()
    is_nearly_plain = ((values <= NEARLY) | (abs(255 - values) <= NEARLY)).all()
    return bool(has_three and not (raster.colours and is_nearly_plain))


def cut(raster: Raster, threshold: float) -> tuple[np.ndarray, list[str]]:
    """The pixels of `raster`, a known score map, that reach `threshold`, with any cautions."""
    if raster.values.dtype.kind == "u" and threshold <= 1:
        # Even a map of only 0 and 1 is on its full scale here, where a mask would not be.
        return as_scores(raster) >= threshold, []
    return foreground(raster, threshold, (), "prediction")

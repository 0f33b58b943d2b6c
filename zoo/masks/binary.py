"""Deciding what is foreground. A score map needs a threshold, and a label map needs classes."""

from collections.abc import Sequence

import numpy as np

from zoo.core.errors import ZooError, listing
from zoo.masks.reading import Raster

_NEARLY = 25  # a value this close to 0 or 255 counts as black or white
_MOST_CLASSES_SHOWN = 20


def foreground(
    raster: Raster, threshold: float | None, classes: Sequence[int | str], flags: str
) -> np.ndarray:
    """The foreground of a mask, as booleans.

    Args:
        raster: The mask as it was read.
        threshold: The least value that is foreground, for a score map.
        classes: The class numbers that are foreground, or "any", for a label map.
        flags: The prefix of this mask's flags in error messages: "--" or "--reference-".
    """
    values = raster.values
    if values.dtype == bool:
        return values != 0  # Pillow's True is the byte 255
    low, high = values.min().item(), values.max().item()
    if not np.isfinite([low, high]).all():
        raise ZooError(f"{raster.name} holds NaN or infinity.")
    is_whole = values.dtype.kind != "f" or bool((values == values.round()).all())
    has_two = is_whole and not ((values != low) & (values != high)).any()
    is_drawn = has_two and high == 255 and raster.classes is values and raster.colours <= 2
    if classes and is_whole and not is_drawn:
        if raster.is_tinted and raster.classes is values and "any" not in classes:
            raise ZooError(f"{raster.name} has colours, not class numbers. Save it with a palette.")
        return raster.classes != 0 if "any" in classes else np.isin(raster.classes, list(classes))
    if has_two and raster.colours > 2:  # several colours that are equally bright
        raise ZooError(
            f"{raster.name} is not binary: it has {raster.colours} colours. For a label map with a "
            f"palette, give {flags}class N, or any. Save any other as numbers."
        )
    if has_two and low < high:
        return values == high
    if has_two and (threshold is None or high in (0, 1, 255)):  # all one value
        return np.full(values.shape, high > _NEARLY or (high >= 1 and not raster.colours))
    if threshold is not None:
        return values >= _on_scale(raster, threshold, high, flags)
    if (
        raster.colours
        and high > _NEARLY
        and ((values <= _NEARLY) | (values >= 255 - _NEARLY)).all()
    ):
        return values > 127
    kinds = np.unique(raster.classes)
    seen = f"{len(kinds)} values from {low:g} to {high:g}"
    if len(kinds) <= _MOST_CLASSES_SHOWN:
        seen = f"the values {listing(kinds.tolist(), _MOST_CLASSES_SHOWN)}"
    raise ZooError(
        f"{raster.name} is not binary: it has {seen}. "
        f"For a score map, give {flags}threshold. For a label map, give {flags}class N, or any."
    )


def _on_scale(raster: Raster, threshold: float, high: float, flags: str) -> float:
    kind = raster.values.dtype
    if kind.kind == "u" and 0 < threshold < 1:  # probabilities that were saved as a picture
        return threshold * np.iinfo(kind).max
    if kind.kind == "f" and threshold > 1 >= high and raster.values.min() >= 0:
        raise ZooError(
            f"{raster.name} runs from 0 to 1, so {flags}threshold cannot be {threshold:g}."
        )
    return threshold

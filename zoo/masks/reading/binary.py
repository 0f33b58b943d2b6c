"""Deciding what is foreground. A score map needs a threshold, and a label map needs classes."""

from collections.abc import Sequence

import numpy as np

from zoo.core.errors import ZooError, listing
from zoo.masks.reading.palettes import palette_of
from zoo.masks.reading.raster import Raster

NEARLY = 25  # a value this close to 0 or 255 counts as black or white
_MOST_CLASSES_SHOWN = 20
_MOST_DRAWN_COLOURS = 1024  # a few classes with smooth edges have fewer, and compression makes more
_MOST_SHADED = 0.25  # the share of a region that its soft edge may be


def foreground(
    raster: Raster, threshold: float | None, classes: Sequence[int | str], role: str
) -> tuple[np.ndarray, list[str]]:
    """The foreground of a mask as booleans, and any caution about how it was chosen.

    Args:
        raster: The mask as it was read.
        threshold: The least value that is foreground, for a score map.
        classes: The class numbers that are foreground, or "any", for a label map.
        role: "prediction" or "reference", whose flags the messages name.
    """
    flags = "--reference-" if role == "reference" else "--"
    if threshold is None:
        return _without_threshold(raster, classes, flags), []
    if role != "region":  # a field of view has no thin parts to lose
        check_undimmed(raster)
    values = as_numbers(raster.values)
    if raster.softmax is not None:
        values = probability(raster.name, raster.softmax, classes, flags)
    elif classes and is_label_map(raster):
        values = as_numbers(_without_threshold(raster, classes, flags))
    low, high = extremes(raster.name, values)
    is_two_valued = not ((values != 0) & (values != high)).any()
    if is_two_valued and high == 1 and threshold > 1:
        # One threshold may serve several methods, of which some saved 8-bit scores.
        return values != 0, [
            f"the {role} holds only 0 and 1, so 1 was taken to pass {flags}threshold "
            f"{threshold:g} (a label map needs {flags}class)"
        ]
    if values.dtype.kind == "f" and threshold > 1 >= high > 0 and low >= 0:
        raise ZooError(
            f"{raster.name} runs from 0 to 1, so {flags}threshold cannot be {threshold:g}."
        )
    if values.dtype.kind == "u" and 0 < threshold < 1:  # probabilities saved as a picture
        top = high if is_two_valued and high in (1, 255) else np.iinfo(values.dtype).max
        if 0 < high < threshold * top:
            cut = f"{flags}threshold {threshold:g}, which is {threshold * top:g} of {top}"
            return np.zeros(values.shape, bool), [f"nothing in the {role} reaches {cut}"]
        threshold *= top
    return values >= threshold, []


def region_of(raster: Raster) -> np.ndarray:
    """The pixels inside `raster`, a field-of-view mask. It may have soft or noisy edges."""
    values, colours = as_numbers(raster.values), len(raster.colours)
    low, high = extremes(raster.name, values)
    if is_whole(values) and colours <= 2 and not ((values != low) & (values != high)).any():
        inside = _without_threshold(raster, (), "")
    elif not colours and is_label_map(raster):
        inside = values > 0
    elif _is_shaded(raster):
        raise ZooError(
            f"{raster.name} has shades, as a photograph has, so it is not a region. Give --region "
            "masks that are white inside the field of view and black outside."
        )
    else:
        inside = foreground(raster, 0.5, (), "region")[0]
    if not inside.any():
        raise ZooError(f"{raster.name} is empty, so there is nothing to score.")
    return inside


def _is_shaded(raster: Raster) -> bool:
    """Whether it has many tones, and much of it is far from both its darkest and its brightest."""
    if raster.colours:
        tones, counts = np.array(list(raster.colours)), np.array(list(raster.colours.values()))
    else:
        levels, counts = np.unique(raster.values, return_counts=True)
        tones = levels[:, None].astype(float)
    darkest, brightest = tones.min(axis=0), tones.max(axis=0)
    margin = (brightest - darkest).max() * NEARLY / 255
    is_lit = (tones > darkest + margin).any(axis=1)
    is_between = is_lit & (tones < brightest - margin).any(axis=1)
    is_much = counts[is_between].sum() > _MOST_SHADED * counts[is_lit].sum()
    return len(tones) > _MOST_CLASSES_SHOWN and bool(is_much)


def _without_threshold(raster: Raster, classes: Sequence[int | str], flags: str) -> np.ndarray:
    values, colours = raster.values, len(raster.colours)
    if values.dtype == bool:
        return as_numbers(values) > 0
    low, high = extremes(raster.name, values)
    are_whole = is_whole(values)
    has_two = are_whole and not ((values != low) & (values != high)).any()
    is_drawn = has_two and high == 255 and raster.classes is values and colours <= 2
    if classes and are_whole and not is_drawn:
        check_exact(raster, f"{flags}threshold")
        if raster.is_tinted and raster.classes is values and "any" not in classes:
            raise ZooError(f"{raster.name} has colours, not class numbers. Save it with a palette.")
        return raster.classes != 0 if "any" in classes else np.isin(raster.classes, list(classes))
    if raster.softmax is not None and len(raster.softmax) > 2:
        raise _needs_class(raster.name, len(raster.softmax), flags)
    if has_two and colours > 2:  # several colours that are equally bright
        raise ZooError(
            f"{raster.name} is not binary: it has {colours} colours. For a label map with a "
            f"palette, give {flags}class N, or any. Save any other as numbers."
            f"{_indices(raster)}"
        )
    if has_two and low < high:
        return values == high
    if has_two:  # all one value
        return np.full(values.shape, high > NEARLY or (high >= 1 and not colours))
    if colours and high > NEARLY and ((values <= NEARLY) | (values >= 255 - NEARLY)).all():
        return values > 127
    check_exact(raster, f"{flags}threshold")
    kinds = np.unique(raster.classes)
    seen = f"{len(kinds)} values from {low:g} to {high:g}"
    if len(kinds) <= _MOST_CLASSES_SHOWN:
        seen = f"the values {listing(kinds.tolist(), _MOST_CLASSES_SHOWN)}"
    raise ZooError(
        f"{raster.name} is not binary: it has {seen}. "
        f"For a score map, give {flags}threshold. For a label map, give {flags}class N, or any."
        f"{_indices(raster)}"
    )


def check_exact(raster: Raster, flag: str = "the threshold") -> None:
    """Refuse to take a JPEG's values for classes, as the noise around each edge would count too.

    Args:
        raster: The mask as it was read.
        flag: What the error calls the threshold.
    """
    if raster.is_jpeg and len(np.unique(raster.values)) > 2:
        check_undimmed(raster)
        raise ZooError(
            f"{raster.name} is a JPEG file, which changes the values along every edge. If it is "
            f"black and white, or a score map, give {flag} 0.5 and no class. If it has classes, "
            "export it again from the program that drew it, as PNG."
        )


def check_undimmed(raster: Raster) -> None:
    """Refuse colours that were compressed with loss, also if they were then saved without.

    Such compression spreads a thin line's colour over its neighbours. No threshold then keeps the
    thin lines without widening the others.
    """
    is_compressed = raster.is_jpeg or len(raster.colours) > _MOST_DRAWN_COLOURS
    if is_compressed and any(max(colour) - min(colour) > NEARLY for colour in raster.colours):
        cause = "is a JPEG file in colour"
        if not raster.is_jpeg:
            cause = f"has {len(raster.colours):,} colours, like a mask that was once a JPEG file"
        raise ZooError(
            f"{raster.name} {cause}. JPEG dims thin coloured lines, so they would be lost. Export "
            "it again from the program that drew it, as PNG or in black and white. Converting "
            "this file does not bring them back."
        )


def _indices(raster: Raster) -> str:
    """A sentence with the index of each colour, since a viewer shows only the colours."""
    palette = palette_of(raster)
    if not 0 < len(palette) <= _MOST_CLASSES_SHOWN:
        return ""
    shown = ", ".join(f"{index} for #{colour:06x}" for index, colour in palette.items())
    return f" N is an index of its palette: {shown}."


def probability(
    name: str, softmax: np.ndarray, classes: Sequence[int | str], flags: str
) -> np.ndarray:
    """Each voxel's probability of being in any of `classes`. An error names `name` and `flags`."""
    if not classes and len(softmax) > 2:
        raise _needs_class(name, len(softmax), flags)
    numbers = range(len(softmax))
    chosen = numbers[1:] if not classes or "any" in classes else set(numbers) & set(classes)
    return softmax[list(chosen)].sum(axis=0, dtype=np.float32).clip(0, 1)


def _needs_class(name: str, count: int, flags: str) -> ZooError:
    return ZooError(f"{name} has probabilities of {count} classes. Give {flags}class N, or any.")


def is_label_map(raster: Raster) -> bool:
    """Whether its values are too small for those of a score map."""
    numbers = raster.classes
    return is_whole(numbers) and numbers.min() >= 0 and numbers.max() <= NEARLY


def is_whole(values: np.ndarray) -> bool:
    """Whether all `values` are whole numbers."""
    return values.dtype.kind != "f" or bool((values == values.round()).all())


def as_numbers(values: np.ndarray) -> np.ndarray:
    """Booleans as 0 and 1. Pillow's True is the byte 255."""
    return np.where(values, np.uint8(1), np.uint8(0)) if values.dtype == bool else values


def extremes(name: str, values: np.ndarray) -> tuple[float, float]:
    """The lowest and highest of `values`, which must be finite. An error calls them `name`."""
    low, high = values.min().item(), values.max().item()
    if not np.isfinite([low, high]).all():
        raise ZooError(f"{name} holds NaN or infinity.")
    return low, high

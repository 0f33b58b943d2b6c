"""Telling the classes of two label maps apart, by their numbers or by their colours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoo.core.errors import ZooError
from zoo.masks.classes import spell_value
from zoo.masks.reading.binary import NEARLY, as_numbers, check_exact, is_whole
from zoo.masks.reading.palettes import palette_of
from zoo.masks.reading.raster import Raster

_MOST_COLOURS = 20
_MOST_CLASSES = {2: 50, 3: 200}  # by the number of axes; more values than this are scores


@dataclass(frozen=True)
class LabelMaps:
    """A prediction and its reference, in which one code means one class and 0 is background."""

    prediction: np.ndarray
    reference: np.ndarray
    names: dict[int, str]  # by code, for the chosen classes that either map has
    cautions: list[str]


def label_maps(said: Raster, real: Raster, classes: Sequence[int | str]) -> LabelMaps:
    """Give the classes of two masks the same codes.

    Args:
        said: The prediction, on the reference's grid.
        real: The reference.
        classes: The class numbers to keep. With none, or with "any", all are kept.
    """
    check_exact(said)
    check_exact(real)
    chosen = set() if "any" in classes else set(classes)
    by_colour = _go_by_colour(said, real)
    if by_colour and chosen:
        raise ZooError(f"The classes of {real.name} go by their colours. Leave out --class.")
    maps = [
        colour_codes(mask) if by_colour else class_numbers(mask, "--per-class needs label maps.")
        for mask in (said, real)
    ]
    own, true = ({int(code) for code in np.unique(codes) if code} for codes in maps)
    for raster, codes in ((said, own), (real, true)):
        if not chosen and len(codes) > _MOST_CLASSES[raster.values.ndim]:
            raise ZooError(
                f"{raster.name} has {len(codes)} values, as a score map has. --per-class needs "
                "label maps. If these are classes, list those that you want with --class."
            )
    names = {
        code: spell_value(f"#{code:06x}") if by_colour else str(code)
        for code in sorted(own | true)
        if code in chosen or not chosen
    }
    cautions = []
    if own and true and not own & true:
        cautions.append(
            "the two masks share no class, and may number or colour their classes differently"
        )
    return LabelMaps(maps[0], maps[1], names, cautions)


def class_order(name: str) -> tuple[bool, int, str]:
    """A key that sorts numbered classes by their numbers, and then colours by their `name`."""
    return not name.isdecimal(), int(name) if name.isdecimal() else 0, name


def _go_by_colour(said: Raster, real: Raster) -> bool:
    """Palette indices are class numbers, unless a program that saved them has shuffled them."""
    tinted = [raster for raster in (said, real) if raster.paint is not None]
    if any(raster.classes is raster.values for raster in tinted):
        return True
    index_of = {0: 0}  # black is the background
    both_have_palettes = all(raster.classes is not raster.values for raster in (said, real))
    for raster in (said, real) if both_have_palettes else tinted:
        for index, colour in palette_of(raster).items():
            if index_of.setdefault(colour, index) != index:
                return True
    return False


def colour_codes(raster: Raster) -> np.ndarray:
    """Each pixel's colour as 0xRRGGBB, where nearly black is 0. There may be only a few."""
    if len(raster.colours) > _MOST_COLOURS:
        raise ZooError(
            f"{raster.name} has {len(raster.colours):,} colours, so they are not classes. Save it "
            "as a PNG file with one flat colour for each class."
        )
    is_drawn = raster.values > NEARLY
    if raster.paint is not None:
        return raster.paint * is_drawn
    if not raster.colours and raster.values.any():
        raise ZooError(
            f"{raster.name} has class numbers, and the other mask has colours. Save both with "
            "numbers, or both with the same colours."
        )
    return raster.values.astype(np.uint32) * 0x010101 * is_drawn  # it has only greys


def class_numbers(raster: Raster, remedy: str = "") -> np.ndarray:
    """Each pixel's class number. The error for a map of other values ends with the `remedy`."""
    numbers = as_numbers(raster.classes)
    if not np.isfinite(numbers).all() or not is_whole(numbers):
        fault = f"{raster.name} does not hold whole numbers, so it has no classes."
        raise ZooError(f"{fault} {remedy}".rstrip())
    return numbers

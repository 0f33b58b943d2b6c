"""Finding masks, reading their vessels, and measuring them."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.errors import ZooError, listing
from zoo.core.failures import describe_failure
from zoo.core.folders.output import holds_our_pictures
from zoo.core.progress import log, progress_bar
from zoo.masks.classes import (
    ANY,
    COLOURS,
    MOST_CLASSES,
    MaskClass,
    Value,
    is_colour,
    parse_classes,
    parse_value,
    spell_value,
)
from zoo.masks.measuring.cases import PICTURES, Measured, Measuring, Vessels
from zoo.masks.measuring.measurer import RATIO, arteries_and_veins
from zoo.masks.measuring.settings import MeasureSettings
from zoo.masks.reading.binary import foreground, is_label_map, region_of
from zoo.masks.reading.class_maps import pixels_of, stored_classes, values_at
from zoo.masks.reading.files import read_raster
from zoo.masks.reading.pairing import find_masks, pair_regions
from zoo.masks.reading.raster import Raster


def name_masks(masks: Any) -> dict[str, Any]:
    """Each mask's file or array, by its id. `masks` is as in `zoo.measure`."""
    if isinstance(masks, Mapping):
        if bad := [name for name in masks if Path(str(name)).name != str(name) or name == ""]:
            raise ZooError(f"'{bad[0]}' cannot be a mask's id, which also names its picture.")
        return {str(name): mask for name, mask in masks.items()}
    places = [masks] if isinstance(masks, str | os.PathLike) else masks
    if not isinstance(places, list | tuple):
        return {"mask": masks}
    if not all(isinstance(place, str | os.PathLike) for place in places):
        raise ZooError("Give several arrays as a dict, with an id for each.")
    found = {
        file: name
        for place in places
        for file, name in find_masks(Path(place)).items()
        if not any(one.name == PICTURES and holds_our_pictures(one) for one in file.parents)
    }
    uses = Counter(name.casefold() for name in found.values())
    if shared := [file for file, name in found.items() if uses[name.casefold()] > 1]:
        raise ZooError(f"These masks share an id. Rename them: {listing(shared)}.")
    return {name: file for file, name in found.items()}


def find_regions(names: Sequence[str], region: Any) -> dict[str, Any]:
    """Each mask's field of view, where `region` is a folder of them, or one for all."""
    if not _is_path(region) or Path(region).is_file():
        return dict.fromkeys(names, region)
    pairs = pair_regions(Path(region), {Path(name): name for name in names}, "the masks")
    return {name: pairs[Path(name)] for name in names}


def measure_masks(
    masks: Mapping[str, Any], region: Any, settings: MeasureSettings, measuring: Measuring
) -> Iterator[tuple[str, Measured]]:
    """Yield each id of `masks` with its figures. A mask that fails stops no other."""
    regions, classes = find_regions(list(masks), region), parse_classes(settings.classes)
    if not classes and settings.threshold is None:
        classes = _classes_in(masks.values())
    names = [one.name for one in classes]
    if len(names) > 1 and not arteries_and_veins(names):
        spelled = [spell_value(one.values[0]) for one in classes]
        log.info(
            "The classes are %s. For the %s, name two of them, as in --class artery=%s,vein=%s.",
            listing(names),
            RATIO,
            # The example gets copied, and by custom arteries are red and veins are blue.
            *sorted(spelled, key=lambda value: (value != "red", value != "blue"))[:2],
        )
    with progress_bar("Measuring", len(masks)) as advance:
        for name, mask in masks.items():
            try:
                vessels, cautions = _read(mask, regions[name], settings, classes)
                measured = measuring(name, vessels)
                message = " ".join([*cautions, measured.message]).strip()
            except Exception as error:
                status, message = describe_failure(error, name)
                measured = Measured(status)
            cells = {"file": str(Path(mask).resolve())} if _is_path(mask) else {}
            yield name, replace(measured, message=message, cells=cells)
            advance(1)


def _is_path(mask: Any) -> bool:
    return isinstance(mask, str | os.PathLike)


def _classes_in(masks: Iterable[Any]) -> list[MaskClass]:
    """The classes that a segmenter stored, or else every number or colour of the label maps."""
    values: set[Value] = set()
    for mask in masks:
        with suppress(ZooError):  # it is reported when the mask is measured
            if _is_path(mask) and (stored := stored_classes(Path(mask))):
                return stored
            values.update(_class_values(read_raster(mask, "mask")))
    try:
        in_order = sorted(values, key=lambda value: (isinstance(value, str), value))
        return parse_classes([spell_value(value) for value in in_order])
    except ValueError as error:
        raise ZooError(f"The masks' classes are not clear: {error}. Give --class.") from error


def _class_values(raster: Raster) -> list[Value]:
    """The numbers or the colours of a mask that has several classes. Any other has none."""
    everywhere = np.ones(raster.values.shape, bool)
    if raster.is_tinted:
        named = [colour for colour in COLOURS.values() if pixels_of(raster, [colour]).any()]
        others = values_at(raster, ~pixels_of(raster, named), COLOURS["red"])
        values: list[Value] = [*named, *others]
    else:
        with suppress(ZooError):
            foreground(raster, None, (), "mask")
            return []
        has_palette = raster.classes is not raster.values  # its indices may stand for any greys
        values = (
            values_at(raster, everywhere, 1) if is_label_map(raster) and not has_palette else []
        )
    return values if 1 < len(values) <= MOST_CLASSES else []


def _read(
    mask: Any, region: Any, settings: MeasureSettings, classes: Sequence[MaskClass]
) -> tuple[Vessels, list[str]]:
    """The vessels of `mask`, and any sentences on how they were read."""
    raster = read_raster(mask, "mask")
    if raster.values.ndim != 2:
        raise ZooError(f"{raster.name} is a volume, and vessels are measured in 2-D masks.")
    inside = None if region is None else _region(region, raster)
    if not classes:
        whole, cautions = foreground(raster, settings.threshold, (), "mask")
        return Vessels(whole, {}, inside), [f"{caution.capitalize()}." for caution in cautions]
    pixels = {one: pixels_of(raster, one.values) for one in classes}
    whole, like = np.logical_or.reduce(list(pixels.values())), classes[0].values[0]
    others = [] if like == ANY else [*map(spell_value, values_at(raster, ~whole, like))]
    if others and not whole.any() and (not settings.classes or others in (["255"], ["white"])):
        kind = "colours" if is_colour(like) else "numbers"
        raise ZooError(
            f"{raster.name} has none of the classes' {kind}, but {listing(others, 3)}. Measure it "
            "apart from the masks that have classes."
        )
    if len(classes) == 1:
        return Vessels(whole, {}, inside), []
    if not others:
        return Vessels(whole, pixels, inside), []
    # Crossings often have a value of their own, and the whole tree would fall apart without them.
    whole |= pixels_of(raster, list(map(parse_value, others)))
    caution = f"Pixels of {listing(others, 3)} count among all the vessels, and in no class."
    return Vessels(whole, pixels, inside), [caution]


def _region(region: Any, mask: Raster) -> np.ndarray:
    raster = read_raster(region, "region")
    if raster.values.shape != mask.values.shape:
        own, wanted = (" × ".join(map(str, one.values.shape[::-1])) for one in (raster, mask))
        raise ZooError(
            f"{raster.name} is {own} pixels, and {mask.name} is {wanted}. They must be equal."
        )
    return region_of(raster)

"""The pixels of chosen classes, in numbered or coloured masks, and in those that zoo writes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, PngImagePlugin
from pydantic import TypeAdapter, ValidationError

from zoo.core.errors import ZooError
from zoo.core.pictures.formats import format_of
from zoo.core.pictures.reading import explained
from zoo.masks.classes import ANY, MaskClass, Value, is_colour
from zoo.masks.reading.binary import NEARLY, as_numbers, check_exact
from zoo.masks.reading.label_maps import class_numbers, colour_codes
from zoo.masks.reading.raster import Raster

_NOTE = "zoo classes"  # the key of the PNG text that lists a written mask's classes
_CLASSES = TypeAdapter(list[MaskClass])


def class_labels(raster: Raster, classes: Sequence[MaskClass]) -> np.ndarray:
    """A uint8 map with 1 on the first of the `classes`, 2 on the second, and 0 on none."""
    labels = np.zeros(raster.values.shape, np.uint8)
    for label, one in enumerate(classes, 1):
        labels[pixels_of(raster, one.values)] = label
    return labels


def pixels_of(raster: Raster, values: Sequence[Value]) -> np.ndarray:
    """True where `raster` has any of the `values`, which are class numbers or colours."""
    chosen = np.zeros(raster.values.shape, bool)
    for value in values:
        check_exact(raster)
        if value == ANY:
            chosen |= as_numbers(raster.classes) != 0
        elif isinstance(value, str):
            codes = _colours(raster)
            alike = [code for code in np.unique(codes).tolist() if _is_near(code, value)]
            chosen |= np.isin(codes, alike)
        else:
            chosen |= _numbers(raster) == value
    return chosen


def values_at(raster: Raster, where: np.ndarray, like: Value) -> list[Value]:
    """The numbers in these pixels or, if `like` is a colour, the colours. Background has none."""
    if is_colour(like):
        return [f"#{code:06x}" for code in np.unique(_colours(raster)[where]).tolist() if code]
    return [int(number) for number in np.unique(_numbers(raster)[where]) if number]


def class_picture(labels: np.ndarray, classes: Sequence[MaskClass]) -> Image.Image:
    """The `labels` of `class_labels` with a palette, so that each class has number and colour."""
    numbers = np.array([0, *(one.number for one in classes)], np.uint8)
    palette = np.zeros((256, 3), np.uint8)
    palette[numbers[1:]] = [ImageColor.getrgb(one.colour) for one in classes]
    picture = Image.fromarray(numbers[labels])
    picture.putpalette(palette.tobytes())
    return picture


def class_note(classes: Sequence[MaskClass]) -> PngImagePlugin.PngInfo:
    """The text with which a `class_picture` is saved, so that `stored_classes` finds the names."""
    note = PngImagePlugin.PngInfo()
    own = [one.model_copy(update={"values": (one.number,)}) for one in classes]
    note.add_text(_NOTE, _CLASSES.dump_json(own).decode())
    return note


def stored_classes(file: Path) -> list[MaskClass]:
    """The classes of a mask that a segmenter of several wrote. Any other mask has none."""
    with explained(file, "a mask"):
        if format_of(file) != ".png" or file.suffix.lower() == ".gz":
            return []
        with Image.open(file) as picture:
            text = picture.info.get(_NOTE, "[]")
    try:
        return _CLASSES.validate_json(text)
    except ValidationError:
        raise ZooError(f"The list of classes in {file} is damaged. Predict it again.") from None


def _numbers(raster: Raster) -> np.ndarray:
    if raster.is_tinted and raster.classes is raster.values:
        raise ZooError(
            f"{raster.name} has colours, not class numbers. Give the classes as colours, such as "
            "artery=red,vein=blue."
        )
    return class_numbers(raster)


def _colours(raster: Raster) -> np.ndarray:
    if not raster.colours and raster.values.any():
        raise ZooError(
            f"{raster.name} has numbers, not colours. Give the classes as numbers, such as "
            "artery=1,vein=2."
        )
    return colour_codes(raster)


def _is_near(code: int, colour: str) -> bool:
    """Some programs save pure red as 254, 0, 0."""
    steps = np.subtract(tuple(code.to_bytes(3)), ImageColor.getrgb(colour))
    return bool(np.abs(steps).max() <= NEARLY)
